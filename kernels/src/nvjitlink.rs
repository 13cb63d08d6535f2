//! nvJitLink, loaded at run time. It links for a driver that is older than NVRTC, and so cannot read its PTX.

use std::ffi::{CStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use dylib::call;

use crate::ffi::{CTexts, Handle, Texts, fetch, with_log};
use crate::nvrtc::Nvrtc;
use crate::search::SearchDir;

dylib::binding! {
    const NVJITLINK_INPUT_PTX: c_int = 2;
    const NVJITLINK_INPUT_LIBRARY: c_int = 6;
    fn __nvJitLinkCreate(*mut Handle, u32, Texts) -> c_int;
    fn __nvJitLinkAddData(Handle, c_int, *const c_char, usize, *const c_char) -> c_int;
    fn __nvJitLinkAddFile(Handle, c_int, *const c_char) -> c_int;
    fn __nvJitLinkComplete(Handle) -> c_int;
    fn __nvJitLinkGetLinkedCubinSize(Handle, *mut usize) -> c_int;
    fn __nvJitLinkGetLinkedCubin(Handle, *mut u8) -> c_int;
    fn __nvJitLinkGetErrorLogSize(Handle, *mut usize) -> c_int;
    fn __nvJitLinkGetErrorLog(Handle, *mut u8) -> c_int;
    fn __nvJitLinkDestroy(*mut Handle) -> c_int;
}

pub(crate) struct NvJitLink {
    pub path: PathBuf,
    api: Api,
}

impl NvJitLink {
    /// The one in `dir`, if the driver cannot link what `nvrtc` writes. A driver runs machine code
    /// from any compiler of its major version, but links only what is no newer than itself.
    pub fn if_needed(
        dir: &SearchDir,
        nvrtc: &Nvrtc,
        driver: (u32, u32),
    ) -> Result<Option<Self>, String> {
        if nvrtc.version <= driver {
            return Ok(None);
        }
        let [ours, drivers] = [nvrtc.version, driver].map(|(a, b)| format!("{a}.{b}"));
        let compiler = nvrtc.path.display();
        let need = format!(
            "{compiler} is for CUDA {ours} and the driver for {drivers}, so NVSHMEM needs nvJitLink {ours} beside it"
        );
        let (major, minor) = nvrtc.version;
        let path = dir.library(&format!("libnvJitLink.so.{major}"));
        let path = path.ok_or(format!("{need}, and there is none"))?;
        // Each release has its functions under its own version and under all earlier ones.
        // SAFETY: a file of this name in an installation of CUDA is nvJitLink.
        match unsafe { Api::load(&path, &format!("_{major}_{minor}")) } {
            Ok(api) => Ok(Some(Self { path, api })),
            Err(dylib::Error::Lacks { file, .. }) => Err(format!("{need}, and {file} is older")),
            Err(error) => Err(format!("{need}, and {error}")),
        }
    }

    /// The cubin of `ptx` and what it calls in `archive`.
    pub fn link(&self, ptx: &CStr, archive: &Path, arch: u32) -> Result<Vec<u8>, String> {
        let options = CTexts::new([format!("-arch=sm_{arch}")])?;
        let archive = CTexts::new([archive.as_os_str().as_bytes()])?;
        let name = c"linkgauge.ptx".as_ptr();
        let size = ptx.count_bytes() + 1;
        let api = &self.api;
        let mut job = null_mut();
        // SAFETY: the texts outlive the calls, and the handle is used only between its creation and
        // its destruction.
        unsafe {
            call!(api, __nvJitLinkCreate(&mut job, 1, options.pointers.as_ptr()))?;
            let cubin = (|| {
                call!(api, __nvJitLinkAddData(job, NVJITLINK_INPUT_PTX, ptx.as_ptr(), size, name))?;
                call!(api, __nvJitLinkAddFile(job, NVJITLINK_INPUT_LIBRARY, archive.pointers[0]))?;
                call!(api, __nvJitLinkComplete(job))?;
                fetch!(api, __nvJitLinkGetLinkedCubinSize, __nvJitLinkGetLinkedCubin, job)
            })();
            let log = || fetch!(api, __nvJitLinkGetErrorLogSize, __nvJitLinkGetErrorLog, job);
            let cubin = cubin.map_err(|failed| with_log(failed, log()));
            call!(api, __nvJitLinkDestroy(&mut job))?;
            cubin
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_binding_matches_the_header() {
        let include = linkgauge_tests::need_wheel("venv-cuda-12", "nvidia/nvjitlink/include");
        let Some(include) = include else { return };
        super::claims().with_suffix("_12_9").hold_for("#include <nvJitLink.h>", &[include]);
    }
}
