use bench_defs::size;
use linkgauge_results::render::{Format, Options};
use linkgauge_results::{Path, Point, Report, Status};

use crate::made_up::*;

fn table(report: &Report) -> String {
    rendered(report, Format::Table)
}

#[track_caller]
pub fn fits(text: &str, lines: usize) {
    let widest = text.lines().map(str::len).max().unwrap();
    assert!(text.lines().count() <= lines && widest <= 110, "{widest} columns:\n{text}");
}

#[test]
fn the_default_sweep_is_a_grid_and_its_peaks() {
    let text = table(&default_sweep());
    fits(&text, 55);
    says(
        &text,
        "4 MiB 0.500 0.510 0.520 0.530 0.540 0.550 0.560 0.570 0.580 0.590 0.600 0.610 0.620",
    );
    says(&text, "compare_swap 4 MiB 0.6200 0.6163 - 0.6237 77.50 yes");
    says(&text, "Result: 260 points, all verified.");
    let mut noisy = default_sweep();
    noisy.points.retain(|point| point.key.size_bytes > 16);
    noisy.points.iter_mut().for_each(|point| point.noisy = true);
    fits(&table(&noisy), 55);
    let all = rendered_with(
        &default_sweep(),
        Format::Table,
        Options { all_rows: true, ..Options::default() },
    );
    assert_eq!(all.lines().filter(|line| line.ends_with("yes")).count(), 260);
}

#[test]
fn failed_waived_and_noisy_points_are_told_from_good_ones() {
    let mut report = default_sweep();
    for point in &mut report.points {
        match (point.key.op.as_str(), point.key.size_bytes) {
            ("fetch_or", _) => *point = point.clone().failed("word 0 holds 1, not 3"),
            ("set" | "swap", _) => *point = point.clone().waived("load gdrdrv"),
            ("inc", 0x40_0000) => point.noisy = true,
            ("add", 0x40_0000) => point.warnings.push("too good".into()),
            _ => {}
        }
    }
    let text = table(&report);
    says(&text, "4 MiB ~0.500 0.510 !0.520 0.530 0.540 0.550 0.560 FAILED 0.580 0.590 0.620");
    says(&text, "atomic-bw add, PE 0 -> 1, 4 MiB: too good");
    says(&text, "fetch_or, PE 0 -> 1, 20 sizes from 8 B to 4 MiB. At 8 B: word 0 holds 1, not 3");
    says(&text, "atomic-bw set, swap (40 points): load gdrdrv");
    says(&text, "!! Result: 260 points: 200 verified, 20 FAILED, 40 waived.");
}

#[test]
fn it_says_what_the_numbers_are_worth() {
    let same_gpu =
        Point { path: Path::SameGpu, verified: false, ..point("atomic-bw", "add", 8, 1.0) };
    let text = table(&Report { complete: false, ..report(vec![same_gpu]) });
    says(&text, "that GPU is measured, not a link");
    says(&text, "!! This result is incomplete");
    says(&text, "!! Not verified");
}

#[test]
fn a_latency_has_its_tail_and_a_histogram_of_every_operation() {
    let mut report = report(vec![latency("fetch_add", 2.0)]);
    let text = table(&report);
    says(&text, "batch p50 p99 verified 8 B 2.000 1.988 - 2.012 512 2.125 4.000 yes");
    says(&text, "the mean of a batch");
    says(&text, "4.000 - 200.0 |# 10");
    let bins = text.lines().filter(|line| line.contains(" |"));
    assert_eq!(
        bins.map(|bin| bin.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(),
        1000
    );
    report.points[0].rounds_per_sample = Some(1);
    says(&table(&report), "is one operation");
}

#[test]
fn routes_are_a_matrix_for_each_host() {
    let text = table(&report_on(2, 1, [prefetch(0, 2), prefetch(1, 1)].concat()));
    says(
        &text,
        "64 MiB on node0 (PE 0), median GB/s: op from to host to gpu0 to gpu1 prefetch host - 12.0 13.0",
    );
    says(&text, "prefetch gpu1 31.0 32.0 -");
    says(
        &text,
        "64 MiB on node1 (PE 1), median GB/s: op from to host to gpu0 prefetch host - 12.0",
    );
    fits(&table(&report(prefetch(0, 8))), 50);
}

#[test]
fn a_new_benchmark_with_many_series_stays_compact() {
    let mut points = Vec::new();
    for index in 0..90 {
        for size in size::sweep(4 << 10, 1 << 30, 2) {
            let mut point =
                point("novel", &format!("op{}", index % 6), size, f64::from(100 + index));
            point.key.memory = Some(format!("kind{}", index / 18));
            point.key.variant = Some(format!("mode{}", index / 6 % 3));
            points.push(point);
        }
    }
    let text = table(&report(points));
    fits(&text, 35);
    says(&text, "kind4 mode2 184 185 186 187 188 189");
}

#[test]
fn a_sweeps_peak_is_not_set_beside_another_series_only_size() {
    let mut points: Vec<_> =
        (1..=40).map(|size| point("novel", "swept", size, size as f64)).collect();
    points.push(point("novel", "single", 7, 3.0));
    let text = table(&report(points));
    says(&text, "swept 7 B 7.000 6.958 - 7.042 875.0 yes single 7 B 3.000");
}

#[test]
fn a_point_that_is_there_twice_is_shown_twice() {
    let mut report = default_sweep();
    report.points.push(point("atomic-bw", "inc", 4 << 20, 7.777));
    let text = table(&report);
    says(&text, "inc 4 MiB 0.5000");
    says(&text, "inc 4 MiB 7.777");
}

#[test]
fn each_case_has_its_result_and_reason() {
    let cases = vec![
        case("d8", Status::Ok, None),
        case("d16", Status::Failed, Some("byte 3 was overwritten")),
        case("d32", Status::Waived, Some("no GPU")),
    ];
    let text = table(&Report { cases, ..report(Vec::new()) });
    says(&text, "pass d8 0 FAIL d16 0 (1) waived d32 0 (2) (1) byte 3 was overwritten (2) no GPU");
    says(&text, "!! Result: 3 cases: 1 passed, 1 FAILED, 1 waived.");
}
