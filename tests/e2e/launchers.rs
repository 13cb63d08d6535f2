//! Tasks and job scripts of the launchers that cannot be installed here. A real `mpirun` serves PMI or
//! PMIx, and each task gets the other launcher's variables in place of that `mpirun`'s own.

use std::fs;
use std::process::Command;

use linkgauge_tests::{Execute, Hosts, Mpi, launcher_path, linkgauge, on_both_mpis};

use crate::faults::points;
use crate::slurm::hosts_of;

const QUICK: &str = "run put-lat -e 1 --budget 0.005 --format json";

/// Two tasks of `server` that run `worker`. Within `variables`, `$r` is the task's rank.
fn tasks(server: &Mpi, variables: &str, worker: &Mpi, arguments: &str) -> Command {
    let script = format!(
        "r=${{PMIX_RANK:-$PMI_RANK}}; unset MPI_LOCALNRANKS MPI_LOCALRANKID OMPI_COMM_WORLD_RANK \
         OMPI_COMM_WORLD_SIZE; exec env {variables} \"$@\""
    );
    let mut job = server.bare_mpirun("-np 2 sh -c");
    job.args([&script, "sh"]).arg(launcher_path()).args(worker.alone(arguments).get_args());
    job
}

on_both_mpis! {
    fn the_tasks_of_any_launcher_make_one_job(mpi) {
        let ways = match mpi.is_open_mpi() {
            true => ["", "PALS_RANKID=$r PALS_LOCAL_SIZE=2 PBS_TASKNUM=1", "JSM_NAMESPACE_RANK=$r JSM_NAMESPACE_SIZE=2"],
            false => ["", "PALS_RANKID=$r PALS_LOCAL_SIZE=2", "FLUX_TASK_RANK=$r FLUX_JOB_SIZE=2 FLUX_JOB_NNODES=1"],
        };
        for variables in ways {
            // Two jobs would print two documents.
            let report = tasks(mpi, variables, mpi, QUICK).finish().exits(0).json();
            assert_eq!((points(&report, "ok").len(), hosts_of(&report).len()), (1, 2), "{variables}");
            assert!(!report["notes"].to_string().contains("has not heard from"), "{report}");
        }
    }

    fn tasks_that_their_mpi_cannot_join_fail_and_say_so(mpi) {
        let other = if mpi.is_open_mpi() { Mpi::mpich() } else { Mpi::open_mpi() };
        let Some(other) = other else { return };
        let starter = if mpi.is_open_mpi() { "a PMI launcher started 2" } else { "a PMIx launcher started several" };
        // A job of one PE can do this, and so would not be refused for its size.
        let ended = tasks(other, "CUDA_VISIBLE_DEVICES=", mpi, "check memset").finish();
        assert!(!ended.status.success(), "{ended}");
        ended.says(starter).says(&format!(".{} -np ", mpi.name));
    }

    fn a_script_of_pbs_or_lsf_starts_a_job_on_its_hosts(mpi) {
        let Some(hosts) = Hosts::new(3) else { return };
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "host1\nhost2\nhost3\n").unwrap();
        let variable = if mpi.is_open_mpi() { "PBS_NODEFILE" } else { "LSB_DJOB_HOSTFILE" };
        let mut script = hosts.login(&format!("linkgauge {QUICK} -n 5 --pairs ring --worker"));
        script.arg(&mpi.worker).env(variable, file.path()).env("PBS_TASKNUM", "1");
        let report = script.finish().exits(0).json();
        assert_eq!((hosts_of(&report), points(&report, "ok").len()), (vec!["host1", "host2", "host3"], 3));
    }
}

#[test]
fn a_launcher_that_gives_no_size_is_joined_all_the_same() {
    let Some(mpi) = Mpi::mpich() else { return };
    let report = mpi.mpirun("-pmi-port -np 2", QUICK).finish().exits(0).json();
    assert_eq!(points(&report, "ok").len(), 1);
    mpi.mpirun("-pmi-port -np 2", "run --np 3").finish().exits(64).says("leave out --np");
}

#[test]
fn a_task_of_a_remote_shell_starts_no_job_of_its_own() {
    for (name, value, starter) in
        [("PBS_TASKNUM", "00000002", "pbsdsh"), ("LSF_PM_TASKID", "2", "blaunch")]
    {
        linkgauge(QUICK)
            .env(name, value)
            .finish()
            .exits(64)
            .says(&format!("{starter} started this task"));
    }
}
