//! Builds from CUDA 12's real wheels, for an older driver and for their own.
//!
//! There is one test, since it sets the process's environment and working directory.

use std::ffi::CStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use linkgauge_kernels::cache::Cache;
use linkgauge_kernels::{Program, Target, Toolchain, catalogue};

const OLD_DRIVER: Target = Target { arch: 90, driver: (12, 2) };
const NEW_DRIVER: Target = Target { arch: 90, driver: (12, 9) };
const FROM_THE_DRIVER: &[u8] = b"linked by the driver";

fn build(target: Target, program: &Program) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let link = |_: &CStr, _: &Path| Ok(FROM_THE_DRIVER.to_vec());
    let toolchain = Toolchain::with_nvshmem(target).map_err(|error| error.to_string())?;
    toolchain.build(program, &Cache::at(folder.path()), link).map_err(|error| error.to_string())
}

/// The wheels' `nvidia` folder, once nothing in the environment comes before it.
fn only_the_wheels() -> Result<PathBuf, &'static str> {
    let venv = PathBuf::from(env::var_os("CUDA_12_VENV").ok_or("CUDA_12_VENV is not set")?);
    // SAFETY: no other thread uses the environment.
    unsafe {
        env::set_var("PATH", venv.join("bin"));
        for name in ["CUDA_HOME", "NVSHMEM_HOME", "LD_LIBRARY_PATH", "CONDA_PREFIX"] {
            env::remove_var(name);
        }
    }
    let nvrtc = Toolchain::find(NEW_DRIVER).unwrap().nvrtc.path;
    let wheels = nvrtc.ancestors().nth(3).filter(|folder| folder.starts_with(&venv));
    wheels.map(Path::to_owned).ok_or("this host's own CUDA 12 hides the wheels")
}

#[test]
fn nvshmem_is_linked_whether_or_not_the_driver_is_as_new_as_nvrtc() {
    let Some(wheels) = only_the_wheels().map_or_else(linkgauge_tests::skip, Some) else { return };
    // A header in the working directory is none of NVSHMEM's.
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("device")).unwrap();
    for header in ["device/nvshmem_defines.h", "device/nvshmemx_defines.h"] {
        fs::write(folder.path().join(header), "#error planted").unwrap();
    }
    env::set_current_dir(&folder).unwrap();

    let transfers = catalogue::transfers(true);
    assert_eq!(build(NEW_DRIVER, &transfers).unwrap(), FROM_THE_DRIVER);
    for program in catalogue::all().iter().filter(|program| program.nvshmem) {
        assert!(build(OLD_DRIVER, program).unwrap().starts_with(b"\x7fELF"), "{}", program.name);
    }
    let source = "__device__ void nowhere(); extern \"C\" __global__ void call() { nowhere(); }";
    let error = build(OLD_DRIVER, &Program { source, ..transfers.clone() }).unwrap_err();
    assert!(error.contains("could not link") && error.contains("nowhere"), "{error}");

    // The same CUDA, less its nvJitLink.
    let home = folder.path().join("cuda");
    fs::create_dir_all(home.join("include")).unwrap();
    fs::create_dir(home.join("lib64")).unwrap();
    for (wheel, to) in [
        ("cuda_nvrtc/lib", "lib"),
        ("cuda_runtime/include/cuda_runtime.h", "include/cuda_runtime.h"),
        ("cuda_nvcc/include/crt", "include/crt"),
        ("cuda_cccl/include", "include/cccl"),
    ] {
        symlink(wheels.join(wheel), home.join(to)).unwrap();
    }
    // SAFETY: no other thread uses the environment.
    unsafe { env::set_var("CUDA_HOME", &home) };
    assert!(Toolchain::with_nvshmem(NEW_DRIVER).is_ok());
    let error = build(OLD_DRIVER, &transfers).unwrap_err();
    assert!(error.contains("the driver for 12.2, so NVSHMEM needs nvJitLink 12.9"), "{error}");

    // To the loader, an older nvJitLink is a library without this version's functions.
    symlink(home.join("lib/libnvrtc.so.12"), home.join("lib64/libnvJitLink.so.12")).unwrap();
    let error = build(OLD_DRIVER, &transfers).unwrap_err();
    assert!(error.contains("libnvJitLink.so.12 is older"), "{error}");
}
