//! NVRTC 12 or 13, loaded at run time.

use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;

use crate::ffi::{self, CTexts, Handle, Texts, Tool, call};
use crate::search::Place;
use crate::{Target, catalogue::HEADERS};

pub struct Nvrtc {
    pub path: PathBuf,
    /// Major and minor.
    pub version: (u32, u32),
    tool: Tool,
    /// NVRTC opens this by name, which in a wheel or conda works only once it is loaded.
    _builtins: Option<Library>,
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
        let tool = Tool::load(path, "nvrtc", String::new())?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is the header's, and both pointers are to live integers.
        unsafe { call!(tool, "Version", &mut major => *mut u32, &mut minor => *mut u32) }?;
        let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        let _builtins = ffi::open(&builtins).ok();
        Ok(Self { path: path.into(), version: (major, minor), tool, _builtins })
    }

    fn serving(self, arch: u32) -> Result<Self, String> {
        let mut count = 0;
        // SAFETY: the signature is the header's, and the pointer is to a live integer.
        unsafe { call!(self.tool, "GetNumSupportedArchs", &mut count => *mut u32) }?;
        let mut archs = vec![0; count as usize];
        // SAFETY: `archs` has room for as many as NVRTC has just announced.
        unsafe { call!(self.tool, "GetSupportedArchs", archs.as_mut_ptr() => *mut u32) }?;
        if archs.contains(&arch) { Ok(self) } else { Err(format!("cannot compile for sm_{arch}")) }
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
        let options = CTexts::new(options);
        let mut program = null_mut();
        // SAFETY: the signatures are the header's, every text outlives the calls, each count is that
        // of its array, and the program is used only between its creation and its destruction.
        unsafe {
            call!(self.tool, "CreateProgram", &mut program => *mut Handle,
                main.pointers[0] => *const c_char, main.pointers[1] => *const c_char,
                HEADERS.len() as c_int => c_int,
                headers.pointers.as_ptr() => Texts, header_names.pointers.as_ptr() => Texts)?;
            let compiled = call!(self.tool, "CompileProgram", program => Handle,
                options.pointers.len() as c_int => c_int, options.pointers.as_ptr() => Texts);
            let result = self.tool.outcome(program, compiled, output, "ProgramLog");
            call!(self.tool, "DestroyProgram", &mut program => *mut Handle)?;
            result
        }
    }
}
