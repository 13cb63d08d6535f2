//! Variables of NCCL, NVSHMEM and libfabric whose names are in none of the library's files.
//!
//! A library cannot read a variable without holding its name, whole or in the parts that it joins.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use results::protocol::Inventory;
use strum::Display;

use crate::job::Launch;
use crate::worker::{self, Detail};

/// linkgauge reads these itself.
const OWN: [&str; 3] = ["NCCL_HOME", "NVSHMEM_HOME", "NVSHMEM_MACHINE_READABLE_OUTPUT"];
/// NCCL loads `libnccl-KIND.so`, or else what `NCCL_KIND_PLUGIN` names.
const NCCL_PLUGINS: [&str; 6] = ["net", "tuner", "profiler", "env", "gin", "rma"];

#[derive(Clone, Copy, Display, PartialEq, Eq, Hash)]
enum Library {
    #[strum(serialize = "NCCL")]
    Nccl,
    #[strum(serialize = "NVSHMEM")]
    Nvshmem,
    #[strum(serialize = "libfabric")]
    Libfabric,
}

const PREFIXES: [(&str, Library); 3] =
    [("NCCL_", Library::Nccl), ("NVSHMEM_", Library::Nvshmem), ("FI_", Library::Libfabric)];

/// A worker, and the variables that may change what it loads.
type Setting = (Option<PathBuf>, BTreeMap<String, String>);

#[derive(Default)]
pub struct Files {
    /// The library itself is the first. There are none if it is not installed.
    found: HashMap<(Library, Setting), Vec<PathBuf>>,
    /// Whether a file has a variable's name.
    searched: HashMap<(PathBuf, String), bool>,
}

impl Files {
    pub fn warnings(&mut self, launch: &Launch) -> Vec<String> {
        let mut warnings = Vec::new();
        for variable in launch.env.keys().filter(|name| !OWN.contains(&name.as_str())) {
            let Some((library, name)) = meant_for(variable) else { continue };
            let files = self.found.entry((library, setting(launch)));
            let files = files.or_insert_with(|| library.files(launch).unwrap_or_default());
            let mut has_it = |file: &PathBuf| {
                // A file that cannot be read may have it.
                let search = || fs::read(file).map_or(true, |bytes| library.reads(name, &bytes));
                *self.searched.entry((file.clone(), variable.clone())).or_insert_with(search)
            };
            if let Some(file) = files.first().filter(|_| !files.iter().any(&mut has_it)) {
                warnings.push(format!(
                    "{library} may not know {variable}: neither {} nor its plug-ins have that name",
                    file.display()
                ));
            }
        }
        warnings
    }
}

/// The library, and the name less its prefix.
fn meant_for(variable: &str) -> Option<(Library, &str)> {
    PREFIXES.iter().find_map(|&(prefix, library)| Some((library, variable.strip_prefix(prefix)?)))
}

fn setting(launch: &Launch) -> Setting {
    let finds_files = |name: &str| {
        ["PATH", "HOME", "PREFIX", "VIRTUAL_ENV", "PLUGIN", "LD_"].iter().any(|w| name.contains(w))
    };
    let variables = launch.env.clone().into_iter().filter(|(name, _)| finds_files(name));
    (launch.worker.clone(), variables.collect())
}

impl Library {
    /// The linker may store a string as the end of a longer one.
    fn reads(self, name: &str, bytes: &[u8]) -> bool {
        let has = |string: &str| contains(bytes, format!("{string}\0").as_bytes());
        match self {
            Self::Nccl => has(&format!("NCCL_{name}")),
            Self::Nvshmem => has(name),
            // It joins `FI`, the provider if there is one, and the parameter, and makes them capitals.
            Self::Libfabric => {
                let has_any_case = |part: &str| has(&part.to_lowercase()) || has(part);
                let mut cuts =
                    name.match_indices('_').map(|(at, _)| (&name[..at], &name[at + 1..]));
                has_any_case(name)
                    || cuts.any(|(provider, rest)| has_any_case(provider) && has_any_case(rest))
            }
        }
    }

    fn files(self, launch: &Launch) -> Option<Vec<PathBuf>> {
        let files = match self {
            Self::Nccl => {
                let library = self.as_the_worker_finds_it(launch)?;
                let beside = named_in(library.parent()?, "nccl");
                let plugins = nccl_plugins(launch);
                let is_plugin = |file: &PathBuf| {
                    is_named(file, "nccl") || plugins.iter().any(|name| file.ends_with(name))
                };
                let loaded = loaded_with(launch, &plugins).into_iter().filter(is_plugin);
                [vec![library], beside, loaded.collect()].concat()
            }
            Self::Nvshmem => {
                let library = self.as_the_worker_finds_it(launch)?;
                let beside = named_in(library.parent()?, "nvshmem_");
                [vec![library], beside].concat()
            }
            Self::Libfabric => libfabric(launch)?,
        };
        Some(files.into_iter().unique().collect())
    }

