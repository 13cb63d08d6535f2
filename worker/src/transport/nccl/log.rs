//! NCCL's log, which alone tells what its connections go over.

use std::collections::BTreeSet;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use results::Path;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::setup::environment;

/// The levels of `NCCL_DEBUG` that ask for less than linkgauge needs.
const QUIET_LEVELS: [&str; 3] = ["", "VERSION", "WARN"];
const PASSING_ON: Duration = Duration::from_millis(250);

/// NCCL reads its variables once, however often the transport is opened.
static FILE: OnceLock<OwnedFd> = OnceLock::new();

/// A reader of the log, from where it last stopped.
pub struct Log(BufReader<File>);

/// From a line like `Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection {
    /// The ranks that it goes from and to, unless it goes to a switch.
    pub ends: Option<[u32; 2]>,
    pub lane: String,
}

impl Log {
    /// Call it before NCCL's first call. `None` if the user has asked for a fuller log, or for a
    /// file. It has only the lines of starting and connecting, so no timed call writes to it.
    pub fn start() -> Result<Option<Self>> {
        if let Some(file) = FILE.get() {
            let mut log = Self::of(file)?;
            log.lines().for_each(drop);
            return Ok(Some(log));
        }
        let level = env::var("NCCL_DEBUG").unwrap_or_default().to_uppercase();
        if !QUIET_LEVELS.contains(&level.as_str()) || env::var_os("NCCL_DEBUG_FILE").is_some() {
            return Ok(None);
        }
        let file = memfd_create("nccl-log", MemfdFlags::CLOEXEC)?;
        let file = FILE.get_or_init(|| file);
        environment::set("NCCL_DEBUG", "INFO");
        environment::set("NCCL_DEBUG_SUBSYS", "INIT");
        environment::set("NCCL_DEBUG_FILE", &path_of(file));
        if !level.is_empty() {
            let log = Self::of(file)?;
            std::thread::spawn(move || log.pass_on(level == "WARN"));
        }
        Self::of(file).map(Some)
    }

    fn of(file: &OwnedFd) -> Result<Self> {
        Ok(Self(BufReader::new(File::open(path_of(file))?)))
    }

    fn lines(&mut self) -> impl Iterator<Item = String> {
        let lines = (&mut self.0).split(b'\n').map_while(Result::ok);
        lines.map(|line| String::from_utf8_lossy(&line).into_owned())
    }

    /// Prints what NCCL would have at the user's level.
    fn pass_on(mut self, with_warnings: bool) {
        let is_wanted = |line: &String| {
            line.contains("NCCL version ") || (with_warnings && line.contains(" NCCL WARN "))
        };
        loop {
            self.lines().filter(is_wanted).for_each(|line| eprintln!("{line}"));
            std::thread::sleep(PASSING_ON);
        }
    }

    /// Those that were made since the last call.
    pub fn connections(&mut self) -> impl Iterator<Item = Connection> {
        self.lines().filter_map(|line| connection(&line))
    }
}

fn path_of(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn connection(line: &str) -> Option<Connection> {
    let (start, lane) = line.trim_end().split_once(" via ")?;
    kind(lane)?;
    let rank = |end: &str| end.split_once('[')?.0.parse().ok();
    let ends = start.rsplit_once(" : ").and_then(|(_, ends)| ends.split_once(" -> "));
    let ends = ends.and_then(|(from, to)| Some([rank(from)?, rank(to)?]));
    Some(Connection { ends, lane: lane.into() })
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
        let lane = |line: &&str| connection(line).map(|connection| connection.lane);
        let lanes = |count: usize| lines[..count].iter().filter_map(lane).collect();
        let paths = [1, 2, 3, 4].map(|count| path(&lanes(count)));
        assert_eq!(paths, [Path::Unknown, Path::GpuPeer, Path::HostGpu, Path::Network]);
        assert_eq!(lane(&lines[3]).unwrap(), "NET/IB/0/GDRDMA");
        let ends = lines.map(|line| connection(line)?.ends);
        assert_eq!(ends, [None, Some([0, 1]), Some([0, 2]), Some([0, 8])]);
    }
}
