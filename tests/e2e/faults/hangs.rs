//! A rank that stops or deadlocks is named after the time-out, with the point and the phase.

use libc::{SIGCONT, SIGSTOP};
use linkgauge_tests::{Execute, Hosts, Mpi, on_both_mpis, share_cores};

use super::Start::{Alone, UnderMpirun};
use super::{LONG, Saved, Start, parent, points};

const ONE_POINT: &str = "run atomic-lat -a compare_swap -w 0 -n 20000 --timeout 2";

fn times_out(mpi: &Mpi, start: Start, fault: &str, phase: &str) {
    let _cores = share_cores();
    let (rank, _) = fault.split_once(' ').unwrap();
    let ended = start.faulty(mpi, fault, ONE_POINT).finish().exits(1);
    let ended = ended.says(&format!("without progress in {phase}: waited for rank {rank} ("));
    let report = ended.json();
    let in_point = !["start-up", "set-up", "shut-down"].contains(&phase);
    assert_eq!(points(&report, "failed").len(), usize::from(in_point), "{ended}");
    assert_eq!(report["complete"], phase == "shut-down", "{ended}");
    if in_point {
        ended.says("atomic-lat compare_swap 8 B, PE 0 to PE 1: timed out after 2 s");
    }
}

on_both_mpis! {
    fn in_start_up(mpi) {
        times_out(mpi, Alone, "1 Init_thread 1 stop", "start-up");
    }

    fn in_start_up_on_rank_0(mpi) {
        times_out(mpi, UnderMpirun, "0 Init_thread 1 stop", "start-up");
    }

    fn in_set_up(mpi) {
        times_out(mpi, UnderMpirun, "1 Win_lock_all 1 stop", "set-up");
    }

    fn in_reset(mpi) {
        times_out(mpi, Alone, "1 Win_sync 3 hang", "reset");
    }

    fn in_warm_up(mpi) {
        times_out(mpi, UnderMpirun, "0 Compare_and_swap 1 hang", "warm-up");
    }

    fn in_timing(mpi) {
        times_out(mpi, Alone, "0 Compare_and_swap 10000 stop", "timing");
    }

    fn in_verification(mpi) {
        times_out(mpi, UnderMpirun, "1 Win_sync 4 hang", "verification");
    }

    fn in_gathering(mpi) {
        times_out(mpi, Alone, "1 Igatherv 1 hang", "gathering");
    }

    fn in_a_call_that_the_others_wait_in_too(mpi) {
        let _cores = share_cores();
        for (call, benchmark) in [("Allreduce", "allreduce"), ("Recv", "send-lat")] {
            let arguments = format!("run {benchmark} -b 8 -e 8 -n 20 -w 0 --transport mpi --timeout 2");
            let ended = Alone.faulty(mpi, &format!("1 {call} 30 hang"), &arguments).finish();
            ended.exits(1).says("in timing: waited for rank 1 (running, but stuck in one call)");
        }
    }

    fn inside_the_call_that_polls_a_collective(mpi) {
        let _cores = share_cores();
        let ended = Alone.faulty(mpi, "1 Test 20 hang", ONE_POINT).finish();
        ended.exits(1).says("waited for rank 1 (running");
    }

    // The sixth collective hands round rank 0's address, so only rank 0 has joined after it.
    fn while_the_ranks_meet(mpi) {
        let _cores = share_cores();
        for (start, fault) in [(UnderMpirun, "1 Test 3 hang"), (Alone, "1 Test 6 hang")] {
            start.faulty(mpi, fault, ONE_POINT).finish().exits(1).says("waited for rank 1 (");
        }
    }

    fn in_shut_down(mpi) {
        times_out(mpi, UnderMpirun, "1 Finalize 1 stop", "shut-down");
    }

    fn slow_work_that_advances_is_left_alone(mpi) {
        let _cores = share_cores();
        // Each round of 128 operations takes 2.6 s. The test ends the job once one has passed.
        let arguments = "run atomic-bw -a fetch_add -b 1K -e 1K --window 1 --timeout 2";
        let job = Alone.faulty(mpi, "0 Fetch_and_op 1 slow", arguments).start();
        linkgauge_tests::wait_until("the point", || job.stderr().contains("[1/1]").then_some(()));
        std::thread::sleep(std::time::Duration::from_millis(2600));
        job.signal(job.pid(), libc::SIGTERM);
        let ended = job.finish().exits(1).says("interrupted by SIGTERM");
        assert!(!ended.stderr.contains("timed out"), "{ended}");
    }

    fn a_cut_link_times_out(mpi) {
        let Some(hosts) = Hosts::new(2) else { return };
        let (_cores, saved) = (share_cores(), Saved::new());
        let arguments = format!("{LONG} -w 1 -n 1 --timeout 3 --format json {}", saved.flag());
        let job = hosts.mpirun(mpi, "", &arguments).env("OMPI_MCA_osc", "pt2pt").start();
        saved.under_way(&job);
        hosts.cut();
        // MPI's daemon on the far host cannot learn that the job is over. All else must end.
        let named = |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        let is_ours = |pid: &u32| ["linkgauge", "mpirun"].iter().any(|name| named(pid).starts_with(name));
        linkgauge_tests::wait_until("the end", || (!job.processes().iter().any(is_ours)).then_some(()));
        job.processes().into_iter().for_each(|pid| _ = job.signal(pid, libc::SIGKILL));
        let ended = job.finish().exits(1).says("on the link between host1 and host2");
        assert!(!ended.stderr.contains("waited for rank 1"), "{ended}");
        assert!(points(&ended.json(), "ok").len() >= 3);
    }
}

#[test]
fn a_stopped_launcher_of_rank_0_is_noticed_from_outside() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let (_cores, saved) = (share_cores(), Saved::new());
    let job = mpi.alone(&format!("{LONG} --timeout 2 {}", saved.flag())).start();
    let workers = saved.under_way(&job);
    assert!(job.signal(parent(workers[0]).unwrap(), SIGSTOP));
    job.finish().exits(1).says("timed out after 2 s").says("rank 0");
}

#[test]
fn a_job_that_is_suspended_as_a_whole_has_not_hung() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let (_cores, saved) = (share_cores(), Saved::new());
    let arguments = format!("run atomic-bw -a add -e 8K --timeout 2 {}", saved.flag());
    let job = mpi.alone(&arguments).start();
    saved.under_way(&job);
    let everyone = job.processes();
    everyone.iter().for_each(|&pid| _ = job.signal(pid, SIGSTOP));
    std::thread::sleep(std::time::Duration::from_millis(2500));
    everyone.iter().for_each(|&pid| _ = job.signal(pid, SIGCONT));
    job.finish().exits(0);
}

#[test]
fn a_blocked_channel_between_the_launchers_does_not_cost_the_run() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let _cores = share_cores();
    let mut job = mpi.alone("run put-lat -e 1 --budget 0.005");
    let ended = job.env("LD_PRELOAD", mpi.shim("shims/firewall.c")).finish();
    ended.exits(0).prints("has not heard from rank 1");
}
