//! The fields that only a collective's point has.

use linkgauge_results::render::Format;
use linkgauge_results::{Key, Point, Status, store};

use crate::fields::{PAGES, csv_rows};
use crate::made_up::*;

/// An all-reduce of four ranks, whose bus bandwidth is 1.5 times its algorithm bandwidth.
fn allreduce(dtype: &str, in_place: bool) -> Point {
    let plain = point("allreduce", "sum", 1 << 20, 12.0);
    let key = Key { target: 3, ranks: Some(4), dtype: Some(dtype.into()), in_place, ..plain.key };
    Point { key, time_us: Some(131.072), algbw: Some(8.0), mops: None, ..plain }
}

#[test]
fn time_and_algorithm_bandwidth_stand_beside_the_bus_bandwidth() {
    let report = report_on(4, 1, vec![allreduce("float32", false), allreduce("int64", true)]);
    let table = rendered(&report, Format::Table);
    says(&table, "dtype buffers size median bus GB/s 95% interval time us algbw GB/s verified");
    says(&table, "int64 in place 1 MiB 12.00 11.93 - 12.07 131.1 8.000 yes");
    for format in PAGES {
        says(&rendered(&report, format), "131.1");
    }
    let cells = |row: usize| {
        ["dtype", "in_place", "time_us", "algbw"].map(|name| csv_rows(&report)[row][name].clone())
    };
    assert_eq!(cells(0), ["float32", "false", "131.072", "8.0"]);
    assert_eq!(cells(1), ["int64", "true", "131.072", "8.0"]);
    assert_eq!(store::read_from(rendered(&report, Format::Json).as_bytes()).unwrap(), report);
}

#[test]
fn other_points_have_none_of_the_fields() {
    let json = rendered(&default_sweep(), Format::Json);
    for field in ["dtype", "in_place", "time_us", "algbw"] {
        assert!(!json.contains(field), "{field}");
    }
}

#[test]
fn a_failed_collective_shows_no_time() {
    let failed = Point { status: Status::Failed, ..allreduce("float32", false) };
    let report = report_on(4, 1, vec![failed]);
    assert!(!rendered(&report, Format::Table).contains("131.1"));
    let stored = store::read_from(rendered(&report, Format::Json).as_bytes()).unwrap();
    assert_eq!((stored.points[0].time_us, stored.points[0].algbw), (None, None));
}
