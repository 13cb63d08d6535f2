//! The loaded library, and its errors.

use std::ffi::c_int;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::raw;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}; install rdma-core 34 or later (Debian: libibverbs1 and ibverbs-providers)")]
    Load(dylib::Error),
    #[error("{call}: {}", io::Error::from_raw_os_error(*errno))]
    Call { call: &'static str, errno: c_int },
    #[error("an operation ended with \"{status}\" (vendor error {vendor:#x})")]
    Completion { status: String, vendor: u32 },
}

impl Error {
    /// Whether it is what Linux answers when it may not pin more memory.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Call { errno: libc::ENOMEM | libc::EPERM, .. })
    }
}

/// The calls that give a status give an `errno`.
impl From<dylib::Failed> for Error {
    #[cold]
    fn from(dylib::Failed { call, status }: dylib::Failed) -> Self {
        Self::Call { call, errno: status }
    }
}

/// What `call` has just returned, which is null if it failed.
pub(crate) fn created<T>(call: &'static str, handle: *mut T) -> Result<*mut T, Error> {
    let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
    if handle.is_null() { Err(Error::Call { call, errno }) } else { Ok(handle) }
}

pub struct Verbs {
    pub(crate) api: raw::Api,
    pub file: PathBuf,
}

impl Verbs {
    /// Loads `libibverbs.so.1` from where the dynamic linker finds it. It stays loaded.
    pub fn load() -> Result<&'static Self, Error> {
        static LOADED: OnceLock<Result<Verbs, Error>> = OnceLock::new();
        LOADED.get_or_init(Self::open).as_ref().map_err(Clone::clone)
    }

    fn open() -> Result<Self, Error> {
        // SAFETY: a library of this name is libibverbs.
        let api = unsafe { raw::Api::load("libibverbs.so.1".as_ref(), "") }.map_err(Error::Load)?;
        Ok(Self { file: api.file(), api })
    }

    /// Such as `1.14.44.0`, for rdma-core 44.0. Only the file's name tells.
    pub fn version(&self) -> &str {
        let name = self.file.file_name().and_then(|name| name.to_str());
        name.and_then(|name| name.strip_prefix("libibverbs.so.")).unwrap_or_default()
    }
}
