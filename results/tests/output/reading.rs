//! What makes a table readable: marks that mean something, units without rows of zeros, and host names.

use linkgauge_results::compare::{DEFAULT_THRESHOLD, Order, Side, compare};
use linkgauge_results::history::Archive;
use linkgauge_results::render::{Format, Options, comparison, history};
use linkgauge_results::setup::SlurmJob;
use linkgauge_results::{Report, logs};

use crate::fields::PAGES;
use crate::made_up::*;

/// 2027-01-02T03:04:05Z.
const STARTED: f64 = 1_798_859_045.0;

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

/// Launch `number` on four hosts at 0.000008 GB/s, with `node2`'s links at `factor` of that.
fn crawling(number: u32, factor: f64) -> Report {
    let noise = 1.0 + f64::from(number % 3) / 1e4;
    let of_link = |from, to| 1.6e-6 * noise * if from == 2 || to == 2 { factor } else { 1.0 };
    let mut report = all_pairs(4, 1, of_link);
    report.run.started = Some(STARTED + 60.0 * f64::from(number));
    report.run.slurm = Some(SlurmJob { id: (70 + number / 10).to_string(), ..SlurmJob::default() });
    report
}

fn compared(format: Format, change: impl Fn(&mut Report)) -> String {
    let side = |name: &str, first: u32, factor| Side {
        name: name.into(),
        launches: (first..first + 12).map(|number| crawling(number, factor)).collect(),
    };
    let mut sides = vec![side("old", 0, 1.0), side("new", 12, 0.5)];
    sides[1].launches.iter_mut().for_each(change);
    let found = compare(sides, Order::Unknown, DEFAULT_THRESHOLD);
    let mut out = Vec::new();
    comparison::render(&found, format, &Options::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn over_time(format: Format) -> String {
    let mut archive = Archive::default();
    for number in 0..24 {
        archive.add(number.to_string(), crawling(number, if number < 12 { 1.0 } else { 0.5 }));
    }
    let mut out = Vec::new();
    let found = archive.history(DEFAULT_THRESHOLD);
    history::render(&found, format, &Options::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// These fields of the first row.
fn first_row(csv: &str, names: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let row: std::collections::HashMap<String, String> =
        reader.deserialize().next().unwrap().unwrap();
    names.split(' ').map(|name| row[name].clone()).collect()
}

#[test]
fn no_table_and_no_plot_has_a_row_of_zeros() {
    for format in PAGES {
        // Findings are sentences, and have their own units.
        let result = rendered(&crawling(0, 1.0), format).replace("0.000008000 GB", "");
        for page in [result, compared(format, |_| ()), over_time(format)] {
            assert!(page.contains("MB") && !page.contains("0.0000"), "{page}");
        }
    }
}

#[test]
fn a_matrix_names_the_hosts_of_its_rows_and_of_columns_that_have_no_row() {
    let table = rendered(&crawling(0, 0.5), Format::Table);
    says(&table, "median MB/s, origins down and targets across PE host 0 1 2 3");
    says(&table, "1 node1 0.0080 - 0.0040 0.0080");
    let halves = report_on(4, 2, vec![link(0, 2, 2, 1.0), link(1, 3, 2, 1.0)]);
    says(&rendered(&halves, Format::Table), "PE host 2 (node1) 3 (node1) 0 node0 5.00 -");
    says(&rendered(&all_pairs(32, 1, |_, _| 1.0), Format::Table), "2-3 node2 and 1 more 5.00");
    says(&rendered(&all_pairs(3, 3, |_, _| 1.0), Format::Table), "across PE 0 1 2 0 -");
}

#[test]
fn a_comparison_names_hosts_where_both_sides_had_the_same() {
    let table = compared(Format::Table, |_| ());
    says(&table, "new: put-bw (MB/s)");
    says(&table, "put PE 0 -> 2 (node0 -> node2) 1 MiB 0.008001 0.004000 0.5000");
    says(&table, "All of them involve node2.");
    let moved = compared(Format::Table, |launch| launch.run.pes[2].host = "spare".into());
    says(&moved, "put PE 0 -> 1 (node0 -> node1) 1 MiB");
    says(&moved, "put PE 0 -> 2 1 MiB");
}

#[test]
fn a_history_names_the_host_that_its_changes_share() {
    let table = over_time(Format::Table);
    says(&table, "All of them involve node2.");
    says(&table, "put-bw put PE 0 -> 2 (node0 -> node2), 1 MiB 0.008001 0.004000 MB/s 0.500");
}

#[test]
fn the_rows_of_a_comparison_and_of_a_history_have_their_start_job_and_hosts() {
    let hosts = "node0, node1, node2, node3";
    let csv = compared(Format::Csv, |_| ());
    let own = first_row(&csv, "started job hosts origin_host target_host");
    assert_eq!(own, ["2027-01-02T03:16:05Z", "71, 72", hosts, "node0", "node1"]);
    let baseline = first_row(&csv, "baseline_started baseline_job baseline_hosts speedup");
    assert_eq!(baseline, ["2027-01-02T03:04:05Z", "70, 71", hosts, "1.0"]);
    let change = first_row(&over_time(Format::Csv), "started job hosts target_host speedup");
    assert_eq!(change, ["2027-01-02T03:16:05Z", "71", hosts, "node2", "0.5"]);
}

#[test]
fn junit_and_other_tools_layouts_are_dated_and_still_read() {
    let mut sum = point("allreduce", "sum", 1024, 2.0);
    sum.key.ranks = Some(2);
    sum.key.dtype = Some("float32".into());
    sum.time_us = Some(0.51);
    sum.algbw = Some(2.0);
    let mut report = report(vec![point("put-bw", "put", 8, 1.0), sum]);
    report.run.started = Some(STARTED);
    let junit = rendered(&report, Format::Junit);
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let suite = junit.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    assert_eq!(suite.attribute("timestamp"), Some("2027-01-02T03:04:05Z"));
    for (format, lead, value) in [(Format::Nvshmem, "", 1.0), (Format::Nccl, "# ", 2.0)] {
        let text = rendered(&report, format);
        let dated = text.lines().filter(|line| line.contains("2027"));
        assert_eq!(Vec::from_iter(dated), [format!("{lead}Started: 2027-01-02T03:04:05Z")]);
        let read = logs::read(text.as_bytes()).unwrap().remove(0);
        assert_eq!((read.points[0].value, read.warnings), (Some(value), vec![]), "{text}");
    }
}

#[test]
fn of_a_large_survey_a_comparison_shows_the_links_that_got_slower() {
    let side = |name: &str, factor: f64| {
        let launch = |number: u32| {
            let noise = 1.0 + f64::from(number) / 1e3;
            let of_link = |from, to| match (from, to) {
                (9, 7) => factor.sqrt(),
                (3, 4) => factor.recip(),
                _ => 1.0,
            };
            all_pairs(12, 1, |from, to| noise * of_link(from, to))
        };
        Side { name: name.into(), launches: (0..8).map(launch).collect() }
    };
    let found =
        compare(vec![side("old", 1.0), side("new", 0.25)], Order::Blocks, DEFAULT_THRESHOLD);
    let mut out = Vec::new();
    comparison::render(&found, Format::Table, &Options::default(), &mut out).unwrap();
    let table = String::from_utf8(out).unwrap();
    says(&table, "The 30 of 132 points that changed the most");
    let rows = Vec::from_iter(table.lines().filter(|line| line.starts_with("  put PE")));
    assert_eq!(rows.len(), 30, "{table}");
    says(rows[0], "(node9 -> node7)");
    says(rows[1], "(node3 -> node4)");
}
