//! A death fails its point, naming rank and signal. A job that linkgauge started goes on.

use libc::SIGKILL;
use linkgauge_tests::{Execute, Mpi, on_both_mpis};

use super::Start::{Alone, UnderMpirun};
use super::{LONG, Saved, parent, points};
use crate::points::ops_with;

const SWEEP: &str = "run atomic-bw -a add,compare_swap,set -e 64 --budget 0.005";

on_both_mpis! {
    fn a_crashing_operation_fails_and_the_rest_are_measured(mpi) {
        let ended = Alone.faulty(mpi, "0 Compare_and_swap 1 crash", SWEEP).finish().exits(1);
        let report = ended.json();
        let (good, failed) = (points(&report, "ok"), points(&report, "failed"));
        assert_eq!((good.len(), failed.len(), &report["complete"]), (8, 4, &true.into()), "{ended}");
        for point in failed {
            assert_eq!((&point["op"], &point["value"]), (&"compare_swap".into(), &().into()));
            assert!(point["reason"].as_str().unwrap().contains("rank 0 was killed by SIGSEGV"));
        }
        // Two sizes are tried, not all four.
        assert_eq!(ended.stderr.matches("starting the job again").count(), 2, "{ended}");
    }

    fn under_mpirun_a_death_is_reported_before_mpirun_ends_the_job(mpi) {
        let ended = UnderMpirun.faulty(mpi, "1 Igatherv 3 kill", SWEEP).finish().exits(1);
        let report = ended.says("add 32 B, PE 0 to PE 1: rank 1 was killed by SIGKILL").json();
        let counts = (points(&report, "ok").len(), points(&report, "failed").len());
        assert_eq!((counts, &report["complete"]), ((2, 1), &false.into()));
    }

    fn a_library_that_exits_with_0_has_not_succeeded(mpi) {
        let ended = Alone.faulty(mpi, "1 Win_lock_all 1 exit", SWEEP).finish();
        let ended = ended.exits(1).says("rank 1 exited with code 0");
        assert!(!ended.stderr.contains("starting the job again"), "{ended}");
    }

    // MPI_Abort kills the launchers too, with whatever they have not passed on.
    fn mpi_abort_costs_only_its_point(mpi) {
        let arguments = "run atomic-lat -a add,compare_swap,set --budget 0.005";
        let shims = std::env::join_paths([mpi.shim("shims/fault.c"), mpi.shim("shims/lag.c")]);
        let mut job = Alone.faulty(mpi, "0 Compare_and_swap 1 abort", arguments);
        let ended = job.env("LD_PRELOAD", shims.unwrap()).finish().exits(1);
        assert_eq!(ops_with(&ended.json(), "ok"), ["add", "set"], "{ended}");
        assert_eq!(ops_with(&ended.json(), "failed"), ["compare_swap"], "{ended}");
    }

    fn a_death_in_start_up_is_named(mpi) {
        let ended = Alone.faulty(mpi, "1 Init_thread 1 crash", SWEEP).finish().exits(1);
        ended.says("rank 1 was killed by SIGSEGV (signal 11) in start-up");
    }

    fn a_killed_launcher_takes_its_worker_along(mpi) {
        let saved = Saved::new();
        let job = mpi.mpirun("-np 2", &format!("{LONG} {}", saved.flag())).start();
        let workers = saved.under_way(&job);
        assert!(job.signal(parent(workers[0]).unwrap(), SIGKILL));
        assert!(!job.finish().status.success());
        assert_eq!(saved.report()["complete"], false);
    }
}

#[test]
fn a_job_that_only_crashes_is_given_up() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let ended = Alone.faulty(mpi, "1 Igatherv 1 kill", "run atomic-lat --budget 0.001").finish();
    let report = ended.exits(1).says("crashed 5 times").json();
    assert_eq!((points(&report, "failed").len(), &report["complete"]), (5, &false.into()));
}

/// Open MPI 4.1 crashes here by itself. A version that does not must pass instead.
#[test]
fn open_mpis_own_crash_in_osc_rdma_is_survived() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let mut run = mpi.alone("run atomic-lat -a compare_swap,add --transport mpi --format json");
    let ended = run.env("OMPI_MCA_osc", "rdma").finish();
    let report = ended.json();
    assert_eq!(report["points"][1]["status"], "ok", "{ended}");
    match report["points"][0]["reason"].as_str() {
        Some(_) => ended.exits(1).says("was killed by SIGSEGV"),
        None => ended.exits(0),
    };
}
