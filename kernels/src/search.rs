//! The places where CUDA, NVSHMEM and NCCL get installed, in the order in which they are tried.

use std::collections::HashSet;
use std::env::{self, consts::ARCH};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::error::Error;

/// One installation's folders. Any of them may be absent.
#[derive(Clone, Debug)]
pub(crate) struct SearchDir {
    pub libraries: Vec<PathBuf>,
    pub includes: Vec<PathBuf>,
}

impl SearchDir {
    /// Covers the layouts of NVIDIA's installers and archives, of Debian and of conda.
    pub fn under(prefix: impl AsRef<Path>) -> Self {
        let prefix = prefix.as_ref();
        let multiarch = format!("lib/{ARCH}-linux-gnu");
        let targets = matching(prefix, "targets/*-linux");
        let roots = || std::iter::once(prefix).chain(targets.iter().map(PathBuf::as_path));
        let libraries = roots().flat_map(|root| ["lib64", "lib", &multiarch].map(|f| root.join(f)));
        let includes = roots().flat_map(|root| ["include", "include/cccl"].map(|f| root.join(f)));
        Self { libraries: libraries.collect(), includes: includes.collect() }
    }

    pub fn library(&self, file: &str) -> Option<PathBuf> {
        self.libraries.iter().map(|folder| folder.join(file)).find(|path| path.is_file())
    }

    /// The include folder that holds `header`.
    pub fn folder_of(&self, header: &str) -> Option<PathBuf> {
        self.includes.iter().find(|folder| folder.join(header).is_file()).cloned()
    }
}

/// The paths under `folder` that match the glob `pattern`, the last in alphabetical order first.
pub(crate) fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut paths: Vec<_> = glob::glob(&pattern).into_iter().flatten().flatten().collect();
    paths.reverse();
    paths
}

/// The paths that match the glob `pattern`, such as `nvidia/*/lib`, in the package folders of each
/// `python3` on `PATH`. The first is not enough: Open MPI puts its own folder, often /usr/bin, in
/// front of an active environment's. They are started once, on the first call.
fn in_wheels(pattern: &str) -> Vec<PathBuf> {
    static FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();
    let folders = FOLDERS.get_or_init(|| {
        let mut seen = HashSet::new();
        let bins = folders_in("PATH").into_iter().filter_map(|bin| bin.canonicalize().ok());
        let pythons = bins.filter(|bin| seen.insert(bin.clone())).map(|bin| bin.join("python3"));
        pythons.flat_map(|python| package_folders(&python)).collect()
    });
    folders.iter().flat_map(|folder| matching(folder, pattern)).collect()
}

fn package_folders(python: &Path) -> Vec<PathBuf> {
    let script = "import sys; print(*sys.path, sep='\\n')";
    let output = Command::new(python).args(["-c", script]).stdin(Stdio::null()).output();
    let text = output.map(|output| output.stdout).unwrap_or_default();
    // The working directory is on that list, and is no place to load libraries from.
    String::from_utf8_lossy(&text).lines().map(PathBuf::from).filter(|p| p.is_absolute()).collect()
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| folder.is_absolute()).collect()
}

/// What `module load` or an active conda environment has put in front.
fn activated() -> impl Iterator<Item = SearchDir> {
    let loaded = folders_in("LD_LIBRARY_PATH").into_iter().map(|folder| {
        let includes = SearchDir::under(folder.parent().unwrap_or(&folder)).includes;
        SearchDir { libraries: vec![folder], includes }
    });
    loaded.chain(folder_in("CONDA_PREFIX").map(SearchDir::under))
}

/// Puts off `dirs` until the search gets that far, since asking Python takes time.
fn lazily(dirs: fn() -> Vec<SearchDir>) -> impl Iterator<Item = SearchDir> {
    std::iter::once_with(dirs).flatten()
}

/// Where to look for one product.
pub(crate) struct Search {
    variable: &'static str,
    home: Option<PathBuf>,
    system: fn() -> Vec<SearchDir>,
    wheels: fn() -> Vec<SearchDir>,
}

