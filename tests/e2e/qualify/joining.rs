//! A host that hangs while the job starts keeps `MPI_Init` from ending on all of them.

use std::fs;
use std::process::Command;
use std::thread;

use linkgauge_tests::{Hosts, Mpi, Slurm, launcher_path, share_cores};
use serde_json::Value;
use tempfile::TempDir;

use super::{assert_fails, bed, finish};

const QUALIFY: &str = "qualify --format json --tolerance 100% --timeout 1.5";
/// Before a command, it makes `host3` hang.
const HANGS: &str = r#"[ "$(hostname)" = host3 ] && exec sleep 300; exec "$0" "$@""#;

/// The other two hosts are judged, and the home folder is left as it was.
#[track_caller]
fn run_with_two_hosts_left(job: &mut Command) -> Value {
    let home = TempDir::new().unwrap();
    let ended = finish(job.env("HOME", home.path()));
    assert!(!ended.status.success(), "{ended}");
    let report = ended.json();
    assert_eq!(report["rails"][0]["pairs"], 1, "{ended}");
    let names = fs::read_dir(&home).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.as_encoded_bytes().starts_with(b".linkgauge")).count(), 0);
    report
}

/// Each case mostly waits for the host, so they do that together.
#[test]
fn a_host_that_hangs_at_the_start_is_named_under_each_launcher() {
    thread::scope(|scope| {
        for mpi in [Mpi::open_mpi(), Mpi::mpich()].into_iter().flatten() {
            scope.spawn(|| stops_in_mpi_init_under_mpirun(mpi));
        }
        scope.spawn(hangs_before_linkgauge_under_srun);
    });
}

fn stops_in_mpi_init_under_mpirun(mpi: &Mpi) {
    let _shared = share_cores();
    let Some(hosts) = Hosts::new(3) else { return };
    let words = hosts.launcher(mpi, "");
    let shim = format!("LD_PRELOAD={}", mpi.shim("shims/fault.c").display());
    let mut job = Command::new(&words[0]);
    job.args(&words[1..]).args(["env", &shim, "FAULT=2 Init_thread 1 stop"]);
    job.arg(launcher_path()).args(mpi.alone(QUALIFY).get_args());
    // MPICH's launcher tells no rank the others' hosts, so the scheduler's list must.
    let listed = tempfile::NamedTempFile::new().unwrap();
    fs::write(&listed, "host1\nhost2\nhost3\n").unwrap();
    job.envs((!mpi.is_open_mpi()).then_some(("PBS_NODEFILE", listed.path())));
    let name = if mpi.is_open_mpi() { "10.77.0.3" } else { "host3" };
    let report = run_with_two_hosts_left(&mut job);
    assert_fails(&report, &[&format!("unreachable-host {name}")], &[name]);
}

fn hangs_before_linkgauge_under_srun() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    let Some(slurm) = Slurm::on(hosts, "") else { return };
    let mut job = slurm.command("srun -N3 --mpi=pmix sh -c");
    job.args([HANGS, "linkgauge"]).args(mpi.alone(QUALIFY).get_args());
    assert_fails(&run_with_two_hosts_left(&mut job), &["unreachable-host host3"], &["host3"]);
}
