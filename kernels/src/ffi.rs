//! Calling NVIDIA's compiler libraries, which are loaded at run time and share their conventions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

use libloading::{Library, Symbol};

pub(crate) type Handle = *mut c_void;
pub(crate) type Texts = *const *const c_char;

/// A library whose functions all return a status.
pub(crate) struct Tool {
    library: Library,
    /// What its functions' names start and end with.
    prefix: &'static str,
    suffix: String,
}

/// Calls a function of a [`Tool`]. Its arguments are `value => type`.
macro_rules! call {
    ($tool:expr, $name:expr, $($value:expr => $type:ty),*) => {
        $tool.symbol::<unsafe extern "C" fn($($type),*) -> c_int>($name).and_then(|function| {
            match function($($value),*) {
                0 => Ok(()),
                status => Err(format!("{} gave status {status}", $tool.full_name($name))),
            }
        })
    };
}
pub(crate) use call;

impl Tool {
    pub fn load(path: &Path, prefix: &'static str, suffix: String) -> Result<Self, String> {
        Ok(Self { library: open(path)?, prefix, suffix })
    }

    pub fn full_name(&self, name: &str) -> String {
        format!("{}{name}{}", self.prefix, self.suffix)
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn symbol<F>(&self, name: &str) -> Result<Symbol<'_, F>, String> {
        let name = self.full_name(name);
        // SAFETY: the caller vouches for the type.
        unsafe { self.library.get(name.as_str()) }.map_err(|_| format!("lacks {name}"))
    }

    /// `output` if the work on `handle` was `done`, and otherwise its error and `log`.
    ///
    /// # Safety
    /// `handle` must be live.
    pub unsafe fn outcome(
        &self,
        handle: Handle,
        done: Result<(), String>,
        output: &str,
        log: &str,
    ) -> Result<Vec<u8>, String> {
        // SAFETY: the caller vouches for the handle.
        let bytes = unsafe { self.fetch(handle, if done.is_ok() { output } else { log }) }?;
        let Err(status) = done else { return Ok(bytes) };
        let log = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
        Err(format!("{status}\n{}", log.to_string_lossy()))
    }

    /// # Safety
    /// `handle` must be live.
    unsafe fn fetch(&self, handle: Handle, what: &str) -> Result<Vec<u8>, String> {
        let (get, get_size) = (format!("Get{what}"), format!("Get{what}Size"));
        let mut size = 0;
        // SAFETY: all such pairs have these signatures, and the buffer has the size announced.
        unsafe {
            call!(self, &get_size, handle => Handle, &mut size => *mut usize)?;
            // For an empty log, nvJitLink announces no bytes and writes a NUL.
            let mut bytes = vec![0; size.max(1)];
            call!(self, &get, handle => Handle, bytes.as_mut_ptr() => *mut u8)?;
            Ok(bytes)
        }
    }
}

pub(crate) fn open(path: &Path) -> Result<Library, String> {
    // SAFETY: NVIDIA's libraries run nothing on loading that has preconditions.
    unsafe { Library::new(path) }.map_err(|error| format!("does not load: {}", cause(&error)))
}

/// The loader's own words, which `libloading` keeps as the error's source.
pub fn cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}

/// An array of C strings.
pub(crate) struct CTexts {
    pub pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CTexts {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let terminate = |text: &[u8]| CString::new(text).expect("sources and paths hold no NUL");
        let owned: Vec<_> = texts.into_iter().map(|text| terminate(text.as_ref())).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }
}
