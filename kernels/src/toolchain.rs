//! From a program of the catalogue to machine code for one kind of GPU.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::catalogue::{HEADERS, Program};
use crate::error::Error;
use crate::nvjitlink::NvJitLink;
use crate::nvrtc::{Nvrtc, Target};
use crate::nvshmem::Nvshmem;
use crate::search::{Search, SearchDir};

pub struct Toolchain {
    pub nvrtc: Nvrtc,
    /// Only [`Toolchain::with_nvshmem`] looks for it.
    pub nvshmem: Option<Nvshmem>,
    /// Links with NVSHMEM where the driver cannot.
    linker: Option<NvJitLink>,
    includes: Vec<PathBuf>,
    target: Target,
}

impl Toolchain {
    /// NVRTC alone, which is enough for every program that does not call NVSHMEM.
    pub fn find(target: Target) -> Result<Self, Error> {
        let remedy = format!("run `pip install {}`", wheels(target, &["cuda-nvrtc"]));
        Search::cuda().first("NVRTC 12 or 13", &remedy, |dir| {
            let nvrtc = Nvrtc::in_dir(dir, target)?;
            Ok(Self { nvrtc, nvshmem: None, linker: None, includes: Vec::new(), target })
        })
    }

    /// NVRTC, its headers, an NVSHMEM of the same CUDA major version, and something to link the two.
    pub fn with_nvshmem(target: Target) -> Result<Self, Error> {
        Self::linking(target, target.driver)
    }

    /// As [`Self::with_nvshmem`] on a host that has no driver to link with.
    pub fn with_nvjitlink(target: Target) -> Result<Self, Error> {
        Self::linking(target, (0, 0))
    }

    /// The driver links what is no newer than `newest`.
    fn linking(target: Target, newest: (u32, u32)) -> Result<Self, Error> {
        let crt = if target.driver.0 >= 13 { "cuda-crt" } else { "cuda-nvcc" };
        let packages =
            wheels(target, &["cuda-nvrtc", "cuda-runtime", "cuda-cccl", crt, "nvjitlink"]);
        let remedy =
            format!("run `pip install {packages} nvidia-nvshmem-cu{}`", target.driver.0.min(13));
        // When NVSHMEM is all that is lacking, that is the thing to tell the user.
        let mut lacking = None;
        let found = Search::cuda().first("NVRTC 12 or 13", &remedy, |dir| {
            let nvrtc = Nvrtc::in_dir(dir, target)?;
            let nvshmem = Nvshmem::find(nvrtc.version.0).map_err(|error| {
                lacking.get_or_insert(error);
                None
            })?;
            let mut includes = cuda_headers(dir).map_err(|header| {
                Some(format!("NVSHMEM needs {header}, which {} lacks", nvrtc.path.display()))
            })?;
            includes.insert(0, nvshmem.include.clone());
            let linker = NvJitLink::if_needed(dir, &nvrtc, newest)?;
            Ok(Self { nvrtc, nvshmem: Some(nvshmem), linker, includes, target })
        });
        found.map_err(|error| lacking.unwrap_or(error))
    }

    /// The nvJitLink that stands in for the driver's linker, if one does.
    pub fn linker(&self) -> Option<&Path> {
        self.linker.as_ref().map(|linker| linker.path.as_path())
    }

    /// The cubin of `program`, from `cache` if it is there. `link` is the driver's linker: given
    /// PTX and the path of `libnvshmem_device.a`, it returns the cubin or the log.
    pub fn build(
        &self,
        program: &Program,
        cache: &Cache,
        link: impl FnOnce(&CStr, &Path) -> Result<Vec<u8>, String>,
    ) -> Result<Vec<u8>, Error> {
        let name = || program.name.to_owned();
        let arch = if program.nvshmem { nvshmem_arch(self.target.arch) } else { self.target.arch };
        let mut options = vec![format!("-arch=sm_{arch}"), "-std=c++17".into()];
        options.extend(program.defines.iter().map(|define| format!("-D{define}")));
        let archive = match &self.nvshmem {
            _ if !program.nvshmem => None,
            Some(nvshmem) => Some(nvshmem.device_library.as_path()),
            None => return Err(Error::Missing(format!("{} needs NVSHMEM", program.name))),
        };
        if archive.is_some() {
            options.extend(["-rdc=true".into(), "-default-device".into()]);
            options.extend(self.includes.iter().map(|folder| format!("-I{}", folder.display())));
        }
        // The libraries stand for the headers that were installed with them.
        let linker = archive.and(self.linker.as_ref());
        let files = (stamp(&self.nvrtc.path), archive.map(stamp), linker.map(|l| stamp(&l.path)));
        let inputs =
            format!("{:?}", (program.source, HEADERS, &options, self.target.driver, files));
        cache.get_or_make(&inputs, || {
            let not_compiled = |log| Error::Compile { program: name(), log };
            let code = self.nvrtc.compile(program, &options).map_err(not_compiled)?;
            let Some(archive) = archive else { return Ok(code) };
            let code = with_the_archives_names(&code);
            let ptx = CStr::from_bytes_until_nul(code.as_bytes()).unwrap_or_default();
            let cubin = match linker {
                Some(linker) => linker.link(ptx, archive, arch),
                None => link(ptx, archive),
            };
            cubin.map_err(|log| Error::Link { program: name(), log })
        })
    }
}

/// NVRTC's `uint64_t` is `unsigned long long`, and that of NVSHMEM's archive `unsigned long`. So the
/// functions that take a signal and its operation have another letter in their mangled names there.
fn with_the_archives_names(ptx: &[u8]) -> String {
    String::from_utf8_lossy(ptx).replace("_y14nvshmemi_amo_t", "_m14nvshmemi_amo_t")
}

/// From Blackwell on, NVSHMEM's archive has code only for the first card of each family, and the
/// linker takes it for no other. That card's machine code runs on the whole family.
fn nvshmem_arch(arch: u32) -> u32 {
    if arch >= 100 { arch / 10 * 10 } else { arch }
}

/// The folders of the CUDA and CCCL headers, or the header that is missing.
fn cuda_headers(dir: &SearchDir) -> Result<Vec<PathBuf>, &'static str> {
    let headers = ["cuda_runtime.h", "crt/host_defines.h", "cuda/std/cstdint"];
    let folders = headers.into_iter().map(|header| dir.folder_of(header).ok_or(header));
    let mut folders = folders.collect::<Result<Vec<_>, _>>()?;
    folders.dedup();
    Ok(folders)
}

/// The names of the wheels that suit the driver.
fn wheels(target: Target, parts: &[&str]) -> String {
    let suffix = if target.driver.0 >= 13 { "" } else { "-cu12" };
    parts.iter().map(|part| format!("nvidia-{part}{suffix}")).collect::<Vec<_>>().join(" ")
}

/// Changes when the file is replaced.
fn stamp(path: &Path) -> String {
    let facts = fs::metadata(path).map(|file| (file.len(), file.modified().ok()));
    format!("{:?} {:?}", fs::canonicalize(path).ok(), facts.ok())
}
