//! Rounds, accuracy and memory on large clusters. `--nocapture` shows the figures.

use linkgauge_results::qualification::Verdict;
use linkgauge_results::qualify::Tally;

use crate::simulated::Simulated;

#[test]
fn of_1024_hosts_those_that_are_a_fifth_slow_are_named_within_30_rounds() {
    let (mut planted, mut named, mut most_rounds) = (0, 0, 0);
    for seed in 0..50 {
        let mut cluster = Simulated::new(1024, seed);
        let slow = cluster.plant();
        let judged = cluster.qualify();
        assert!(judged.bad_hosts.iter().all(|host| slow.contains(host)), "seed {seed}");
        planted += slow.len();
        named += judged.bad_hosts.len();
        most_rounds = most_rounds.max(cluster.rounds);
    }
    println!("named {named} of {planted} slow hosts and no other, in at most {most_rounds} rounds");
    assert!(named * 100 >= planted * 99 && most_rounds <= 30);
}

#[test]
fn healthy_clusters_pass() {
    for (hosts, clusters) in [(1024, 100), (16, 100), (5, 200), (2, 200)] {
        let judged = (0..clusters).map(|seed| Simulated::new(hosts, seed).qualify());
        let others = judged.filter(|one| one.verdict != Verdict::Pass || !one.findings.is_empty());
        let others = others.count() as u64;
        println!(
            "{others} of {clusters} healthy clusters of {hosts} hosts had a finding or no pass"
        );
        assert!(others * 100 <= clusters);
    }
}

#[test]
fn ten_times_the_hosts_take_at_most_15_times_the_memory() {
    let [small, large] = [1000, 10_000].map(|hosts| {
        let mut cluster = Simulated::new(hosts, 1);
        cluster.plant();
        allocation_counter::measure(|| drop(cluster.report()))
    });
    assert!(large.bytes_max <= 15 * small.bytes_max, "{small:?} {large:?}");
    assert!(large.count_total <= 15 * small.count_total, "{small:?} {large:?}");
}

#[test]
fn a_burn_in_keeps_no_more_after_many_passes_than_after_a_few() {
    let kept = |passes: u64| {
        let mut cluster = Simulated::new(6, 1);
        cluster.noise = 0.0;
        let mut tally = Tally::default();
        let used = allocation_counter::measure(|| {
            for number in 0..passes {
                cluster.slow_down(2, if number % 2 == 0 { 0.5 } else { 0.0 });
                cluster.add_pass(&mut tally, number);
            }
        });
        used.bytes_current as f64
    };
    assert!(kept(4200) <= 1.02 * kept(2100));
}
