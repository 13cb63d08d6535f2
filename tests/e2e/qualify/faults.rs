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
fn a_host_that_corrupts_data_and_one_with_another_mtu() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.corrupt_packets(2);
    hosts.set_link(3, "eth0 mtu 1600");
    let report = qualify(mpi, &hosts, ANY_SPEED).exits(3).json();
    let text = assert_fails(&report, &["wrong-data host2", "odd-host host3"], &["host2", "host3"]);
    assert!(text.contains("eth0 MTU is 1600 against 1500"), "{text}");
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

#[test]
fn a_host_that_mpi_cannot_reach_is_named_and_the_others_are_judged() {
    let _shared = share_cores();
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.add_rail();
    // With no word from the host, its name is the one that `mpirun` was given.
    [1, 2].into_iter().for_each(|from| hosts.cut_between(from, 3, 1));
    let arguments = format!("qualify --format json --devices eth0 {ANY_SPEED}");
    let mut job = hosts.mpirun(mpi, "--mca btl_tcp_if_include eth1", &arguments);
    let report = finish(&mut job).exits(3).json();
    let text = assert_fails(&report, &["unreachable-host 10.77.0.3"], &["10.77.0.3"]);
    assert!(text.contains("never joined"), "{text}");
    assert_eq!(report["rails"][0]["pairs"], 1);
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
