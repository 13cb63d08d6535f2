//! NCCL's log, which alone tells what its connections go over.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;

use anyhow::Result;
use results::Path;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::setup::environment;

const VARIABLES: [&str; 3] = ["NCCL_DEBUG", "NCCL_DEBUG_SUBSYS", "NCCL_DEBUG_FILE"];

pub struct Log {
    file: File,
    text: Vec<u8>,
}

impl Log {
    /// Call it before NCCL's first call. `None` if the user has set up the log. It has only the
    /// lines of starting and connecting, so no timed call writes to it.
    pub fn start() -> Result<Option<Self>> {
        if VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
            return Ok(None);
        }
        let file = File::from(memfd_create("nccl-log", MemfdFlags::CLOEXEC)?);
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        for (name, value) in VARIABLES.into_iter().zip(["INFO", "INIT", &path]) {
            environment::set_default(name, value);
        }
        Ok(Some(Self { file, text: Vec::new() }))
    }

    /// Those of all the connections so far.
    pub fn lanes(&mut self) -> Result<BTreeSet<String>> {
        self.file.read_to_end(&mut self.text)?;
        Ok(String::from_utf8_lossy(&self.text).lines().filter_map(lane).collect())
    }
}

/// From a line like `Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM`.
fn lane(line: &str) -> Option<String> {
    let name = line.split_once(" via ")?.1.trim();
    kind(name).map(|_| name.to_owned())
}

fn kind(lane: &str) -> Option<Path> {
    match lane.split('/').next()? {
        "NET" | "COLLNET" => Some(Path::Network),
        "SHM" => Some(Path::HostGpu),
        "P2P" => Some(Path::GpuPeer),
        _ => None,
    }
}

/// That of the farthest of `lanes`.
pub fn path(lanes: &BTreeSet<String>) -> Path {
    let is_used = |path: &Path| lanes.iter().any(|lane| kind(lane) == Some(*path));
    [Path::Network, Path::HostGpu, Path::GpuPeer].into_iter().find(is_used).unwrap_or(Path::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_has_the_path_of_its_farthest_connection() {
        let lines = [
            "a:1:1 [0] NCCL INFO Loaded via dlopen",
            "a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM",
            "a:1:1 [0] NCCL INFO Channel 00 : 0[0] -> 2[2] via SHM/direct/direct",
            "a:1:1 [0] NCCL INFO Channel 01/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA",
        ];
        let lanes = |count: usize| lines[..count].iter().copied().filter_map(lane).collect();
        let paths = [1, 2, 3, 4].map(|count| path(&lanes(count)));
        assert_eq!(paths, [Path::Unknown, Path::GpuPeer, Path::HostGpu, Path::Network]);
        assert_eq!(lane(lines[3]).unwrap(), "NET/IB/0/GDRDMA");
    }
}
