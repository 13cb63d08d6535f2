//! Calls into `libcuda`, with cudarc's signatures but not its loader.
//!
//! That loader panics on a missing symbol, prefers the toolkit's stub `libcuda.so` to the driver, and
//! returns an enum that a newer driver's error codes are not members of.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

/// `cu!(cuMemFree_v2(pointer))` calls the driver, and gives a `Result<(), CudaError>`. It is as
/// unsafe as the call.
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static ADDRESS: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let declared: unsafe fn($($crate::gpu::cu!(@type $argument)),*) -> _ =
            $crate::gpu::sys::$name;
        $crate::gpu::CudaError::around(stringify!($name), &ADDRESS, declared, |function| {
            function($($argument),*)
        })
    }};
    (@type $argument:expr) => { _ };
}
pub(crate) use cu;

/// As [`cu!`], for a call whose first argument receives its result, which must be valid as zeros.
macro_rules! cu_get {
    ($name:ident(_ $(, $argument:expr)* $(,)?)) => {{
        let mut result = std::mem::MaybeUninit::zeroed();
        let pointer = result.as_mut_ptr();
        $crate::gpu::cu!($name(pointer $(, $argument)*)).map(|()| result.assume_init())
    }};
}
pub(crate) use cu_get;

/// The type of one of cudarc's wrappers, and that of the C function behind it.
pub trait Signature {
    type C: Copy;
}

macro_rules! signatures {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first, $($rest),*)?> Signature for unsafe fn($($first, $($rest),*)?) -> CUresult {
            type C = unsafe extern "C" fn($($first, $($rest),*)?) -> u32;
        }
        $(signatures!($($rest)*);)?
    };
}
signatures!(A B D E F G H I J K L);

/// The driver's library, or the loader's words on why it is not to be had.
pub(super) fn library() -> Result<&'static Library, &'static str> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    // SAFETY: the driver runs nothing on loading that has preconditions.
    let load = || unsafe { Library::new("libcuda.so.1") }.map_err(|e| kernels::load_failure(&e));
    LIBRARY.get_or_init(load).as_ref().map_err(String::as_str)
}

pub(super) fn address_of(name: &str) -> Option<usize> {
    // SAFETY: the symbol is only taken as an address.
    unsafe { library().ok()?.get::<*const c_void>(name) }.ok().map(|symbol| *symbol as usize)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaError {
    call: &'static str,
    /// `None` if the driver does not have the function.
    code: Option<u32>,
}

impl CudaError {
    pub fn is(&self, code: CUresult) -> bool {
        self.code == Some(code as u32)
    }

    /// The body of [`cu!`].
    ///
    /// # Safety
    /// `F` must be the signature of the function `call`, and `address` be kept for that one alone.
    pub unsafe fn around<F: Signature>(
        call: &'static str,
        address: &OnceLock<Option<usize>>,
        _declared: F,
        invoke: impl FnOnce(F::C) -> u32,
    ) -> Result<(), Self> {
        let address = address.get_or_init(|| address_of(call)).ok_or(Self { call, code: None })?;
        // SAFETY: `F::C` is a pointer to a function of this symbol's type, which is never unloaded.
        match invoke(unsafe { std::mem::transmute_copy(&address) }) {
            0 => Ok(()),
            code => Err(Self { call, code: Some(code) }),
        }
    }
}

/// What `cuGetErrorName` or `cuGetErrorString` says of `code`.
fn words(function: &str, code: u32) -> Option<String> {
    type Describe = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let mut text = std::ptr::null();
    // SAFETY: both functions have this type, and on success point `text` at a static C string.
    unsafe {
        let known = library().ok()?.get::<Describe>(function).ok()?(code, &mut text) == 0;
        (known && !text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

impl fmt::Display for CudaError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let call = self.call;
        let Some(code) = self.code else { return write!(f, "the CUDA driver has no {call}") };
        match words("cuGetErrorName", code).zip(words("cuGetErrorString", code)) {
            Some((name, text)) => write!(f, "{call}: {text} ({name})"),
            None => write!(f, "{call}: CUDA error {code}"),
        }
    }
}

impl std::error::Error for CudaError {}

#[cfg(test)]
mod tests {
    #[test]
    fn a_call_that_cannot_succeed_is_an_error_with_its_name_with_or_without_a_driver() {
        // SAFETY: the driver rejects the ordinal.
        let error = unsafe { cu_get!(cuDeviceGet(_, -7)) }.unwrap_err();
        assert!(error.to_string().contains("cuDeviceGet"), "{error}");
    }
}
