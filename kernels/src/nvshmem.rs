//! An installation of NVSHMEM.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::search::{Place, Search};

const VERSION_HEADER: &str = "non_abi/nvshmem_version.h";

#[derive(Clone, Debug)]
pub struct Nvshmem {
    /// Such as `3.4.5`.
    pub version: String,
    pub host_library: PathBuf,
    pub device_library: PathBuf,
    pub include: PathBuf,
}

impl Nvshmem {
    /// The first one that was not built for a CUDA other than `cuda_major`.
    pub fn find(cuda_major: u32) -> Result<Self, Error> {
        let remedy = format!("run `pip install nvidia-nvshmem-cu{cuda_major}`");
        Search::nvshmem().first("NVSHMEM 3", &remedy, |place| Self::in_place(place, cuda_major))
    }

    fn in_place(place: &Place, cuda_major: u32) -> Result<Self, Option<String>> {
        let host_library = place.library("libnvshmem_host.so.3").ok_or(None)?;
        let unfit = |why: &str| Some(format!("{} {why}", host_library.display()));
        let device_library = place
            .library("libnvshmem_device.a")
            .ok_or_else(|| unfit("has no libnvshmem_device.a beside it"))?;
        let include = place.folder_of(VERSION_HEADER).ok_or_else(|| unfit("has no headers"))?;
        let header = fs::read_to_string(include.join(VERSION_HEADER))
            .map_err(|error| unfit(&format!("has unreadable headers: {error}")))?;
        if let Some(built_for) = built_for(&host_library, &header).filter(|&m| m != cuda_major) {
            return Err(unfit(&format!("is for CUDA {built_for}, and NVRTC is {cuda_major}")));
        }
        let version = ["MAJOR", "MINOR", "PATCH"].map(|part| {
            let name = format!("NVSHMEM_VENDOR_{part}_VERSION");
            header.split_whitespace().skip_while(|&word| word != name).nth(1).unwrap_or("?")
        });
        Ok(Self { version: version.join("."), host_library, device_library, include })
    }
}

/// NVSHMEM has no call that gives its CUDA version. Packages have it in the name of a folder, and
/// the version header records the toolkit's path, such as `/usr/local/cuda-12.4` or `.../r13.0/...`.
fn built_for(host_library: &Path, header: &str) -> Option<u32> {
    let toolkit = header.split_whitespace().find(|word| word.starts_with("CUDA_HOME="));
    let library = host_library.to_string_lossy();
    [12, 13].into_iter().find(|major| {
        let in_toolkit = |mark: String| toolkit.is_some_and(|path| path.contains(&mark));
        library.contains(&format!("/nvshmem/{major}/"))
            || [format!("/r{major}."), format!("/cuda-{major}")].into_iter().any(in_toolkit)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_for_another_cuda_is_passed_over_with_the_reason() {
        let prefix = tempfile::tempdir().unwrap();
        let header = "#define NVSHMEM_VENDOR_MAJOR_VERSION 3\n#define NVSHMEM_VENDOR_MINOR_VERSION 4\n\
            #define NVSHMEM_VENDOR_PATCH_VERSION 5\n\"A=OFF CUDA_HOME=/toolkit/r12.9/build/cuda\"";
        for (file, text) in [
            ("lib/libnvshmem_host.so.3", ""),
            ("lib/libnvshmem_device.a", ""),
            ("include/non_abi/nvshmem_version.h", header),
        ] {
            let path = prefix.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let place = Place::under(prefix.path());
        assert_eq!(Nvshmem::in_place(&place, 12).unwrap().version, "3.4.5");
        let why = Nvshmem::in_place(&place, 13).unwrap_err().unwrap();
        assert!(why.ends_with("is for CUDA 12, and NVRTC is 13"), "{why}");
    }
}
