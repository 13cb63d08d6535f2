//! What makes a table readable: marks that mean something, units without rows of zeros, and host names.

use linkgauge_results::render::Format;

use crate::made_up::{all_pairs, default_sweep, point, rendered, report, says, squeezed};

#[test]
fn on_a_busy_machine_only_what_is_much_worse_is_marked() {
    let mut busy = default_sweep();
    for (index, point) in busy.points.iter_mut().enumerate() {
        let value = point.value.unwrap();
        let reach = if index == 3 { 0.2 } else { 0.04 };
        point.ci_low = Some(value * (1.0 - reach));
        point.ci_high = Some(value * (1.0 + reach));
        point.noisy = true;
    }
    let table = squeezed(&rendered(&busy, Format::Table));
    says(&table, "the usual 95% interval is +-4.0%. ~ is over 3 times as wide.");
    assert_eq!(table.matches('~').count(), 2, "{table}");
}

#[test]
fn tiny_rates_are_given_in_megabytes() {
    let slow = report(vec![point("put-bw", "put", 1, 0.000008143), point("put-bw", "put", 2, 0.5)]);
    let table = squeezed(&rendered(&slow, Format::Table));
    for words in ["median MB/s", "1 B 0.008143 0.008094 - 0.008192", "2 B 500.0"] {
        says(&table, words);
    }
    assert!(!table.contains("GB/s"), "{table}");
}

#[test]
fn rows_of_pairs_name_their_hosts() {
    let table = squeezed(&rendered(&all_pairs(4, 2, |_, _| 1.0), Format::Table));
    says(&table, "PE 1 -> 2 node0 -> node1 network");
    says(&table, "PE 2 -> 3 node1 shared-memory");
}
