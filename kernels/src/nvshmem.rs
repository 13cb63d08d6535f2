//! An installation of NVSHMEM.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::search::{Search, SearchDir, matching};

/// Newer releases have the first.
const VERSION_HEADERS: [&str; 2] = ["c_api/nvshmem_version.h", "non_abi/nvshmem_version.h"];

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
        Search::nvshmem().first("NVSHMEM 3", &remedy, |dir| Self::in_dir(dir, cuda_major))
    }

    fn in_dir(dir: &SearchDir, cuda_major: u32) -> Result<Self, Option<String>> {
        let host_library = dir.library("libnvshmem_host.so.3").ok_or(None)?;
        let unfit = |why: &str| Some(format!("{} {why}", host_library.display()));
        let device_library = dir
            .library("libnvshmem_device.a")
            .ok_or_else(|| unfit("has no libnvshmem_device.a beside it"))?;
        let (include, header) = VERSION_HEADERS
            .iter()
            .find_map(|header| Some((dir.folder_of(header)?, header)))
            .ok_or_else(|| unfit("has no headers"))?;
        let header = fs::read_to_string(include.join(header))
            .map_err(|error| unfit(&format!("has unreadable headers: {error}")))?;
        let fits = |major| is_built_for(major, &host_library, &header);
        if let Some(built_for) =
            [12, 13].into_iter().find(|&major| fits(major) && !fits(cuda_major))
        {
            return Err(unfit(&format!("is for CUDA {built_for}, and NVRTC is {cuda_major}")));
        }
        let version = ["MAJOR", "MINOR", "PATCH"].map(|part| {
            let name = format!("NVSHMEM_VENDOR_{part}_VERSION");
            header.split_whitespace().skip_while(|&word| word != name).nth(1).unwrap_or("?")
        });
        Ok(Self { version: version.join("."), host_library, device_library, include })
    }
}

/// NVSHMEM has no call that gives its CUDA version, so this goes by labels, of which there may be none:
/// Debian's folder, the wheel's name, or the toolkit's path as older version headers record it.
fn is_built_for(major: u32, host_library: &Path, header: &str) -> bool {
    let toolkit = header.split_whitespace().find(|word| word.starts_with("CUDA_HOME="));
    let in_toolkit = |mark: String| toolkit.is_some_and(|path| path.contains(&mark));
    let wheel = format!("nvidia_nvshmem_cu{major}-*.dist-info");
    let packages = host_library.ancestors().nth(4);
    host_library.to_string_lossy().contains(&format!("/nvshmem/{major}/"))
        || packages.is_some_and(|packages| !matching(packages, &wheel).is_empty())
        || [format!("/r{major}."), format!("/cuda-{major}")].into_iter().any(in_toolkit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_are_found_and_a_build_for_another_cuda_is_passed_over_with_the_reason() {
        let version = "#define NVSHMEM_VENDOR_MAJOR_VERSION 3\n#define NVSHMEM_VENDOR_MINOR_VERSION 4\n\
            #define NVSHMEM_VENDOR_PATCH_VERSION 5\n";
        for (header, toolkit, other) in [
            (VERSION_HEADERS[0], "<build-path>", "nvidia_nvshmem_cu12-3.4.5.dist-info"),
            (VERSION_HEADERS[1], "/toolkit/r12.9/build/cuda", "unrelated"),
        ] {
            let packages = tempfile::tempdir().unwrap();
            let prefix = packages.path().join("nvidia/nvshmem");
            let header = format!("include/{header}");
            let other = format!("../../{other}");
            for file in ["lib/libnvshmem_host.so.3", "lib/libnvshmem_device.a", &header, &other] {
                let path = prefix.join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("{version} CUDA_HOME={toolkit}")).unwrap();
            }
            let dir = SearchDir::under(&prefix);
            assert_eq!(Nvshmem::in_dir(&dir, 12).unwrap().version, "3.4.5");
            let why = Nvshmem::in_dir(&dir, 13).unwrap_err().unwrap();
            assert!(why.ends_with("is for CUDA 12, and NVRTC is 13"), "{why}");
        }
    }
}
