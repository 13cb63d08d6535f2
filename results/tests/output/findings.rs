//! Who is blamed for what, in results whose faults are known.

use bench_defs::request::{Pairs, Traffic};
use linkgauge_results::analysis::analyse;
use linkgauge_results::{Gpu, Path, Point, Report, Unit};

use crate::cluster::{Cluster, blamed, scale};
use crate::made_up::*;

/// A link runs at the share of its slower end.
fn slow_hosts(shares: &[f64]) -> impl Fn(u32, u32) -> f64 {
    |from, to| shares[from as usize].min(shares[to as usize])
}

#[test]
fn slow_hosts_are_named_while_two_are_not() {
    for bidir in [false, true] {
        for traffic in [Traffic::Alone, Traffic::Concurrent] {
            for per_host in [1, 2, 4] {
                let found = |shares: &[f64]| {
                    let hosts = shares.len() as u32;
                    let cluster = Cluster { hosts, per_host, traffic, bidir, ..Cluster::default() };
                    blamed(&cluster.run(0, slow_hosts(shares)))
                };
                let case = format!("{traffic}, bidir {bidir}, {per_host} on a host");
                assert_eq!(found(&[1.0, 1.0, 0.1]), ["slow-host node2"], "{case}");
                let two = ["slow-host node1", "slow-host node3"];
                assert_eq!(found(&[1.0, 0.15, 1.0, 0.4]), two, "{case}");
                let three = ["slow-host node0", "slow-host node2", "slow-host node4"];
                assert_eq!(found(&[0.3, 1.0, 0.3, 1.0, 0.3]), three, "{case}");
            }
        }
    }
}

#[test]
fn a_slow_host_a_slow_pe_and_a_slow_link_are_each_named_once() {
    let report = all_pairs(32, 2, |from, to| match (from, to) {
        _ if from / 2 != to / 2 && (from / 2 == 3 || to / 2 == 3) => 0.2,
        (10, _) if to != 11 => 0.4,
        (0, 2) => 0.5,
        _ => 1.0,
    });
    let expected = ["slow-host node3", "slow-host node5 [10]", "slow-link node0 node1 [0, 2]"];
    assert_eq!(blamed(&report), expected);
    let text = &analyse(&report).findings[0].text;
    says(
        text,
        "node3 is slow. 120 links between hosts run at 20% of the expected speed (1.000 against 5.000 GB/s",
    );
}

#[test]
fn a_devices_name_hides_no_slow_host() {
    let mut report = all_pairs(4, 1, slow_hosts(&[1.0, 1.0, 0.3, 1.0]));
    for point in report.points.iter_mut().filter(|point| point.value < Some(2.0)) {
        point.path_detail = "TCP over bond0".into();
    }
    assert_eq!(blamed(&report), ["slow-host node2"]);
}

#[test]
fn a_pe_that_fell_back_to_tcp_is_named() {
    for (pes, per_host, expected) in [(3, 3, "node0 [2]"), (8, 4, "node0 [2]"), (4, 2, "node1")] {
        let mut report = all_pairs(pes, per_host, |_, _| 1.0);
        for point in report.points.iter_mut().filter(|point| point.path == Path::SharedMemory) {
            if point.key.origin == 2 || point.key.target == 2 {
                point.path = Path::Network;
                scale(point, 0.5);
            }
        }
        assert_eq!(blamed(&report), [format!("slow-host {expected}")]);
    }
}

#[test]
fn a_direction_is_that_of_the_data() {
    for bidir in [false, true] {
        let cluster = Cluster { bidir, ..Cluster::default() };
        let mut report = cluster.run(0, |from, _| if from == 1 { 0.3 } else { 1.0 });
        assert_eq!(blamed(&report), ["slow-host node1"]);
        says(&analyse(&report).findings[0].text, "node1 is slow to send.");
        report.points.iter_mut().for_each(|point| point.key.op = "get".into());
        says(&analyse(&report).findings[0].text, "node1 is slow to receive.");
    }
}

#[test]
fn two_hosts_and_a_ring_say_what_they_cannot_tell() {
    let one_link = |from, to| if (from, to) == (0, 1) { 0.2 } else { 1.0 };
    let two = Cluster { hosts: 2, ..Cluster::default() };
    assert_eq!(blamed(&two.run(0, one_link)), ["slow-link node0? node1?"]);
    says(&analyse(&two.run(0, |_, _| 0.2)).not_compared.concat(), "With two hosts");

    let ring = Cluster { hosts: 5, pairs: Pairs::Ring, ..Cluster::default() };
    let neighbours = [1.0, 0.2, 0.2, 1.0, 1.0];
    assert_eq!(blamed(&ring.run(0, one_link)), ["slow-link node0? node1?"]);
    assert_eq!(blamed(&ring.run(0, slow_hosts(&[1.0, 0.2, 1.0, 1.0, 1.0]))), ["slow-host node1"]);
    let unsure = ["slow-link node0? node1? node2? node3?"];
    assert_eq!(blamed(&ring.run(0, slow_hosts(&neighbours))), unsure);

    let both_ways = Cluster { bidir: true, ..ring };
    let two = ["slow-host node1", "slow-host node2"];
    assert_eq!(blamed(&both_ways.run(0, slow_hosts(&neighbours))), two);
    let hidden = both_ways.run(0, slow_hosts(&[1.0, 0.2, 1.0, 0.2, 1.0]));
    says(&analyse(&hidden).not_compared.concat(), "node2: no link to a host that is not slow");
}

