//! NVRTC 12 or 13, loaded at run time.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::{Library, Symbol};

use crate::search::Place;
use crate::{Target, catalogue::HEADERS};

type Handle = *mut c_void;
type Texts = *const *const c_char;

pub struct Nvrtc {
    pub path: PathBuf,
    /// Major and minor.
    pub version: (u32, u32),
    library: Library,
    /// NVRTC opens this by name, which in a wheel or conda works only once it is loaded.
    _builtins: Option<Library>,
}

/// Calls a function of `nvrtc.h`, all of which return a status. Its arguments are `value => type`.
macro_rules! call {
    ($nvrtc:expr, $name:expr, $($value:expr => $type:ty),*) => {
        $nvrtc.symbol::<unsafe extern "C" fn($($type),*) -> c_int>($name).and_then(|function| {
            match function($($value),*) {
                0 => Ok(()),
                status => Err(format!("{} gave status {status}", $name)),
            }
        })
    };
}

impl Nvrtc {
    /// The NVRTC in `place`, if it can make code for `target`.
    pub(crate) fn in_place(place: &Place, target: Target) -> Result<Self, Option<String>> {
        let mut problem = None;
        for major in [13, 12] {
            let Some(path) = place.library(&format!("libnvrtc.so.{major}")) else { continue };
            let loaded = if major > target.driver.0 {
                Err(format!("is for CUDA {major}, and the driver for CUDA {}", target.driver.0))
            } else {
                Self::load(&path).and_then(|nvrtc| nvrtc.serving(target.arch))
            };
            match loaded {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(why) => problem = Some(format!("{} {why}", path.display())),
            }
        }
        Err(problem)
    }

    fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: NVIDIA's libraries run nothing on loading that has preconditions.
        let open = |path: &Path| unsafe { Library::new(path) };
        let library = open(path).map_err(|error| format!("does not load: {}", cause(&error)))?;
        let mut nvrtc = Self { path: path.into(), version: (0, 0), library, _builtins: None };
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is the header's, and both pointers are to live integers.
        unsafe { call!(nvrtc, "nvrtcVersion", &mut major => *mut u32, &mut minor => *mut u32) }?;
        nvrtc.version = (major, minor);
        let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        nvrtc._builtins = open(&builtins).ok();
        Ok(nvrtc)
    }

    fn serving(self, arch: u32) -> Result<Self, String> {
        let mut count = 0;
        // SAFETY: the signature is the header's, and the pointer is to a live integer.
        unsafe { call!(self, "nvrtcGetNumSupportedArchs", &mut count => *mut u32) }?;
        let mut archs = vec![0; count as usize];
        // SAFETY: `archs` has room for as many as NVRTC has just announced.
        unsafe { call!(self, "nvrtcGetSupportedArchs", archs.as_mut_ptr() => *mut u32) }?;
        if archs.contains(&arch) { Ok(self) } else { Err(format!("cannot compile for sm_{arch}")) }
    }

    /// # Safety
    /// `F` must be the function's type.
    unsafe fn symbol<F>(&self, name: &str) -> Result<Symbol<'_, F>, String> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.library.get(name) }.map_err(|_| format!("lacks {name}"))
    }

    /// Compiles `source`, and returns its `CUBIN` or `PTX` as `output` says, or else the log.
    pub(crate) fn compile(
        &self,
        name: &str,
        source: &str,
        options: &[String],
        output: &str,
    ) -> Result<Vec<u8>, String> {
        let main = CTexts::new([source, name]);
        let header_names = CTexts::new(HEADERS.iter().map(|header| header.0));
        let headers = CTexts::new(HEADERS.iter().map(|header| header.1));
        let options = CTexts::new(options.iter().map(String::as_str));
        let mut program = null_mut();
        // SAFETY: the signatures are the header's, every text outlives the calls, each count is that
        // of its array, and the program is used only between its creation and its destruction.
        unsafe {
            call!(self, "nvrtcCreateProgram", &mut program => *mut Handle,
                main.pointers[0] => *const c_char, main.pointers[1] => *const c_char,
                HEADERS.len() as c_int => c_int,
                headers.pointers.as_ptr() => Texts, header_names.pointers.as_ptr() => Texts)?;
            let compiled = call!(self, "nvrtcCompileProgram", program => Handle,
                options.pointers.len() as c_int => c_int, options.pointers.as_ptr() => Texts);
            let result = match compiled {
                Ok(()) => self.fetch(program, output),
                Err(status) => self.fetch(program, "ProgramLog").and_then(|log| {
                    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
                    Err(format!("{status}\n{}", log.to_string_lossy()))
                }),
            };
            call!(self, "nvrtcDestroyProgram", &mut program => *mut Handle)?;
            result
        }
    }

    /// # Safety
    /// `program` must be live.
    unsafe fn fetch(&self, program: Handle, what: &str) -> Result<Vec<u8>, String> {
        let (get, get_size) = (format!("nvrtcGet{what}"), format!("nvrtcGet{what}Size"));
        let mut size = 0;
        // SAFETY: all such pairs have these signatures, and the buffer has the size announced.
        unsafe {
            call!(self, get_size.as_str(), program => Handle, &mut size => *mut usize)?;
            let mut bytes = vec![0; size];
            call!(self, get.as_str(), program => Handle, bytes.as_mut_ptr() => *mut u8)?;
            Ok(bytes)
        }
    }
}

/// The loader's own words, which `libloading` keeps as the error's source.
pub fn cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}

/// An array of C strings.
struct CTexts {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CTexts {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let terminate = |text| CString::new(text).expect("sources and paths hold no NUL");
        let owned: Vec<_> = texts.into_iter().map(terminate).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }
}
