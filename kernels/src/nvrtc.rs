//! NVRTC 12 or 13, loaded at run time.

use std::ffi::{c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use dylib::call;

use crate::catalogue::{HEADERS, Program};
use crate::ffi::{CTexts, Handle, Texts, fetch, with_log};
use crate::search::SearchDir;

dylib::binding! {
    fn nvrtcVersion(*mut u32, *mut u32) -> c_int;
    fn nvrtcGetNumSupportedArchs(*mut u32) -> c_int;
    fn nvrtcGetSupportedArchs(*mut u32) -> c_int;
    fn nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
    fn nvrtcCompileProgram(Handle, c_int, Texts) -> c_int;
    fn nvrtcGetPTXSize(Handle, *mut usize) -> c_int;
    fn nvrtcGetPTX(Handle, *mut u8) -> c_int;
    fn nvrtcGetCUBINSize(Handle, *mut usize) -> c_int;
    fn nvrtcGetCUBIN(Handle, *mut u8) -> c_int;
    fn nvrtcGetProgramLogSize(Handle, *mut usize) -> c_int;
    fn nvrtcGetProgramLog(Handle, *mut u8) -> c_int;
    fn nvrtcDestroyProgram(*mut Handle) -> c_int;
}

/// What the code must run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The compute capability without its dot: 90 for Hopper.
    pub arch: u32,
    /// The newest CUDA that the driver serves, major and minor.
    pub driver: (u32, u32),
}

pub struct Nvrtc {
    pub path: PathBuf,
    /// Major and minor.
    pub version: (u32, u32),
    api: Api,
}

impl Nvrtc {
    /// The NVRTC in `dir`, if it can make code for `target`.
    pub(crate) fn in_dir(dir: &SearchDir, target: Target) -> Result<Self, Option<String>> {
        let mut problem = None;
        for major in [13, 12] {
            let Some(path) = dir.library(&format!("libnvrtc.so.{major}")) else { continue };
            match Self::load(&path, major, target) {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(why) => problem = Some(why),
            }
        }
        Err(problem)
    }

    fn load(path: &Path, cuda: u32, target: Target) -> Result<Self, String> {
        let file = path.display();
        let driver = target.driver.0;
        if cuda > driver {
            return Err(format!("{file} is for CUDA {cuda}, and the driver for CUDA {driver}"));
        }
        let (mut major, mut minor) = (0, 0);
        let mut count = 0;
        // SAFETY: a file of this name in an installation of CUDA is NVRTC. The pointers are to live
        // integers, and `archs` has room for as many as are announced.
        unsafe {
            let api = Api::load(path, "").map_err(|error| error.to_string())?;
            call!(api, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut archs = vec![0; count as usize];
            call!(api, nvrtcGetSupportedArchs(archs.as_mut_ptr()))?;
            if !archs.contains(&target.arch) {
                return Err(format!("{file} cannot compile for sm_{}", target.arch));
            }
            call!(api, nvrtcVersion(&mut major, &mut minor))?;
            // NVRTC opens this by name, which in a wheel or conda works only once it is loaded.
            let builtins = format!("libnvrtc-builtins.so.{major}.{minor}");
            let _ = dylib::Library::open(&path.with_file_name(builtins));
            Ok(Self { path: path.into(), version: (major, minor), api })
        }
    }

    /// The cubin of `program`, or its PTX if it has yet to be linked with NVSHMEM.
    pub(crate) fn compile(&self, program: &Program, options: &[String]) -> Result<Vec<u8>, String> {
        let main = CTexts::new([program.source, program.name])?;
        let names = CTexts::new(HEADERS.iter().map(|header| header.0))?;
        let headers = CTexts::new(HEADERS.iter().map(|header| header.1))?;
        let options = CTexts::new(options)?;
        let count = options.pointers.len() as c_int;
        let api = &self.api;
        let mut unit = null_mut();
        // SAFETY: every text outlives the calls, each count is that of its array, and the handle is
        // used only between its creation and its destruction.
        unsafe {
            let [source, name] = [main.pointers[0], main.pointers[1]];
            let [texts, names] = [&headers, &names].map(|array| array.pointers.as_ptr());
            call!(
                api,
                nvrtcCreateProgram(&mut unit, source, name, HEADERS.len() as _, texts, names)
            )?;
            let compiled = call!(api, nvrtcCompileProgram(unit, count, options.pointers.as_ptr()));
            let code = compiled.and_then(|()| match program.nvshmem {
                true => fetch!(api, nvrtcGetPTXSize, nvrtcGetPTX, unit),
                false => fetch!(api, nvrtcGetCUBINSize, nvrtcGetCUBIN, unit),
            });
            let log = fetch!(api, nvrtcGetProgramLogSize, nvrtcGetProgramLog, unit);
            call!(api, nvrtcDestroyProgram(&mut unit))?;
            code.map_err(|failed| with_log(failed, log))
        }
    }
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::need_wheel;

    #[test]
    fn the_binding_matches_the_headers_of_cuda_12_and_13() {
        let wheels =
            [("venv-cuda-12", "nvidia/cuda_nvrtc/include"), ("venv", "nvidia/cu13/include")];
        for include in wheels.into_iter().filter_map(|(venv, path)| need_wheel(venv, path)) {
            super::claims().hold_for("#include <nvrtc.h>", &[include]);
        }
    }
}
