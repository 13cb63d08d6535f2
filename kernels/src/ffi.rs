//! The conventions that NVRTC and nvJitLink share.

use std::ffi::{CStr, CString, c_char, c_void};

pub(crate) type Handle = *mut c_void;
pub(crate) type Texts = *const *const c_char;

/// The bytes of `handle` that one function measures and another copies. It is as unsafe as they are.
macro_rules! fetch {
    ($api:expr, $measure:ident, $copy:ident, $handle:expr) => {{
        let mut size = 0;
        dylib::call!($api, $measure($handle, &mut size)).and_then(|()| {
            // For an empty log, nvJitLink announces no bytes and writes a NUL.
            let mut bytes = vec![0; size.max(1)];
            dylib::call!($api, $copy($handle, bytes.as_mut_ptr())).map(|()| bytes)
        })
    }};
}
pub(crate) use fetch;

pub(crate) fn with_log(failed: dylib::Failed, log: Result<Vec<u8>, dylib::Failed>) -> String {
    let log = log.unwrap_or_default();
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
    format!("{failed}\n{}", log.to_string_lossy())
}

/// An array of C strings.
pub(crate) struct CTexts {
    pub pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CTexts {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, String> {
        let texts = texts.into_iter().map(|text| CString::new(text.as_ref()));
        let owned = texts.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }
}
