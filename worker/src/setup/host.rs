//! What Linux says about this host's CPUs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use procfs::process::Process;

/// The trimmed text of a file in /proc or /sys.
pub fn attribute(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

/// The number that such a file begins with. The kernel writes -1 or a word for what it does not
/// know, which is no unsigned number.
pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    attribute(path)?.split(' ').next()?.parse().ok()
}

/// The entries of a folder by name, sorted. A folder that is not there has none.
pub fn entries(folder: impl AsRef<Path>) -> Vec<(String, PathBuf)> {
    let named =
        |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(named).collect();
    entries.sort();
    entries
}

pub fn name() -> String {
    attribute("/proc/sys/kernel/hostname").unwrap_or_default()
}

fn allowed_ranges() -> Vec<(u32, u32)> {
    Process::myself()
        .and_then(|me| me.status())
        .ok()
        .and_then(|status| status.cpus_allowed_list)
        .unwrap_or_default()
}

pub fn allowed_cpus() -> Vec<u32> {
    allowed_ranges().into_iter().flat_map(|(first, last)| first..=last).collect()
}

/// The allowed CPUs as `taskset` writes them.
pub fn cpu_list() -> String {
    let range =
        |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    allowed_ranges().into_iter().map(range).collect::<Vec<_>>().join(",")
}

/// The physical cores of `cpus`, each named by its first hardware thread.
pub fn cores(cpus: &[u32]) -> Vec<u32> {
    let first_sibling = |&cpu: &u32| {
        let siblings =
            attribute(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"));
        siblings.and_then(|list| list.split([',', '-']).next()?.parse().ok()).unwrap_or(cpu)
    };
    cpus.iter().map(first_sibling).collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn numa_nodes(cpus: &[u32]) -> Vec<u32> {
    let holds_one = |node: &Path| cpus.iter().any(|cpu| node.join(format!("cpu{cpu}")).exists());
    let nodes = entries("/sys/devices/system/node").into_iter().filter(|(_, path)| holds_one(path));
    nodes.filter_map(|(name, _)| name.strip_prefix("node")?.parse().ok()).collect()
}

pub fn kernel() -> Option<String> {
    attribute("/proc/sys/kernel/osrelease")
}
