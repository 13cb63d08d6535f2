//! A worker whose kernels have been tampered with.
//!
//! The kernels' sources are text in the worker. In a copy of it, edits of the same length make them
//! include headers of a test's, which NVRTC finds in the working directory.

use std::fs;
use std::process::Command;

use linkgauge_tests::{command, worker_path};
use tempfile::TempDir;

use crate::runs::job;

pub struct Edited {
    folder: TempDir,
}

impl Edited {
    pub fn new(edits: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut code = fs::read(worker_path()).unwrap();
        for (old, new) in edits {
            let places =
                code.windows(old.len()).enumerate().filter(|(_, text)| *text == old.as_bytes());
            let places: Vec<usize> = places.map(|(at, _)| at).collect();
            assert!(!places.is_empty(), "the worker has no {old:?}");
            for at in places {
                code[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
        fs::write(folder.path().join("edited"), code).unwrap();
        // A program cannot start while it is open for writing, as it may be in another test's fork.
        let installed = command("install", "edited linkgauge-worker").current_dir(&folder).status();
        assert!(installed.unwrap().success());
        Self { folder }
    }

    pub fn add_header(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// As [`job`], on this worker.
    pub fn job(&self, arguments: &str) -> Command {
        let folder = self.folder.path();
        let mut job = job(arguments);
        job.arg("--worker").arg(folder.join("linkgauge-worker"));
        job.current_dir(folder).env("XDG_CACHE_HOME", folder);
        job
    }
}
