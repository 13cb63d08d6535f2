//! What is concluded from each kind of fault.

use linkgauge_results::health::{Counter, Meaning};
use linkgauge_results::qualification::Verdict::{self, Fail, Pass, Unknown};
use linkgauge_results::qualify::{FaultKind, Tally};

use crate::simulated::{RATE, Simulated, name};
use crate::titles;

/// With each of several seeds.
#[track_caller]
pub fn assert_gives(
    hosts: usize,
    plant: impl Fn(&mut Simulated),
    verdict: Verdict,
    expected: &[&str],
) {
    for seed in 0..5 {
        let mut cluster = Simulated::new(hosts, seed);
        plant(&mut cluster);
        let judged = cluster.qualify();
        let context = format!("seed {seed}: {:#?} {:#?}", judged.findings, judged.not_compared);
        assert_eq!(titles(&judged), expected, "{context}");
        assert_eq!(judged.verdict, verdict, "{context}");
    }
}

#[test]
fn slow_hosts_are_named_even_where_they_are_the_most() {
    let three =
        |cluster: &mut Simulated| [0, 2, 3].into_iter().for_each(|h| cluster.slow_down(h, 0.25));
    assert_gives(5, three, Fail, &["slow-host 0", "slow-host 2", "slow-host 3"]);
    let mut cluster = Simulated::new(200, 1);
    (10..190).for_each(|host| cluster.slow_down(host, 0.25));
    assert_eq!(cluster.qualify().bad_hosts, Vec::from_iter((10..190).map(name)));
}

#[test]
fn hosts_that_are_all_slow_need_a_yardstick_and_the_report_says_so() {
    let all = |cluster: &mut Simulated| (0..4).for_each(|host| cluster.slow_down(host, 0.5));
    let with = |more: fn(&mut Simulated)| {
        move |cluster: &mut Simulated| {
            all(cluster);
            more(cluster);
        }
    };
    assert_gives(4, with(|c| c.is_rdma = true), Fail, &["slow-host 0 1 2 3"]);
    assert_gives(4, with(|c| c.expectations.bandwidth = Some(RATE)), Fail, &["slow-host 0 1 2 3"]);
    assert_gives(4, |c| c.expectations.latency = Some(1.0), Fail, &["slow-host 0 1 2 3"]);
    let mut cluster = Simulated::new(4, 0);
    all(&mut cluster);
    assert!(cluster.qualify().not_compared.iter().any(|gap| gap.contains("takes --expect-bw")));
}

#[test]
fn each_kind_of_fault_is_told_apart_in_a_small_cluster_and_a_large_one() {
    let plant = |cluster: &mut Simulated| {
        cluster.is_rdma = true;
        cluster.nodes[0].fault = Some((FaultKind::WrongData, 1.0));
        cluster.nodes[1].fault = Some((FaultKind::BlackHole, 1.0));
        cluster.nodes[2].dies = Some(3);
        cluster.nodes[3].is_lossy = true;
        cluster.nodes[4].delay = 10.0;
        cluster.nodes[5].slow_in = 0.3;
    };
    let expected = [
        "wrong-data 0",
        "unreachable-host 1",
        "unreachable-host 2",
        "lossy-host 3",
        "slow-host 4",
        "slow-host 5",
    ];
    [8, 300].into_iter().for_each(|hosts| assert_gives(hosts, plant, Fail, &expected));
}

#[test]
fn wrong_data_that_comes_and_goes_never_passes() {
    assert_gives(
        12,
        |c| c.nodes[7].fault = Some((FaultKind::WrongData, 0.6)),
        Fail,
        &["wrong-data 7"],
    );
}

#[test]
fn a_link_is_blamed_and_not_its_ends() {
    for share in [0.0, 0.5] {
        let plant = |cluster: &mut Simulated| _ = cluster.links.insert([1, 3], share);
        assert_gives(6, plant, Fail, &["slow-link 1 3"]);
        let mut cluster = Simulated::new(6, 0);
        plant(&mut cluster);
        assert!(cluster.qualify().bad_hosts.is_empty());
    }
}

#[test]
fn without_a_sound_host_to_go_by_there_are_only_suspects() {
    let dead = Some((FaultKind::Unreachable, 1.0));
    assert_gives(2, |c| c.nodes[0].fault = dead, Fail, &["slow-link ?0 ?1"]);
    assert_gives(2, |c| c.nodes[0].slow_out = 0.5, Fail, &["slow-link ?0 ?1"]);
    let most = |cluster: &mut Simulated| (1..3).for_each(|host| cluster.nodes[host].fault = dead);
    assert_gives(3, most, Fail, &["unreachable-host ?0 ?1 ?2"]);
    assert_gives(3, |c| (1..3).for_each(|host| c.nodes[host].dies = Some(2)), Unknown, &[]);
}

#[test]
fn what_could_not_be_measured_is_neither_blamed_nor_passed() {
    let lacks =
        |cluster: &mut Simulated| cluster.nodes[1].fault = Some((FaultKind::Unavailable, 1.0));
    assert_gives(5, lacks, Unknown, &[]);
    assert_gives(2, lacks, Unknown, &[]);
    assert_gives(1, |_| (), Unknown, &[]);
    assert_gives(6, |cluster| cluster.jams = true, Unknown, &["slow-link ?0 ?3"]);
    let cut_short = |cluster: &mut Simulated| {
        cluster.slow_down(1, 0.5);
        cluster.stops = 6;
    };
    assert_gives(5, cut_short, Unknown, &[]);
    // All rates fall after the screen, as when another job starts.
    let drifts = |cluster: &mut Simulated| {
        cluster.slow_down(1, 0.2);
        cluster.drift = (7, 0.5);
    };
    let mut cluster = Simulated::new(5, 0);
    drifts(&mut cluster);
    let judged = cluster.qualify();
    assert_eq!((judged.verdict, judged.bad_hosts.len()), (Unknown, 0));
}

