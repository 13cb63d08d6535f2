use bench_defs::request::{Pairs, Traffic};
use linkgauge_results::render::Format;

use crate::made_up::*;
use crate::simulation::{self, Cost};
use crate::table::fits;

#[test]
fn a_network_is_not_slow_for_being_slower_than_shared_memory() {
    let report = all_pairs(8, 2, |_, _| 1.0);
    let text = rendered(&report, Format::Table);
    says(&text, "2 node1 5.00 5.00 - 20.0 5.00 5.00 5.00 5.00");
    says(&text, "network 1 MiB 48 5.000 5.000 5.000 yes");
    says(&text, "48 links between hosts against the best of them, 5.000 GB/s; 0 under 75%");
}

#[test]
fn unknown_paths_between_hosts_are_not_held_against_those_within_one() {
    let mut report = all_pairs(4, 2, |_, _| 1.0);
    for point in &mut report.points {
        point.path = Default::default();
        point.path_detail.clear();
    }
    says(&rendered(&report, Format::Table), "unknown (between hosts) 1 MiB 8");
}

#[test]
fn an_incast_has_a_sum_only_if_every_origin_has_a_value() {
    let mut report = report_on(4, 1, (1..4).map(|from| link(from, 0, 1, 1.0)).collect());
    report.points.iter_mut().for_each(|point| point.key.traffic = Traffic::Incast);
    says(&rendered(&report, Format::Table), "sum GB/s sum Mop/s 1 MiB 3 15.00 1875");
    report.points[1] = report.points[1].clone().failed("a word is wrong");
    says(&rendered(&report, Format::Table), "sum GB/s 1 MiB 3 FAILED");
}

#[test]
fn only_pairs_that_ran_at_once_between_two_hosts_are_added_up() {
    let concurrent = |mut report: linkgauge_results::Report| {
        report.points.iter_mut().for_each(|point| point.key.traffic = Traffic::Concurrent);
        rendered(&report, Format::Table)
    };
    let halves = report_on(6, 3, (0..3).map(|from| link(from, from + 3, 3, 1.0)).collect());
    assert!(!rendered(&halves, Format::Table).contains("Totals"));
    says(&concurrent(halves), "pairs sum GB/s sum Mop/s node0 node1 1 MiB 3 15.00 1875");
    // Of the four pairs from one host to the other, two run at a time.
    says(&concurrent(all_pairs(4, 2, |_, _| 1.0)), "node0 node1 1 MiB 2 10.00");
}

#[test]
fn allocations_and_memory_grow_in_proportion_to_the_pairs() {
    let [small, large] = [32, 128].map(|pes| simulation::run(pes, Pairs::All));
    let growth = large.pairs as f64 / small.pairs as f64;
    for (small, large) in small.costs.iter().zip(&large.costs) {
        let grew = |of: fn(&Cost) -> u64| of(large) as f64 / of(small).max(1) as f64 / growth;
        // A table that doubles as it grows may be caught just after doing so.
        assert!(
            grew(|cost| cost.allocations) < 1.1 && grew(|cost| cost.peak_bytes) < 2.0,
            "{}: {small:?} {large:?}",
            large.step
        );
    }
    fits(&large.table, 70);
    says(&large.table, "node2 is slow to send. 960 links between hosts run at 20%");
}

#[test]
fn a_ring_of_1024_pes_is_a_short_summary() {
    let table = simulation::run(1024, Pairs::Ring).table;
    fits(&table, 70);
    says(&table, "1024 on 128 hosts");
    says(&table, "link from PE 23 on node2 to PE 24 on node3 runs at 20%");
}