#[test]
fn an_incast_names_the_origin_and_not_the_target() {
    let incast = Cluster { traffic: Traffic::Incast, ..Cluster::default() };
    let found = blamed(&incast.run(0, slow_hosts(&[1.0, 0.3, 1.0, 0.3])));
    assert_eq!(found, ["slow-host node1", "slow-host node3"]);
}

#[test]
fn a_slow_switch_blames_no_host() {
    let racks = Cluster { hosts: 24, ..Cluster::default() };
    let report = racks.run(0, |from, to| if (from < 2) == (to < 2) { 1.0 } else { 0.3 });
    let findings = analyse(&report).findings;
    assert_eq!((findings.len(), findings[0].hosts.len(), findings[0].suspects.len()), (1, 0, 24));
}

#[test]
fn for_a_latency_it_is_the_long_time_that_is_slow() {
    let mut report = all_pairs(4, 1, |from, to| if from == 2 || to == 2 { 4.0 } else { 1.0 });
    report.points.iter_mut().for_each(|point| point.unit = Unit::Microseconds);
    assert_eq!(blamed(&report), ["slow-host node2"]);
}

#[test]
fn a_link_whose_interval_reaches_the_limit_is_not_accused() {
    let mut report = all_pairs(4, 1, |from, to| if (from, to) == (0, 1) { 0.5 } else { 1.0 });
    assert_eq!(blamed(&report), ["slow-link node0 node1"]);
    report.points[0].ci_high = Some(4.9);
    assert_eq!(blamed(&report), [""; 0]);
    says(&analyse(&report).not_compared.concat(), "too noisy to call slow");
}

#[test]
fn honest_differences_are_no_findings() {
    let mut caches = all_pairs(16, 16, |from, to| if from / 4 == to / 4 { 1.0 } else { 5.0 });
    caches.points.iter_mut().for_each(|point| point.unit = Unit::Microseconds);

    let mut bridged = all_pairs(4, 4, |from, to| if from / 2 == to / 2 { 10.0 } else { 1.0 });
    for point in &mut bridged.points {
        point.path = Path::GpuPeer;
        point.path_detail = if point.value > Some(100.0) { "NVLink" } else { "PCIe" }.into();
    }
    let far_from_port = all_pairs(8, 2, |from, to| if from % 2 + to % 2 > 0 { 0.6 } else { 1.0 });
    let one_freak = all_pairs(4, 1, |from, to| if (from, to) == (0, 1) { 2.0 } else { 1.0 });
    let mut unknown = all_pairs(4, 2, |_, _| 1.0);
    unknown.points.iter_mut().for_each(|point| point.path = Path::Unknown);
    for report in [caches, bridged, far_from_port, one_freak, unknown] {
        assert_eq!(blamed(&report), [""; 0]);
    }
}

#[test]
fn a_gpu_is_held_against_those_of_its_model() {
    let alone = |rank: u32| {
        let mut point =
            point("host-copy", "pinned", 1 << 20, [50.0, 25.0, 50.0, 12.0][rank as usize]);
        point.key.origin = rank;
        point.key.target = rank;
        point.key.source = Some("host".into());
        point.key.destination = Some(format!("gpu{}", rank % 2));
        point.path = Path::HostGpu;
        point
    };
    let mut report = report_on(4, 2, (0..4).map(alone).collect());
    for pe in &mut report.run.pes {
        let name = if pe.rank == 3 { "T4" } else { "H100" }.into();
        pe.gpu = Some(Gpu { ordinal: pe.rank % 2, name, ..Gpu::default() });
    }
    assert_eq!(blamed(&report), ["slow-gpu node0 [1]"]);
    says(&analyse(&report).not_compared.concat(), "1 point on a host-gpu path of T4, with no like");
}

#[test]
fn wrong_data_is_traced_to_its_host_and_a_crash_is_not_wrong_data() {
    let failing = |mut report: Report, wrong_data: bool, struck: fn(u32, u32) -> bool| {
        for point in report.points.iter_mut().filter(|p| struck(p.key.origin, p.key.target)) {
            *point = Point { wrong_data, ..point.clone().failed("expected 0x1, actual 0x3") };
        }
        blamed(&report)
    };
    let all = || all_pairs(4, 1, |_, _| 1.0);
    assert_eq!(failing(all(), true, |_, to| to == 2), ["wrong-data node2"]);
    assert_eq!(failing(all(), true, |from, to| from + to == 1), ["wrong-data node0? node1?"]);
    assert_eq!(failing(all(), false, |_, to| to == 2), [""; 0]);
    let incast = Cluster { hosts: 3, traffic: Traffic::Incast, ..Cluster::default() };
    let found = failing(incast.run(0, |_, _| 1.0), true, |_, _| true);
    assert_eq!(found, ["wrong-data node0? node1? node2?"]);
}