type LeafOf = fn(usize) -> usize;

fn in_leaves(hosts: usize, seed: u64, leaf_of: LeafOf, uplink: f64) -> Simulated {
    let mut cluster = Simulated::new(hosts, seed);
    cluster.nodes.iter_mut().enumerate().for_each(|(host, node)| node.leaf = leaf_of(host));
    cluster.uplink = uplink * RATE;
    cluster
}

#[test]
fn the_groups_around_a_thin_uplink_are_found_among_a_few_hosts() {
    let cases: [(usize, LeafOf, f64); 7] = [
        (4, |host| host % 2, 1.0),
        (6, |host| host / 3, 1.0),
        (6, |host| host % 2, 0.5),
        (7, |host| usize::from(host % 3 == 1), 0.5),
        (12, |host| host % 3, 0.5),
        (16, |host| host / 8, 4.0),
        (16, |host| host / 4, 1.0),
    ];
    for (hosts, leaf_of, uplink) in cases {
        let judged = in_leaves(hosts, 1, leaf_of, uplink).qualify();
        assert_eq!((judged.verdict, titles(&judged)), (Pass, vec!["bottleneck".into()]), "{hosts}");
        let leaves = linkgauge_results::group_by(0..hosts, |&host| leaf_of(host));
        let names = leaves.into_iter().map(|(_, leaf)| Vec::from_iter(leaf.into_iter().map(name)));
        assert_eq!(judged.findings[0].groups, Vec::from_iter(names), "{hosts} {uplink}");
    }
}

#[test]
fn an_oversubscribed_network_hides_no_slow_host_and_fails_only_against_an_expected_rate() {
    for has_topology in [true, false] {
        let cluster = |expected| {
            let mut cluster = in_leaves(512, 2, |host| host / 32, 8.0);
            cluster.has_topology = has_topology;
            cluster.expectations.bandwidth = expected;
            cluster
        };
        let judged = cluster(None).qualify();
        assert_eq!((judged.verdict, titles(&judged)), (Pass, vec!["bottleneck".into()]));
        assert_eq!(judged.findings[0].groups.len(), if has_topology { 16 } else { 0 });
        let bisection = judged.rails[0].bisection.unwrap() / (8.0 * 8.0 * RATE);
        assert!((0.85..=1.0).contains(&bisection), "{bisection}");
        assert_eq!(cluster(Some(RATE)).qualify().verdict, Fail);
        let mut with_one = cluster(None);
        with_one.slow_down(31, 0.2);
        assert_eq!(titles(&with_one.qualify()), ["slow-host 31", "bottleneck"]);
    }
}

#[test]
fn a_gpu_is_held_against_its_like_and_against_its_link() {
    let with = |rates: &'static [f64]| {
        move |c: &mut Simulated| c.nodes.iter_mut().zip(rates).for_each(|(n, &r)| n.gpus = vec![r])
    };
    assert_gives(1, with(&[55.0]), Pass, &[]);
    assert_gives(1, with(&[27.0]), Fail, &["slow-gpu 0"]);
    assert_gives(3, with(&[55.0, 44.0, 54.0]), Fail, &["slow-gpu 1"]);
    // The work between the two is waived.
    assert_gives(1, |cluster| cluster.nodes[0].gpus = vec![55.0; 2], Unknown, &[]);
}

#[test]
fn only_a_counter_of_real_errors_is_a_fault() {
    let grows = |device: &'static str, meaning, value| {
        let name = "errors".into();
        let counter = Counter { device: device.into(), name, meaning, value, is_saturated: false };
        move |cluster: &mut Simulated| cluster.nodes[1].counter = Some(counter.clone())
    };
    assert_gives(3, grows("nic0", Meaning::Error, 1), Fail, &["lossy-host 1"]);
    assert_gives(3, grows("GPU 0000:13:00.0", Meaning::Throttled, 900), Fail, &["slow-gpu 1"]);
    assert_gives(3, grows("nic0", Meaning::Corrected, 3), Pass, &[]);
    assert_gives(3, grows("nic0", Meaning::Congestion, 1 << 20), Pass, &[]);
}

#[test]
fn a_burn_in_says_what_came_and_went_and_fails_for_it() {
    let mut cluster = Simulated::new(4, 0);
    let mut tally = Tally::default();
    for (number, share) in (0..).zip([0.0, 0.5, 0.5, 0.0, 0.5]) {
        cluster.slow_down(2, share);
        cluster.add_pass(&mut tally, number);
    }
    cluster.slow_down(2, 0.0);
    cluster.add_pass(&mut tally, 5);
    let (judged, _) = tally.finish();
    let spans = Vec::from_iter(judged.episodes.iter().map(|one| (one.came, one.went)));
    assert_eq!(spans, [(60.0, Some(180.0)), (240.0, Some(300.0))]);
    assert_eq!((judged.verdict, judged.passes, judged.bad_hosts), (Fail, 6, vec![name(2)]));
}
