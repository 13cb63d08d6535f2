//! The limits on this process's memory: the host's, its cgroups' and those of `ulimit`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bench_defs::size;
use procfs::process::Process;
use procfs::{Current, Meminfo};
use rustix::process::{Resource, getrlimit};

use super::host::attribute;

/// Memory that several processes draw on. Linux grants more than is there, and kills a process later.
pub struct Pool {
    /// The inode of a cgroup's folder, or `None` for the host's own memory.
    pub cgroup: Option<u64>,
    pub free: u64,
}

/// The host's available memory, and what is left under each cgroup that limits this process.
pub fn pools() -> Vec<Pool> {
    let available = Meminfo::current().ok().and_then(|info| info.mem_available);
    let mut pools = Vec::from_iter(available.map(|free| Pool { cgroup: None, free }));
    for group in Process::myself().and_then(|me| me.cgroups()).into_iter().flatten() {
        let (root, limit, held) = if group.controllers.iter().any(|name| name == "memory") {
            ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ["total_rss", "total_shmem"])
        } else if group.controllers.is_empty() {
            ("/sys/fs/cgroup", "memory.max", ["anon", "shmem"])
        } else {
            continue;
        };
        let levels = Path::new(&group.pathname).ancestors();
        let folders = levels.map(|level| format!("{root}{}", level.display()));
        pools.extend(folders.filter_map(|folder| cgroup_pool(Path::new(&folder), limit, held)));
    }
    pools
}

/// The bytes that this process may still take.
pub fn available_memory() -> u64 {
    pools().iter().map(|pool| pool.free).min().unwrap_or(u64::MAX)
}

/// `held` names the counts of memory that the kernel cannot take back, as it can the page cache.
fn cgroup_pool(folder: &Path, limit: &str, held: [&str; 2]) -> Option<Pool> {
    let limit: u64 = attribute(folder.join(limit))?.parse().ok()?;
    let counts = attribute(folder.join("memory.stat")).unwrap_or_default();
    let counts = counts.lines().filter_map(|line| line.split_once(' '));
    let counts = counts.filter(|(name, _)| held.contains(name));
    let used: u64 = counts.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum();
    Some(Pool { cgroup: Some(folder.metadata().ok()?.ino()), free: limit.saturating_sub(used) })
}

#[derive(Clone, Copy, strum::Display)]
pub enum Ulimit {
    /// Counts every mapping.
    #[strum(serialize = "ulimit -v")]
    AddressSpace,
    /// Counts the mappings that are private and writable.
    #[strum(serialize = "ulimit -d")]
    Data,
    /// Applies to each file, also to one that is only in memory.
    #[strum(serialize = "ulimit -f")]
    FileSize,
    /// Counts the memory that is registered with an RDMA device.
    #[strum(serialize = "ulimit -l")]
    Locked,
}

impl Ulimit {
    /// `None` if it is unlimited.
    pub fn bytes(self) -> Option<u64> {
        let resource = match self {
            Self::AddressSpace => Resource::As,
            Self::Data => Resource::Data,
            Self::FileSize => Resource::Fsize,
            Self::Locked => Resource::Memlock,
        };
        getrlimit(resource).current
    }

    /// What this process has not used of it.
    pub fn left(self) -> Option<u64> {
        let limit = self.bytes()?;
        let status = Process::myself().and_then(|me| me.status()).ok()?;
        let used_kib = match self {
            Self::AddressSpace => status.vmsize?,
            Self::Data => status.vmdata?,
            Self::FileSize => 0,
            Self::Locked => status.vmpin?,
        };
        Some(limit.saturating_sub(used_kib * size::KIB))
    }
}

/// The size of the file system that holds `folder`, and what is free of it. One that has no limit
/// has a size of 0.
pub fn space(folder: &Path) -> Option<(u64, u64)> {
    let found = rustix::fs::statvfs(folder).ok()?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
    Some((bytes(found.f_blocks), bytes(found.f_bavail)))
}

/// Whether `error` holds a library's words for a lack of memory. Most have no code for it that
/// reaches us: the dynamic loader, for one, gives only text.
pub fn is_out_of_memory(error: &str) -> bool {
    let error = error.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    // A file system that is mounted `noexec` makes the loader say the same.
    let not_mapped = says(&["failed to map segment", "cannot map zero-fill pages"]);
    says(&["out of memory", "cannot allocate memory"]) || (not_mapped && !in_force().is_empty())
}

/// `error`, the limits that may have caused it, and the remedy.
pub fn with_limits(error: &str) -> String {
    match in_force().join(" and ") {
        limits if limits.is_empty() => format!("{error}; free some memory"),
        limits => format!("{error}, under {limits}; raise that limit"),
    }
}

fn in_force() -> Vec<String> {
    let describe =
        |limit: Ulimit| Some(format!("{limit} of {}", size::approximate(limit.bytes()?)));
    [Ulimit::AddressSpace, Ulimit::Data].into_iter().filter_map(describe).collect()
}