#[test]
fn the_odd_host_is_the_one_unlike_most_even_if_it_has_rank_0() {
    let mut report = all_pairs(6, 2, |_, _| 1.0);
    for pe in report.run.pes.iter_mut().filter(|pe| pe.rank % 2 == 1) {
        pe.environment.insert("UCX_NET_DEVICES".into(), Some("mlx5_1:1".into()));
    }
    assert_eq!(blamed(&report), [""; 0]);
    report.run.environment.insert("UCX_TLS".into(), "tcp".into());
    for pe in &mut report.run.pes[2..] {
        pe.environment.insert("UCX_TLS".into(), None);
    }
    assert_eq!(blamed(&report), ["odd-host node0"]);
    says(&analyse(&report).findings[0].text, "UCX_TLS is tcp against unset");
}

#[test]
fn noise_blames_no_healthy_host_and_hides_no_slow_one() {
    let sizes = [(2, 1, 200), (4, 1, 200), (5, 2, 50), (4, 8, 10), (64, 1, 5), (16, 8, 2)];
    for (hosts, per_host, seeds) in sizes {
        for (traffic, seed) in
            (0..seeds).flat_map(|s| [(Traffic::Alone, s), (Traffic::Concurrent, s)])
        {
            let case = format!("{hosts} hosts of {per_host}, {traffic}, seed {seed}");
            let noise = if hosts < 16 { 0.04 } else { 0.08 };
            let cluster = Cluster { hosts, per_host, traffic, noise, ..Cluster::default() };
            assert_eq!(blamed(&cluster.run(seed, |_, _| 1.0)), [""; 0], "{case}");
            if hosts > 2 {
                let mut shares = vec![1.0; hosts as usize];
                shares[1] = 0.15;
                shares[2] = 0.35;
                let found = blamed(&cluster.run(seed, slow_hosts(&shares)));
                assert_eq!(found, ["slow-host node1", "slow-host node2"], "{case}");
            }
        }
    }
}

#[test]
fn one_slow_host_is_the_only_finding_among_1024_noisy_pes() {
    let cluster =
        Cluster { hosts: 128, per_host: 8, noise: 0.08, bidir: true, ..Cluster::default() };
    let report = cluster.run(1, |from, _| if from == 77 { 0.4 } else { 1.0 });
    assert_eq!(blamed(&report), ["slow-host node77"]);
}

/// An allreduce at each rate, on the hosts or the rails of four hosts with four PEs each.
fn in_groups(by_rail: bool, path: Path, rates: [f64; 4]) -> Report {
    let group = |(number, rate): (u32, f64)| {
        let mut point = Point { path, ..point("allreduce", "sum", 1 << 20, rate) };
        point.key.ranks = Some(4);
        point.key.origin = if by_rail { number } else { 4 * number };
        point.key.target = point.key.origin + if by_rail { 12 } else { 3 };
        point
    };
    report_on(16, 4, (0..).zip(rates).map(group).collect())
}

#[test]
fn a_slow_group_is_named_as_a_whole() {
    let hosts = in_groups(false, Path::GpuPeer, [400.0, 100.0, 390.0, 410.0]);
    assert_eq!(blamed(&hosts), ["slow-gpu node1"]);
    says(&analyse(&hosts).findings[0].text, "The group of node1 runs at 25% of the expected");
    let rails = in_groups(true, Path::Network, [48.0, 49.0, 24.0, 48.5]);
    assert_eq!(blamed(&rails), ["slow-link node0? node1? node2? node3? [2, 6, 10, 14]"]);

    let mut detour = in_groups(false, Path::GpuPeer, [400.0, 400.0, 400.0, 200.0]);
    detour.points[3].path = Path::Network;
    assert_eq!(blamed(&detour), ["slow-host node3"]);
}

#[test]
fn even_groups_are_said_to_have_been_compared_and_wrong_data_names_its_own() {
    let mut report = in_groups(false, Path::SharedMemory, [5.0, 3.0, 5.5, 4.0]);
    let found = analyse(&report);
    assert!(found.findings.is_empty() && !found.not_compared.concat().contains("no links"));
    says(
        &found.compared.concat(),
        "allreduce at 1 MiB: 4 groups within a host against their median",
    );
    report.points[2] = Point { wrong_data: true, ..report.points[2].clone().failed("a word") };
    assert_eq!(blamed(&report), ["wrong-data node2"]);
    report.points.truncate(1);
    assert_eq!(analyse(&report), Default::default());
}
