//! C libraries that are found at run time: [`binding!`] declares one, and [`call!`] calls it.

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{file} does not load: {why}")]
    Open { file: String, why: String },
    #[error("{file} lacks {symbol}")]
    Lacks { file: String, symbol: String },
}

/// It is never unloaded, since its threads and exit handlers may outlive any owner.
pub struct Library {
    name: String,
    handle: &'static libloading::Library,
}

impl Library {
    /// A `file` without a folder is searched for by the dynamic linker.
    ///
    /// # Safety
    /// Its initialisers run now, and must have no preconditions.
    pub unsafe fn open(file: &Path) -> Result<Self, Error> {
        let name = file.display().to_string();
        // SAFETY: the caller vouches for the file.
        match unsafe { libloading::Library::new(file) } {
            Ok(handle) => Ok(Self { name, handle: Box::leak(Box::new(handle)) }),
            Err(error) => {
                // The dynamic linker's own words are the error's source.
                let why = std::error::Error::source(&error).unwrap_or(&error).to_string();
                Err(Error::Open { why: why.replace(&format!("{name}: "), ""), file: name })
            }
        }
    }

    /// # Safety
    /// `F` must be the type of a pointer to `symbol`.
    pub unsafe fn get<F: Copy>(&self, symbol: &str) -> Result<F, Error> {
        let lacks = |_| Error::Lacks { file: self.name.clone(), symbol: symbol.into() };
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.handle.get(symbol) }.map(|found| *found).map_err(lacks)
    }
}

/// The file that the code at `address` was loaded from, with links resolved.
pub fn file_holding(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address, and on success names the file by a C string.
    let file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address as *const c_void, &mut info) != 0;
        found.then(|| CStr::from_ptr(info.dli_fname).to_string_lossy())?
    };
    std::fs::canonicalize(&*file).ok()
}

/// Declares a library's constants, structures, functions and optional functions, in that order and
/// by their C names. The functions become the fields of `Api`. `tests/binding.rs` is an example.
///
/// A structure must be valid as zeros, which are its default. A last field named `rest` is room for
/// those left out. In tests, `claims()` gives all of this for a check against the library's header.
#[macro_export]
macro_rules! binding {
    (
        $(const $constant:ident: $type:ty = $value:expr;)*
        $(struct $struct:ident { $($field:ident: $field_type:ty),* $(,)? })*
        $(fn $name:ident($($input:ty),*) $(-> $output:ty)?;)+
        $(optional fn $maybe:ident($($maybe_input:ty),*) $(-> $maybe_output:ty)?;)*
    ) => {
        $(pub const $constant: $type = $value;)*
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $struct { $(pub $field: $field_type),* }

            impl Default for $struct {
                fn default() -> Self {
                    // SAFETY: it is declared to be valid as zeros.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        #[allow(non_snake_case)]
        pub struct Api {
            pub library: $crate::Library,
            $(pub $name: unsafe extern "C" fn($($input),*) $(-> $output)?,)+
            $(pub $maybe: Option<unsafe extern "C" fn($($maybe_input),*) $(-> $maybe_output)?>,)*
        }

        impl Api {
            /// `suffix` ends each symbol, in a library that has its version there.
            ///
            /// # Safety
            /// `file` must be the library that is declared, if it exists.
            pub unsafe fn load(file: &std::path::Path, suffix: &str) -> Result<Self, $crate::Error> {
                // SAFETY: the caller vouches for the file, and so for the signatures.
                unsafe {
                    let library = $crate::Library::open(file)?;
                    Ok(Self {
                        $($name: library.get(&[stringify!($name), suffix].concat())?,)+
                        $($maybe: library.get(&[stringify!($maybe), suffix].concat()).ok(),)*
                        library,
                    })
                }
            }

            /// The file that it was loaded from. It is empty if that is gone.
            pub fn file(&self) -> std::path::PathBuf {
                $crate::file_holding([$(self.$name as usize),+][0]).unwrap_or_default()
            }
        }

        #[cfg(test)]
        linkgauge_tests::claims! {
            [$($constant)*] [$($struct { $($field: $field_type),* })*]
            $($name($($input),*) ($($output)?))+ $($maybe($($maybe_input),*) ($($maybe_output)?))*
        }
    };
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{call} failed with status {status}")]
pub struct Failed {
    pub call: &'static str,
    pub status: i32,
}

impl From<Failed> for String {
    fn from(failed: Failed) -> Self {
        failed.to_string()
    }
}

/// `call!(api, name(arguments))` calls a function whose status is zero on success, and gives a
/// `Result<(), Failed>`. It is as unsafe as the call.
#[macro_export]
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        match ($api.$name)($($argument),*) {
            0 => Ok(()),
            status => Err($crate::Failed { call: stringify!($name), status: status.into() }),
        }
    };
}
