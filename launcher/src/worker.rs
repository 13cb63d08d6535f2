//! Finding `linkgauge-worker`, and asking it what it was built with and what it can measure.

use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use bench_defs::Catalogue;
use results::protocol::Inventory;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The dynamic loader's exit code when a library is missing.
pub const EXIT_UNLOADABLE: i32 = 127;

pub const LOAD_REMEDY: &str = "The worker needs the MPI library that it was built with: load that \
     MPI's module, add its folder to LD_LIBRARY_PATH, or build linkgauge again on this system";

/// Loading a driver on a host with many GPUs can take many seconds.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub enum Detail {
    /// Only the version, the MPI and the catalogue, which is quick.
    Mpi,
    /// Also the GPUs, devices and optional libraries.
    All,
}

/// The absolute path of the worker: the one `named`, or else the one beside this program.
pub fn find(named: Option<&Path>) -> Result<PathBuf> {
    let path = match named {
        Some(path) => path::absolute(path)?,
        None => env::current_exe()?.with_file_name("linkgauge-worker"),
    };
    ensure!(
        path.is_file(),
        "there is no worker at {}. linkgauge measures through a second program, linkgauge-worker: \
         install the two in one folder, or name the worker with --worker",
        path.display()
    );
    Ok(path)
}

/// Runs `worker --describe`, a command that already holds the worker's path and environment.
pub fn describe(mut worker: Command, detail: Detail, timeout: Duration) -> Result<Inventory> {
    let name = Path::new(worker.get_program()).display().to_string();
    let detail = match detail {
        Detail::Mpi => "mpi",
        Detail::All => "all",
    };
    worker.args(["--describe", detail]).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = worker.spawn().with_context(|| format!("cannot start {name}"))?;
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut answer = Vec::new();
        sender.send(stdout.read_to_end(&mut answer).map(|_| answer))
    });
    let Ok(answer) = receiver.recv_timeout(timeout) else {
        child.kill()?;
        bail!("{name} did not describe itself within {} s", timeout.as_secs_f64());
    };
    let status = child.wait()?;
    ensure!(status.code() != Some(EXIT_UNLOADABLE), "{name} cannot be loaded. {LOAD_REMEDY}");
    ensure!(status.success(), "{name} could not describe itself ({status})");
    let inventory: Inventory = serde_json::from_slice(&answer?)
        .with_context(|| format!("{name} is not a worker of linkgauge {VERSION}"))?;
    let theirs = &inventory.version;
    ensure!(theirs == VERSION, "{name} is version {theirs}, but this linkgauge is {VERSION}");
    Ok(inventory)
}

/// The names that `linkgauge check` takes.
pub fn suites(catalogue: &Catalogue) -> impl Iterator<Item = String> {
    catalogue.benchmarks.iter().filter(|spec| spec.has_checks).map(|spec| spec.name.clone())
}
