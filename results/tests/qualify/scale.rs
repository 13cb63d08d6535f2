//! Rounds, accuracy and memory on large clusters.

use linkgauge_results::qualify::Tally;

use crate::accuracy::{detection, false_alarms};
use crate::simulated::Simulated;

#[test]
fn of_1024_hosts_those_that_are_a_fifth_slow_are_named_within_30_rounds() {
    let found = detection(1024, 50);
    assert!(found.named * 100 >= found.planted * 99, "{found:?}");
    assert!(found.wronged == 0 && found.most_rounds <= 30, "{found:?}");
}

#[test]
fn healthy_clusters_pass() {
    for (hosts, clusters) in [(1024, 100), (16, 100), (5, 200), (2, 200)] {
        assert!(false_alarms(hosts, clusters) * 100 <= clusters, "{hosts} hosts");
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
