//! OSU's and nccl-tests' layouts, and comparisons with those tools' logs.

use bench_defs::request::Traffic;
use linkgauge_results::compare::{Comparison, Order, Side, compare};
use linkgauge_results::render::Format;
use linkgauge_results::{Key, Point, Report, Status, Unit, logs};
use regex_lite::Regex;

use crate::made_up::*;

/// 4000 B on four ranks in 2 us.
fn collective(benchmark: &str, op: &str, busbw: f64) -> Point {
    let plain = point(benchmark, op, 4000, busbw);
    let dtype = Some("float32".into());
    let key = Key {
        target: 3,
        ranks: Some(4),
        dtype,
        memory: Some("host".into()),
        width_bits: None,
        ..plain.key
    };
    Point { key, time_us: Some(2.0), algbw: Some(2.0), mops: None, ..plain }
}

fn allreduce() -> Point {
    collective("allreduce", "sum", 3.0)
}

fn allgather() -> Point {
    collective("allgather", "allgather", 1.5)
}

fn send(benchmark: &str, value: f64, unit: Unit) -> Point {
    let plain = point(benchmark, "send", 8, value);
    Point { key: Key { width_bits: None, ..plain.key }, unit, ..plain }
}

fn printed(points: Vec<Point>, format: Format) -> String {
    rendered(&report_on(4, 1, points), format)
}

fn read(log: &str) -> Vec<Report> {
    logs::read(log.as_bytes()).unwrap()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(&format!("(?m){pattern}")).unwrap();
    pattern.captures_iter(text).map(|found| found[1].into()).collect()
}

#[test]
fn osus_layout_has_its_units_and_sizes() {
    let cases = [
        (send("send-lat", 1.25, Unit::Microseconds), "Latency", "Avg Latency(us)", "8 1.25"),
        (
            send("send-bw", 0.5, Unit::GigabytesPerSecond),
            "Bandwidth",
            "Bandwidth (MB/s)",
            "8 500.00",
        ),
        (
            send("send-bw", 4e-6, Unit::GigabytesPerSecond),
            "Bandwidth",
            "Bandwidth (MB/s)",
            "8 0.00400",
        ),
        (allreduce(), "Allreduce Latency", "Avg Latency(us)", "4000 2.00"),
        (allgather(), "Allgather Latency", "Avg Latency(us)", "1000 2.00"),
    ];
    for (point, title, column, row) in cases {
        let text = printed(vec![point], Format::Osu);
        says(&text, &format!("# OSU MPI {title} Test v7.4 # Measured by: linkgauge"));
        says(&text, &format!("# Size {column} Validation {row} Pass"));
        assert_eq!(captures(r"^(\d+\s+\S+).*Pass$", &text).len(), 1);
    }
}

#[test]
fn only_verified_points_pass_in_osus_layout() {
    let unverified = printed(vec![Point { verified: false, ..allreduce() }], Format::Osu);
    assert!(unverified.contains("4000") && !unverified.contains("Pass"));
    let failed = printed(vec![allreduce().failed("wrong data")], Format::Osu);
    assert!(failed.starts_with("# linkgauge FAILED: allreduce") && !failed.contains("Pass"));
}

#[test]
fn nccls_rows_have_thirteen_cells_whichever_halves_were_measured() {
    let in_place = Point { key: Key { in_place: true, ..allreduce().key }, ..allreduce() };
    let cases = [
        (vec![allreduce()], "4000 1000 float sum -1 2.00 2.00 3.00 0 N/A N/A N/A N/A #"),
        (vec![in_place.clone()], "4000 1000 float sum -1 N/A N/A N/A N/A 2.00 2.00 3.00 0 #"),
        (vec![allreduce(), in_place], "sum -1 2.00 2.00 3.00 0 2.00 2.00 3.00 0 #"),
        (vec![allgather()], "4000 250 float none -1 2.00 2.00 1.50 0 N/A N/A N/A N/A #"),
    ];
    for (points, row) in cases {
        let busbw = points[0].value.unwrap();
        let text = printed(points, Format::Nccl);
        says(&text, &format!("{row} Out of bounds values : 0 OK"));
        assert_eq!(captures(r"^# Avg bus bandwidth +: (\S+)", &text), [format!("{busbw:.6}")]);
    }
}