impl Search {
    pub fn cuda() -> Self {
        let system = || {
            let on_path = folders_in("PATH").into_iter().filter(|bin| bin.join("nvcc").is_file());
            let mut prefixes: Vec<_> =
                on_path.filter_map(|bin| Some(bin.parent()?.into())).collect();
            prefixes.push("/usr/local/cuda".into());
            prefixes.extend(matching(Path::new("/usr/local"), "cuda-*"));
            prefixes.extend(["/opt/cuda".into(), "/usr".into()]);
            prefixes.iter().map(SearchDir::under).collect()
        };
        let wheels = || {
            // CUDA 13's wheels share one folder; CUDA 12's have one each.
            let mut dirs: Vec<_> = in_wheels("nvidia/cu13").iter().map(SearchDir::under).collect();
            let libraries =
                ["nvidia/cuda_nvrtc/lib", "nvidia/nvjitlink/lib"].map(in_wheels).concat();
            dirs.push(SearchDir { libraries, includes: in_wheels("nvidia/cuda_*/include") });
            dirs
        };
        Self { variable: "CUDA_HOME", home: folder_in("CUDA_HOME"), system, wheels }
    }

    pub fn nvshmem() -> Self {
        let system = || {
            let debian = [13, 12].map(|cuda| SearchDir {
                libraries: vec![format!("/usr/lib/{ARCH}-linux-gnu/nvshmem/{cuda}").into()],
                includes: vec![format!("/usr/include/nvshmem_{cuda}").into()],
            });
            let prefixes = ["/usr/local/nvshmem", "/opt/nvshmem", "/usr/local", "/usr"];
            debian.into_iter().chain(prefixes.map(SearchDir::under)).collect()
        };
        let wheels = || in_wheels("nvidia/nvshmem").iter().map(SearchDir::under).collect();
        Self { variable: "NVSHMEM_HOME", home: folder_in("NVSHMEM_HOME"), system, wheels }
    }

    fn nccl() -> Self {
        let system = || {
            ["/usr/local/nccl", "/usr/local/cuda", "/usr/local", "/usr"]
                .map(SearchDir::under)
                .into()
        };
        let wheels = || in_wheels("nvidia/nccl").iter().map(SearchDir::under).collect();
        Self { variable: "NCCL_HOME", home: folder_in("NCCL_HOME"), system, wheels }
    }

    /// The first installation that `take` accepts. It answers `Err(None)` where the product is
    /// absent, and `Err(Some(why))` where it is there but will not do.
    pub fn first<T>(
        &self,
        product: &str,
        remedy: &str,
        mut take: impl FnMut(&SearchDir) -> Result<T, Option<String>>,
    ) -> Result<T, Error> {
        if let Some(home) = &self.home {
            return take(&SearchDir::under(home)).map_err(|problem| Error::WrongHome {
                variable: self.variable,
                value: home.display().to_string(),
                problem: problem.unwrap_or(format!("there is no {product} in it")),
            });
        }
        let mut first_problem = None;
        for dir in activated().chain(lazily(self.system)).chain(lazily(self.wheels)) {
            match take(&dir) {
                Ok(found) => return Ok(found),
                Err(problem) => first_problem = first_problem.or(problem),
            }
        }
        let problem = first_problem.unwrap_or(format!("{product} was not found"));
        Err(Error::Missing(format!("{problem}; set {}, or {remedy}", self.variable)))
    }
}

/// The file of NCCL's library.
pub fn nccl() -> Result<PathBuf, Error> {
    let remedy = "run `pip install nvidia-nccl-cu13` (`-cu12` for CUDA 12)";
    Search::nccl().first("NCCL", remedy, |dir| dir.library("libnccl.so.2").ok_or(None))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_wrong_home_is_an_error_and_nothing_else_is_tried() {
        let home = Some("/nowhere".into());
        let search = Search { home, system: || panic!("searched on"), ..Search::cuda() };
        let error = search.first("NVRTC", "", |dir| dir.library("libnvrtc.so.13").ok_or(None));
        assert_eq!(
            error.unwrap_err().to_string(),
            "CUDA_HOME is /nowhere, but there is no NVRTC in it; correct it or unset it"
        );
    }

    #[test]
    fn conda_keeps_its_headers_under_targets() {
        let prefix = tempfile::Builder::new().prefix("env[1]").tempdir().unwrap();
        let include = prefix.path().join("targets/x86_64-linux/include");
        fs::create_dir_all(&include).unwrap();
        fs::write(include.join("cuda_runtime.h"), "").unwrap();
        assert_eq!(SearchDir::under(prefix.path()).folder_of("cuda_runtime.h"), Some(include));
    }
}
