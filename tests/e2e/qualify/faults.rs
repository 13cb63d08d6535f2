//! Hosts and links that lose, spoil or swallow data, or die.

use std::time::Duration;

use linkgauge_tests::{Execute, Hosts, Running, on_both_mpis, share_cores, wait_until};

use super::{ANY_SPEED, assert_fails, bed, finish, qualify};

/// Waits until the run has measured something. A log gets a line every 5 s, whatever the round does.
pub fn under_way(running: &Running) {
    wait_until("a round", || running.stderr().matches("round ").nth(1).map(drop));
}

#[test]
fn a_black_hole_for_large_packets() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(3) else { return };
    hosts.swallow_large_packets(2);
    let report = qualify(mpi, &hosts, ANY_SPEED).exits(3).json();
    let text = assert_fails(&report, &["unreachable-host host2"], &["host2"]);
    assert!(text.contains("small messages but not large ones") && text.contains("MTU"), "{text}");
}

#[test]
fn the_loss_of_one_full_sized_packet_in_fifty() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.lose_packets(3);
    let report = qualify(mpi, &hosts, ANY_SPEED).exits(3).json();
    assert_fails(&report, &["lossy-host host3"], &["host3"]);
}

#[test]
fn a_host_that_corrupts_data() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.corrupt_packets(2);
    let report = qualify(mpi, &hosts, ANY_SPEED).exits(3).json();
    assert_fails(&report, &["wrong-data host2"], &["host2"]);
}

on_both_mpis! {
    fn a_dead_link_costs_one_pair(mpi) {
        let _shared = share_cores();
        let Some(hosts) = Hosts::new(4) else { return };
        hosts.shape("200mbit");
        hosts.cut_between(2, 3, 0);
        let report = qualify(mpi, &hosts, ANY_SPEED).exits(3).json();
        assert_fails(&report, &["slow-link host2 host3"], &[]);
        let points = report["points"].as_array().unwrap().iter();
        assert_eq!(points.filter(|point| point["status"] == "ok").count(), 10);
    }
}

/// MPI's own messages take the second network, and never reach that host.
#[test]
fn a_host_whose_second_cable_leads_nowhere() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.add_rail();
    [1, 2].into_iter().for_each(|from| hosts.cut_between(from, 3, 1));
    let home = tempfile::tempdir().unwrap();
    let arguments = format!("qualify --format json --devices eth1 {ANY_SPEED} --timeout 2");
    let mut job = hosts.mpirun(mpi, "--mca btl_tcp_if_include eth1", &arguments);
    let report = finish(job.env("HOME", home.path())).exits(3).json();
    let text = assert_fails(&report, &["unreachable-host host3"], &["host3"]);
    assert!(text.contains("host3 is out of reach on eth1"), "{text}");
    assert_eq!(report["not_compared"][0], "Why MPI's messages did not reach host3.");
}

/// `mpirun` ends the job, with an exit code of its own.
#[test]
fn a_host_that_is_killed_under_mpirun_is_named() {
    let _shared = share_cores();
    let Some((mpi, hosts)) = bed(4) else { return };
    let arguments = format!("qualify --format json --for 1h {ANY_SPEED}");
    let running = hosts.mpirun(mpi, "", &arguments).start();
    under_way(&running);
    hosts.kill(3);
    let ended = running.finish_within(Duration::from_secs(120));
    assert!(!ended.status.success(), "{ended}");
    assert_fails(&ended.json(), &["unreachable-host host3"], &["host3"]);
}
