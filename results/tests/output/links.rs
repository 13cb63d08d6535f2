use bench_defs::request::{Pairs, Traffic};
use linkgauge_results::render::Format;
use linkgauge_results::{Report, Unit};

use crate::made_up::*;
use crate::simulation::{self, Cost};
use crate::table::fits;

/// The lines that name something as slow.
fn slow(report: &Report) -> Vec<String> {
    let text = rendered(report, Format::Markdown);
    text.lines()
        .filter(|line| line.contains("% of the usual"))
        .map(|line| line[2..].into())
        .collect()
}

#[test]
fn a_network_is_not_slow_for_being_slower_than_shared_memory() {
    let report = all_pairs(8, 2, |_, _| 1.0);
    assert_eq!(slow(&report), [""; 0]);
    let text = rendered(&report, Format::Table);
    says(&text, "2 5.00 5.00 - 20.0 5.00 5.00 5.00 5.00");
    says(&text, "network 1 MiB 48 5.000 5.000 5.000 yes");
    says(&text, "None is slow");
}

#[test]
fn a_slow_host_a_slow_pe_and_a_slow_link_are_each_named_once() {
    let report = all_pairs(32, 2, |from, to| match (from, to) {
        _ if from / 2 != to / 2 && (from / 2 == 3 || to / 2 == 3) => 0.2,
        (10, _) if to != 11 => 0.4,
        (0, 2) => 0.5,
        _ => 1.0,
    });
    let expected = [
        "host node3: 20% of the usual network speed (60 of 60 links in, 60 of 60 links out); in put at 1 MiB",
        "PE 10 on node5: 40% of the usual network speed (28 of 28 links out); in put at 1 MiB",
        "link from PE 0 on node0 to PE 2 on node1: 50% of the usual network speed (2.500 GB/s); in put at 1 MiB",
    ];
    assert_eq!(slow(&report), expected);
}

#[test]
fn one_slow_host_of_three_is_found_though_most_links_are_its_own() {
    let found = slow(&all_pairs(3, 1, |from, to| if from == 2 || to == 2 { 0.1 } else { 1.0 }));
    assert!(found.len() == 1 && found[0].starts_with("host node2: 10%"), "{found:?}");
}

#[test]
fn unknown_paths_between_hosts_are_not_held_against_those_within_one() {
    let mut report = all_pairs(4, 2, |_, _| 1.0);
    for point in &mut report.points {
        (point.path, point.path_detail) = Default::default();
    }
    assert_eq!(slow(&report), [""; 0]);
    says(&rendered(&report, Format::Table), "unknown (between hosts) 1 MiB 8");
}

#[test]
fn for_a_latency_it_is_the_long_time_that_is_slow() {
    let mut report = all_pairs(4, 1, |from, to| if (from, to) == (1, 2) { 4.0 } else { 1.0 });
    report.points.iter_mut().for_each(|point| point.unit = Unit::Microseconds);
    let found = slow(&report);
    assert!(
        found.len() == 1 && found[0].contains("PE 1 on node1 to PE 2 on node2: 25%"),
        "{found:?}"
    );
}

#[test]
fn a_link_whose_interval_reaches_the_others_is_not_accused() {
    let mut report = all_pairs(4, 1, |from, to| if (from, to) == (0, 1) { 0.5 } else { 1.0 });
    report.points[0].ci_high = Some(4.9);
    says(&rendered(&report, Format::Table), "Too noisy to call slow");
    assert_eq!(slow(&report), [""; 0]);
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
    says(&large.table, "host node2: 20% of the usual network speed (960 of 960 links out)");
}

#[test]
fn a_ring_of_1024_pes_is_a_short_summary() {
    let table = simulation::run(1024, Pairs::Ring).table;
    fits(&table, 70);
    says(&table, "1024 on 128 hosts");
    says(&table, "link from PE 23 on node2 to PE 24 on node3: 20%");
}