    fn as_the_worker_finds_it(self, launch: &Launch) -> Option<PathBuf> {
        let Inventory { libraries, .. } =
            worker::describe(worker_command(launch)?, Detail::All, launch.timeout).ok()?;
        let (_, found) = libraries.into_iter().find(|(name, _)| *name == self.to_string())?;
        Some(found.ok()?.path.into())
    }
}

fn nccl_plugins(launch: &Launch) -> Vec<String> {
    let mut names = Vec::new();
    for kind in NCCL_PLUGINS {
        names.push(format!("libnccl-{kind}.so"));
        let chosen = launch.variable(&format!("NCCL_{}_PLUGIN", kind.to_uppercase()));
        for name in chosen.iter().flat_map(|list| list.split(',')) {
            names.extend([name.into(), format!("libnccl-{kind}-{name}.so")]);
        }
    }
    names
}

/// MPI and NCCL's plug-in may each bring a libfabric of their own, and MPI may have one built in.
fn libfabric(launch: &Launch) -> Option<Vec<PathBuf>> {
    let of_users = loaded_with(launch, &nccl_plugins(launch));
    let usual = loaded_with(launch, &["libfabric.so.1".into()]);
    let all = of_users.into_iter().chain(usual);
    let libraries = Vec::from_iter(all.filter(|file| is_named(file, "libfabric")));
    let folders = libraries.iter().map(|file| file.with_file_name("libfabric"));
    let chosen = launch.variable("FI_PROVIDER_PATH").unwrap_or_default();
    let folders =
        folders.chain(chosen.trim_start_matches(['+', '@']).split(':').map(PathBuf::from));
    let providers = Vec::from_iter(folders.flat_map(|folder| named_in(&folder, "fi.so")));
    let mpi = launch.inventory.as_ref()?.mpi.library.path.clone();
    (!libraries.is_empty()).then(|| [libraries, providers, vec![mpi.into()]].concat())
}

fn worker_command(launch: &Launch) -> Option<Command> {
    let mut command = Command::new(worker::find(launch.worker.as_deref()).ok()?);
    command.envs(&launch.env).stderr(Stdio::null());
    Some(command)
}

/// The files that the dynamic linker finds for the worker and for `names`. As with `ldd`, none runs.
fn loaded_with(launch: &Launch, names: &[String]) -> Vec<PathBuf> {
    let Some(mut command) = worker_command(launch) else { return Vec::new() };
    command.env("LD_TRACE_LOADED_OBJECTS", "1").env("LD_PRELOAD", names.join(":"));
    let listing = command.output().map(|output| output.stdout).unwrap_or_default();
    let file = |line: &str| {
        let (found, _address) = line.rsplit_once(" (")?;
        Some(PathBuf::from(found.rsplit("=>").next()?.trim()))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(file).collect()
}

fn is_named(file: &Path, part: &str) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().contains(part))
}

/// The shared libraries in `folder` that have `part` in their names.
fn named_in(folder: &Path, part: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let libraries = files.filter(|file| is_named(file, part) && is_named(file, ".so"));
    libraries.filter_map(|file| file.canonicalize().ok()).collect()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    // SAFETY: each pointer comes with the length of its slice.
    let found = unsafe {
        libc::memmem(bytes.as_ptr().cast(), bytes.len(), part.as_ptr().cast(), part.len())
    };
    !found.is_null()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_as_its_library_would_store_it() {
        let bytes = b"NCCL_NET_GDR_LEVEL\0MAX_SYMMETRIC_SIZE\0ofi_rxm\0sar_limit\0provider\0";
        let is_read = |variable| {
            let (library, name) = meant_for(variable).unwrap();
            library.reads(name, bytes)
        };
        let real = "NCCL_NET_GDR_LEVEL NVSHMEM_SYMMETRIC_SIZE FI_OFI_RXM_SAR_LIMIT FI_PROVIDER";
        real.split(' ').for_each(|variable| assert!(is_read(variable), "{variable}"));
        let misspelt =
            "NCCL_GDR_LEVEL NCCL_NET_GDR NVSHMEM_SYMMETRIC FI_RXD_SAR_LIMIT FI_PROVIDERS";
        misspelt.split(' ').for_each(|variable| assert!(!is_read(variable), "{variable}"));
    }
}