#[test]
fn no_footer_says_ok_once_anything_has_failed() {
    let wrong = Point { wrong_data: true, ..allgather().failed("wrong data") };
    let reports = [
        report_on(4, 1, vec![allreduce(), wrong]),
        report_on(
            4,
            1,
            vec![allreduce(), send("send-lat", 1.0, Unit::Microseconds).failed("hung")],
        ),
        Report { complete: false, ..report_on(4, 1, vec![allreduce()]) },
        report_on(4, 1, vec![allreduce().waived("no GPU")]),
    ];
    for report in reports {
        let text = rendered(&report, Format::Nccl);
        says(&text, "FAILED # Avg bus bandwidth : 0");
        assert!(!text.contains("OK"), "{text}");
        let back = logs::read(text.as_bytes()).unwrap_or_default();
        assert!(back.iter().all(|launch| launch.status() == Status::Failed), "{text}");
    }
}

#[test]
fn work_that_the_tool_does_not_do_gets_no_row() {
    let variant =
        Point { key: Key { variant: Some("x".into()), ..allreduce().key }, ..allreduce() };
    for format in [Format::Osu, Format::Nccl] {
        let text = printed(vec![variant.clone(), point("memset", "fill", 4000, 9.0)], format);
        assert_eq!(captures("^# (Left out)", &text).len(), 2, "{text}");
        assert!(text.lines().all(|line| line.starts_with('#')), "{text}");
    }
}

#[test]
fn both_layouts_read_back_as_the_same_work() {
    let work = |point: &Point| (point.key.clone(), point.value, point.time_us);
    let points = vec![allreduce(), allgather()];
    for format in [Format::Osu, Format::Nccl] {
        let back = read(&printed(points.clone(), format)).remove(0);
        assert!(back.complete && back.warnings.is_empty(), "{back:?}");
        let expected = Vec::from_iter(points.iter().map(work));
        assert_eq!(Vec::from_iter(back.points.iter().map(work)), expected);
    }
}

fn against(log: &str, ours: Vec<Point>) -> Comparison {
    let theirs = Side { name: "theirs".into(), launches: read(log) };
    let ours = Side { name: "ours".into(), launches: vec![report_on(4, 1, ours)] };
    compare(vec![theirs, ours], Order::Unknown, 0.02)
}

const OSU_ALLGATHER: &str = "# OSU MPI Allgather Latency Test v7.4\n# Datatype: MPI_CHAR.\n\
    # Size Avg Latency(us)\n1000 4.00\n";

#[test]
fn a_log_without_ranks_is_compared_on_a_stated_assumption() {
    let assumes = |found: &Comparison| found.warnings.concat().contains("to have had 4 ranks");
    let found = against(OSU_ALLGATHER, vec![allgather()]);
    assert!((found.comparisons[0].speedup - 2.0).abs() < 1e-9 && assumes(&found));
    let told = against(&format!("# Ranks: 4\n{OSU_ALLGATHER}"), vec![allgather()]);
    assert!(told.comparisons.len() == 1 && !assumes(&told));
}

#[test]
fn other_ranks_and_other_sums_are_not_compared() {
    let eight = Point { key: Key { ranks: Some(8), target: 7, ..allgather().key }, ..allgather() };
    let sums_of_bytes = OSU_ALLGATHER.replace("Allgather", "Allreduce").replace("1000", "4000");
    let cases = [
        against(
            &format!("# Ranks: 2\n{}", OSU_ALLGATHER.replace("1000", "2000")),
            vec![allgather()],
        ),
        against(OSU_ALLGATHER, vec![allgather(), eight]),
        against(&sums_of_bytes, vec![allreduce()]),
    ];
    assert_eq!(cases.map(|found| found.comparisons.len()), [0; 3]);
    assert_eq!(
        against(&sums_of_bytes.replace("CHAR", "FLOAT"), vec![allreduce()]).comparisons.len(),
        1
    );
}

