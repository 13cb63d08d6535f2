//! The loaded library, and its errors.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::raw;

/// The API that the structures in [`raw`] belong to. Later versions only append to them.
pub(crate) const API_VERSION: (u32, u32) = (1, 13);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "UCX was not found ({0}); install it (Debian: libucx0), or add its folder to LD_LIBRARY_PATH"
    )]
    Load(dylib::Error),
    #[error("UCX {0} is too old; 1.13 or later is needed")]
    TooOld(String),
    #[error("{call}: {status}")]
    Call { call: &'static str, status: String },
}

pub struct Ucx {
    pub(crate) api: raw::Api,
    pub file: PathBuf,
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
        // SAFETY: a library of this name is UCP.
        let api = unsafe { raw::Api::load("libucp.so.0".as_ref(), "") }.map_err(Error::Load)?;
        let (mut major, mut minor, mut release) = (0, 0, 0);
        // SAFETY: all three pointers are to live integers.
        unsafe { (api.ucp_get_version)(&mut major, &mut minor, &mut release) };
        let version = format!("{major}.{minor}.{release}");
        if (major, minor) < API_VERSION {
            return Err(Error::TooOld(version));
        }
        Ok(Self { file: api.file(), api, version, release: (major, minor) })
    }
}

impl From<dylib::Failed> for Error {
    #[cold]
    fn from(dylib::Failed { call, status }: dylib::Failed) -> Self {
        Ucx::load().map_or_else(std::convert::identity, |ucx| {
            // SAFETY: every status has a text, which ends in NUL.
            let text = unsafe { CStr::from_ptr((ucx.api.ucs_status_string)(status as _)) };
            Self::Call { call, status: text.to_string_lossy().into_owned() }
        })
    }
}

/// What `print` writes to a C stream.
pub(crate) fn printed(print: impl FnOnce(*mut libc::FILE)) -> String {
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
