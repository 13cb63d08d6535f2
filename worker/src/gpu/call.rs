//! Calls into `libcuda`, with cudarc's signatures but not its loader.
//!
//! That loader panics on a missing symbol, prefers the toolkit's stub `libcuda.so` to the driver, and
//! returns an enum that a newer driver's error codes are not members of.

use std::ffi::{CStr, c_char, c_uint};
use std::fmt;
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;

// Those that `cu!` calls are declared by cudarc, and looked up on their first use.
dylib::binding! {
    fn cuInit(c_uint) -> u32;
    optional fn cuGetErrorName(u32, *mut *const c_char) -> u32;
    optional fn cuGetErrorString(u32, *mut *const c_char) -> u32;
}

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

/// The driver's library, or why it is not to be had.
pub(super) fn driver() -> Result<&'static Api, String> {
    static DRIVER: OnceLock<Result<Api, dylib::Error>> = OnceLock::new();
    // SAFETY: a library of this name is the driver.
    let loaded = DRIVER.get_or_init(|| unsafe { Api::load("libcuda.so.1".as_ref(), "") });
    loaded.as_ref().map_err(|error| match error.to_string() {
        why if why.contains("No such file") => {
            "no NVIDIA driver (libcuda.so.1 was not found)".into()
        }
        why => format!("the NVIDIA driver's {why}"),
    })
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
        // SAFETY: the symbol is only taken as an address.
        let look_up = || unsafe { driver().ok()?.library.get(call) }.ok();
        let address = address.get_or_init(look_up).ok_or(Self { call, code: None })?;
        // SAFETY: `F::C` is a pointer to a function of this symbol's type, which is never unloaded.
        match invoke(unsafe { std::mem::transmute_copy(&address) }) {
            0 => Ok(()),
            code => Err(Self { call, code: Some(code) }),
        }
    }
}

/// What `cuGetErrorName` and `cuGetErrorString` say of `code`.
fn words(code: u32) -> Option<(String, String)> {
    let driver = driver().ok()?;
    let [name, text] = [driver.cuGetErrorName, driver.cuGetErrorString].map(|describe| {
        let mut text = std::ptr::null();
        // SAFETY: on success both point `text` at a static C string.
        unsafe {
            let known = describe?(code, &mut text) == 0 && !text.is_null();
            known.then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    });
    name.zip(text)
}

impl fmt::Display for CudaError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let call = self.call;
        let Some(code) = self.code else { return write!(f, "the CUDA driver has no {call}") };
        match words(code) {
            Some((name, text)) => write!(f, "{call}: {text} ({name})"),
            None => write!(f, "{call}: CUDA error {code}"),
        }
    }
}

impl std::error::Error for CudaError {}

#[cfg(test)]
mod tests {
    #[test]
    fn the_binding_matches_the_header() {
        let Some(include) = linkgauge_tests::need_wheel("venv", "nvidia/cu13/include") else {
            return;
        };
        super::claims().hold_for("#include <cuda.h>", &[include]);
    }

    #[test]
    fn a_call_that_cannot_succeed_is_an_error_with_its_name_with_or_without_a_driver() {
        // SAFETY: the driver rejects the ordinal.
        let error = unsafe { cu_get!(cuDeviceGet(_, -7)) }.unwrap_err();
        assert!(error.to_string().contains("cuDeviceGet"), "{error}");
    }
}
