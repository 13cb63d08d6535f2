//! The part of UCP that linkgauge uses, loaded at run time. It needs UCX 1.13 or later.
//!
//! [`raw`] mirrors `ucp.h`; the types here own its handles. None of them may leave its thread.

mod config;
mod endpoint;
pub mod raw;
mod worker;

use std::ffi::CStr;
use std::sync::OnceLock;

pub use config::Config;
pub use endpoint::{Atomic, Endpoint};
pub use worker::{Address, Worker};

/// The API that the structures in [`raw`] belong to. Later versions only append to them.
const API_VERSION: (u32, u32) = (1, 13);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "UCX was not found ({0}); install it (Debian: libucx0), or add its folder to LD_LIBRARY_PATH"
    )]
    Load(String),
    #[error("UCX {0} is too old; 1.13 or later is needed")]
    TooOld(String),
    #[error("{call}: {status}")]
    Call { call: &'static str, status: String },
}

pub struct Ucx {
    api: raw::Api,
    pub version: String,
    /// The major and minor number.
    pub release: (u32, u32),
}

impl Ucx {
    /// Loads `libucp.so.0` from where the dynamic linker finds it. It stays loaded.
    pub fn load() -> Result<&'static Self, Error> {
        static LOADED: OnceLock<Result<Ucx, Error>> = OnceLock::new();
        LOADED.get_or_init(Self::open).as_ref().map_err(Clone::clone)
    }

    fn open() -> Result<Self, Error> {
        let api = raw::Api::load("libucp.so.0").map_err(|error| {
            Error::Load(
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string),
            )
        })?;
        let (mut major, mut minor, mut release) = (0, 0, 0);
        // SAFETY: all three pointers are to live integers.
        unsafe { (api.ucp_get_version)(&mut major, &mut minor, &mut release) };
        let version = format!("{major}.{minor}.{release}");
        if (major, minor) < API_VERSION {
            Err(Error::TooOld(version))
        } else {
            Ok(Self { api, version, release: (major, minor) })
        }
    }

    /// An address inside the library, by which its file can be found.
    pub fn anchor(&self) -> usize {
        self.api.ucp_get_version as usize
    }

    #[inline(always)]
    fn check(&self, call: &'static str, status: raw::Status) -> Result<(), Error> {
        if status == raw::OK { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &'static str, status: raw::Status) -> Error {
        // SAFETY: every status has a text, which ends in NUL.
        let status = unsafe { CStr::from_ptr((self.api.ucs_status_string)(status)) };
        Error::Call { call, status: status.to_string_lossy().into_owned() }
    }
}

/// What `print` writes to a C stream.
fn printed(print: impl FnOnce(*mut libc::FILE)) -> String {
    let mut text = std::ptr::null_mut();
    let mut length = 0;
    // SAFETY: the stream is closed before its text, which ends in NUL, is read and freed.
    unsafe {
        let stream = libc::open_memstream(&mut text, &mut length);
        assert!(!stream.is_null(), "out of memory");
        print(stream);
        libc::fclose(stream);
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        libc::free(text.cast());
        copy
    }
}
