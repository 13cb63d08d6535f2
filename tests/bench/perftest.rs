//! NVSHMEM's perftest.

use std::process::Command;

use linkgauge_tests::{Execute, command};

/// `program` on two PEs, with `flags` for `mpirun`.
pub fn on_two_pes(flags: &str, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
    let mut mpirun = command("mpirun", &format!("--allow-run-as-root -np 2 {flags}"));
    mpirun.arg(program).args(arguments.split_whitespace());
    mpirun
}

/// The GB/s that it prints for `size`.
pub fn rate(run: &mut Command, size: u64) -> f64 {
    let log = run.env("NVSHMEM_BOOTSTRAP", "MPI").finish().exits(0).stdout;
    let mut rows = log.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row.starts_with(&[&size.to_string(), "None"]));
    row.unwrap_or_else(|| panic!("no row for {size} in {log}"))[2].parse().unwrap()
}
