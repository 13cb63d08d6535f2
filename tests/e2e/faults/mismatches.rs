//! Jobs whose parts do not belong together get an error, never a hang or a job of one rank.

use std::fs;

use linkgauge_tests::{Execute, Mpi, command, launcher_path, linkgauge, on_both_mpis};
use tempfile::TempDir;

const QUICK: &str = "run put-lat -e 1 --budget 0.005";

on_both_mpis! {
    fn the_other_mpis_mpirun_is_named_with_the_right_command(mpi) {
        let other = if mpi.is_open_mpi() { Mpi::mpich() } else { Mpi::open_mpi() };
        let Some(other) = other else { return };
        let mut wrong = other.bare_mpirun("-np 2");
        let ended = wrong.arg(launcher_path()).args(mpi.alone(QUICK).get_args()).finish();
        let ended = ended.exits(64).says(&format!(".{} -np 2 linkgauge", mpi.name));
        assert_eq!((ended.stderr.matches("mismatch").count(), &*ended.stdout), (1, ""), "{ended}");
    }

    fn ranks_with_different_arguments_are_refused(mpi) {
        let mut job = mpi.mpirun("-np 1", QUICK);
        job.args([":", "-np", "1"]).arg(launcher_path());
        job.args(mpi.alone("run get-lat -e 1").get_args());
        job.finish().exits(64).says("arguments differ");
    }

    fn a_rank_whose_arguments_are_bad_does_not_hang_the_others(mpi) {
        let mut job = mpi.mpirun("-np 1", &format!("{QUICK} --timeout 1"));
        let ended = job.args([":", "-np", "1"]).arg(launcher_path()).args(["run", "-f1"]).finish();
        assert!(!ended.status.success(), "{ended}");
        ended.says(if mpi.is_open_mpi() { "--step multiplies" } else { "refused their arguments" });
    }

    fn ranks_of_different_versions_are_refused(mpi) {
        // A copy of the launcher with another version number in it.
        let folder = TempDir::new().unwrap();
        let (ours, theirs) = (env!("CARGO_PKG_VERSION"), folder.path().join("linkgauge"));
        let edit = format!("-e 's/{}/9{}/g' -i", ours.replace('.', "\\."), &ours[1..]);
        command("cp", "").arg(launcher_path()).arg(&theirs).finish().exits(0);
        command("sed", &edit).arg(&theirs).env("LC_ALL", "C").finish().exits(0);

        let mut job = mpi.mpirun("-np 1", QUICK);
        job.args([":", "-np", "1"]).arg(&theirs).args(mpi.alone(QUICK).get_args());
        job.finish().exits(64).says("the versions differ");
    }
}

#[test]
fn a_missing_worker_is_explained() {
    let folder = TempDir::new().unwrap();
    let lonely = folder.path().join("linkgauge");
    command("cp", "").arg(launcher_path()).arg(&lonely).finish().exits(0);
    command(&lonely, QUICK).finish().exits(1).says("there is no worker at");
    command(&lonely, "list").finish().exits(1).says("there is no worker at");
}

#[test]
fn a_libmpi_that_cannot_be_loaded_is_explained() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("libmpi.so.40"), "").unwrap();
    for mut job in [mpi.alone(QUICK), mpi.mpirun("-np 2", QUICK)] {
        let ended = job.env("LD_LIBRARY_PATH", folder.path()).finish();
        ended.exits(1).says("libmpi.so").says("load that MPI's module");
    }
}

#[test]
fn a_program_that_is_no_worker_is_refused() {
    linkgauge(QUICK).args(["--worker", "/bin/true"]).finish().exits(1).says("is not a worker");
}

/// Not on MPICH, which itself needs UCX.
#[test]
fn a_library_that_only_one_rank_has_is_waived_by_all() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("libucp.so.0"), "").unwrap();
    let arguments = format!("{QUICK} --transport ucx");
    let mut job = mpi.mpirun("-np 1", &arguments);
    job.args([":", "-np", "1", "env", &format!("LD_LIBRARY_PATH={}", folder.path().display())]);
    job.arg(launcher_path()).args(mpi.alone(&arguments).get_args());
    job.finish().exits(2).says("waived: PE 1: ");
}

#[test]
fn mpiruns_own_reason_for_not_starting_is_passed_on() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let ended = mpi.alone(QUICK).env("OMPI_MCA_rmaps_base_mapping_policy", "nonsense").finish();
    ended.exits(1).says("nonsense").says("before the job had started");
}
