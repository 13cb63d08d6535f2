//! Whatever goes wrong with a job, it ends, says why, and keeps what it has measured.

mod crashes;
mod dead_links;
mod files;
mod hangs;
mod interruptions;
mod memory;
mod mismatches;
mod soak;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use linkgauge_tests::{Execute, Mpi, Running, linkgauge, wait_until};
use serde_json::Value;
use tempfile::TempDir;

/// Lasts long enough for any test to interfere with it.
pub const LONG: &str =
    "run atomic-bw put-bw get-bw --transport mpi -e 4K --pairs all -w 200 -n 200";

/// The two ways to start a job.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Alone,
    UnderMpirun,
}

impl Start {
    fn command(self, mpi: &Mpi, arguments: &str) -> Command {
        match self {
            Self::Alone => mpi.alone(arguments),
            Self::UnderMpirun => mpi.mpirun("-np 2", arguments),
        }
    }

    /// With `fault` played by `shims/fault.c`, and the result as JSON.
    fn faulty(self, mpi: &Mpi, fault: &str, arguments: &str) -> Command {
        let mut command = self.command(mpi, &format!("{arguments} --transport mpi --format json"));
        command.env("LD_PRELOAD", mpi.shim("shims/fault.c")).env("FAULT", fault);
        command
    }
}

/// An `--output` file, which can be read while it is being written.
pub struct Saved {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Saved {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("result.jsonl"), _folder: folder }
    }

    pub fn flag(&self) -> String {
        format!("--output {}", self.path.display())
    }

    pub fn records(&self, kind: &str) -> Vec<Value> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let records = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["record"] == kind).collect()
    }

    /// Waits until some points have been saved, and gives the workers' process ids.
    pub fn under_way(&self, job: &Running) -> Vec<u32> {
        wait_until("three points", || {
            assert!(!job.stderr().contains("error:"), "{}", job.stderr());
            (self.records("point").len() >= 3).then_some(())
        });
        let run = self.records("run").pop().unwrap();
        run["pes"].as_array().unwrap().iter().map(|pe| pe["pid"].as_u64().unwrap() as u32).collect()
    }

    /// The file as `show` reads it.
    pub fn report(&self) -> Value {
        linkgauge("show --format json").arg(&self.path).finish().json()
    }
}

pub fn points<'a>(report: &'a Value, status: &str) -> Vec<&'a Value> {
    let all = report["points"].as_array().unwrap().iter();
    all.filter(|point| point["status"] == status).collect()
}

/// A field of `/proc/PID/status`.
fn status(pid: u32, field: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(":\t")?.to_owned()))
}

fn parent(pid: u32) -> Option<u32> {
    status(pid, "PPid")?.parse().ok()
}

/// The files in `/dev/shm` that these processes have mapped.
fn shared_memory_files(pids: &[u32]) -> Vec<PathBuf> {
    let maps = pids.iter().map(|pid| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap());
    let maps: String = maps.collect();
    maps.lines().filter_map(|line| Some(line[line.find("/dev/shm/")?..].into())).collect()
}
