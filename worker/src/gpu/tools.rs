//! The compiler and linker for each kind of GPU, found once, and the list of what has been loaded.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use cudarc::driver::sys::{CUjit_option, CUjitInputType};
use kernels::cache::Cache;
use kernels::{Error, Nvshmem, Program, Target, Toolchain};
use results::Library;

use super::call::{self, cu};
use super::device::{Device, driver_version};

/// Each toolchain found so far, with its architecture.
static FOUND: Mutex<Vec<(u32, Arc<Toolchain>)>> = Mutex::new(Vec::new());

pub fn target(device: &Device) -> Result<Target, Error> {
    let driver = driver_version().map_err(|error| Error::Missing(error.to_string()))?;
    Ok(Target { arch: device.arch, driver })
}

/// What compiles for `device`. [`Error::Missing`] is a reason to waive; any other is the user's to mend.
pub fn toolchain(device: &Device, with_nvshmem: bool) -> Result<Arc<Toolchain>, Error> {
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    let fits = |tools: &Toolchain| tools.nvshmem.is_some() || !with_nvshmem;
    if let Some((_, tools)) = found.iter().find(|(arch, t)| *arch == device.arch && fits(t)) {
        return Ok(tools.clone());
    }
    let find = if with_nvshmem { Toolchain::with_nvshmem } else { Toolchain::find };
    let tools = Arc::new(find(target(device)?)?);
    found.push((device.arch, tools.clone()));
    Ok(tools)
}

/// The NVSHMEM that programs for `device` are linked with, whose host library is the one to load.
pub fn nvshmem(device: &Device) -> Result<Nvshmem, Error> {
    Ok(toolchain(device, true)?.nvshmem.clone().expect("it was asked for"))
}

/// The cubin of `program`. The context of `device` must be current.
pub(super) fn build(device: &Device, program: &Program) -> Result<Vec<u8>> {
    Ok(toolchain(device, program.nvshmem)?.build(program, &Cache::of_user(), link)?)
}

fn link(ptx: &CStr, archive: &Path) -> Result<Vec<u8>, String> {
    use CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    use CUjitInputType::{CU_JIT_INPUT_LIBRARY as LIBRARY, CU_JIT_INPUT_PTX as PTX};
    let archive = CString::new(archive.as_os_str().as_bytes()).map_err(|e| e.to_string())?;
    let mut log = vec![0u8; 8192];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
    let mut state = null_mut();
    let (mut cubin, mut size) = (null_mut(), 0);
    let code = ptx.as_ptr().cast_mut().cast();
    let length = ptx.count_bytes() + 1;
    let name = c"linkgauge.ptx".as_ptr();
    // SAFETY: the options and the log outlive the linker, which only reads the PTX, and whose
    // output is copied before it is destroyed.
    let linked = unsafe {
        cu!(cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))
            .map_err(|error| error.to_string())?;
        let linked = (|| {
            cu!(cuLinkAddData_v2(state, PTX, code, length, name, 0, null_mut(), null_mut()))?;
            cu!(cuLinkAddFile_v2(state, LIBRARY, archive.as_ptr(), 0, null_mut(), null_mut()))?;
            cu!(cuLinkComplete(state, &mut cubin, &mut size))
        })();
        let linked = linked.map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
        let _ = cu!(cuLinkDestroy(state));
        linked
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    linked.map_err(|error| format!("{error}\n{log}"))
}

fn describe(name: &str, (major, minor): (u32, u32), path: &Path) -> Library {
    let path = path.canonicalize().unwrap_or(path.into()).display().to_string();
    Library { name: name.into(), version: format!("{major}.{minor}"), path }
}

pub fn compiler(tools: &Toolchain) -> Library {
    describe("NVRTC", tools.nvrtc.version, &tools.nvrtc.path)
}

/// It is known only to be as new as its NVRTC.
fn linker(tools: &Toolchain) -> Option<Library> {
    let mut library = describe("nvJitLink", tools.nvrtc.version, tools.linker()?);
    library.version += " or later";
    Some(library)
}

/// The driver, if there is one, and each NVRTC and nvJitLink that has been loaded.
pub fn libraries() -> Vec<Library> {
    let driver = driver_version().ok().zip(call::driver().ok());
    let driver = driver.map(|(version, api)| describe("CUDA driver", version, &api.file()));
    let found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    let compilers = found.iter().map(|(_, t)| compiler(t));
    let linkers = found.iter().filter_map(|(_, t)| linker(t));
    let mut libraries: Vec<_> = driver.into_iter().chain(compilers).chain(linkers).collect();
    libraries.dedup();
    libraries
}