/// Pairs that each moved 0.5 GB/s of 8 B at once.
fn at_once(pairs: &[(u32, u32)]) -> Vec<Point> {
    let pair = |&(origin, target): &(u32, u32)| {
        let mut point = send("send-bw", 0.5, Unit::GigabytesPerSecond);
        let memory = Some("host".into());
        point.key = Key { origin, target, memory, traffic: Traffic::Concurrent, ..point.key };
        point.settings.window = Some(64);
        point
    };
    pairs.iter().map(pair).collect()
}

const HALVES: [(u32, u32); 2] = [(0, 2), (1, 3)];
const OSU_MBW_MR: &str = "# OSU MPI Multiple Bandwidth / Message Rate Test v7.4\n\
    # [ pairs: 2 ] [ window size: 64 ]\n# Size MB/s Messages/s\n8 500.00 62500000.00\n";

#[test]
fn halves_that_ran_at_once_print_as_osu_mbw_mr() {
    let text = printed(at_once(&HALVES), Format::Osu);
    says(&text, "Multiple Bandwidth / Message Rate Test v7.4 # [ pairs: 2 ] [ window size: 64 ]");
    says(&text, "# Size MB/s Messages/s Validation 8 1000.00 125000000.00 Pass");
    assert!(!text.contains("Left out"), "{text}");
    assert_eq!(against(&text, at_once(&HALVES)).comparisons[0].speedup, 1.0);
}

#[test]
fn a_total_is_compared_with_that_of_as_many_pairs() {
    let found = against(OSU_MBW_MR, at_once(&HALVES));
    assert!((found.comparisons[0].speedup - 2.0).abs() < 1e-9 && found.gaps.is_empty());
    let more = OSU_MBW_MR.replace("pairs: 2", "pairs: 4");
    assert!(against(&more, at_once(&HALVES)).comparisons.is_empty());
}

#[test]
fn a_failed_or_missing_pair_or_another_pattern_gives_no_total() {
    let mut failed = at_once(&HALVES);
    failed[1] = failed[1].clone().failed("wrong data");
    let ring = at_once(&[(0, 1), (2, 3), (1, 2), (3, 0)]);
    for (points, remark) in
        [(failed, "FAILED"), (at_once(&HALVES[..1]), "FAILED"), (ring, "Left out")]
    {
        let text = printed(points.clone(), Format::Osu);
        assert!(text.contains(remark) && !text.contains("Pass"), "{text}");
        assert!(against(OSU_MBW_MR, points).comparisons.is_empty());
    }
}

#[test]
fn half_of_perftests_round_trip_is_compared_with_a_ping_pong() {
    let mut ours = send("ping-pong-lat", 2.0, Unit::Microseconds);
    ours.key = Key { op: "put_signal".into(), memory: Some("gpu".into()), ..ours.key };
    let log = "#shmem_put_ping_lat\nsize(B) scope latency (us)\n8 None 4.000000\n";
    assert_eq!(against(log, vec![ours.clone()]).comparisons[0].speedup, 1.0);
    let with_atomic = log.replace("put_ping", "at_ping");
    assert!(against(&with_atomic, vec![ours]).comparisons.is_empty());
}

#[test]
fn both_layouts_keep_the_date_of_the_launch() {
    let mut report = report_on(4, 1, vec![allreduce()]);
    report.run.started = Some(86_400.5);
    for format in [Format::Osu, Format::Nccl] {
        let text = rendered(&report, format);
        says(&text, "# Started: 1970-01-02T00:00:00Z");
        assert_eq!(read(&text)[0].run.started, Some(86_400.0));
    }
}
