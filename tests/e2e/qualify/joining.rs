//! A host that hangs while the job starts keeps `MPI_Init` from ending on all of them.

use std::fs;
use std::process::Command;

use linkgauge_tests::{Hosts, Slurm, launcher_path, on_both_mpis, share_cores};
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

on_both_mpis! {
    fn under_mpirun_a_host_that_stops_in_mpi_init_is_named(mpi) {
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
}

#[test]
fn under_srun_a_host_that_hangs_before_linkgauge_starts_is_named() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    let Some(slurm) = Slurm::on(hosts, "") else { return };
    let mut job = slurm.command("srun -N3 --mpi=pmix sh -c");
    job.args([HANGS, "linkgauge"]).args(mpi.alone(QUALIFY).get_args());
    assert_fails(&run_with_two_hosts_left(&mut job), &["unreachable-host host3"], &["host3"]);
}
