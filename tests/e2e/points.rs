//! Reading the points of a JSON report.

pub use linkgauge_tests::wire_rate;
use serde_json::Value;

/// Ends each point after its first six samples.
pub const QUICKLY: &str = "--budget 0.001 --format json";

pub const OPS: [&str; 13] = [
    "inc",
    "fetch_inc",
    "add",
    "fetch_add",
    "and",
    "fetch_and",
    "or",
    "fetch_or",
    "xor",
    "fetch_xor",
    "set",
    "swap",
    "compare_swap",
];

pub fn points(report: &Value) -> &[Value] {
    report["points"].as_array().unwrap()
}

pub fn text<'a>(point: &'a Value, field: &str) -> &'a str {
    point[field].as_str().unwrap_or_else(|| panic!("no {field} in {point}"))
}

/// The `op` of each point that has `status`, without repeats in a row.
pub fn ops_with<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let matching = points(report).iter().filter(|point| point["status"] == status);
    let mut ops: Vec<&str> = matching.map(|point| text(point, "op")).collect();
    ops.dedup();
    ops
}

/// Asserts that there are `count` points, each verified, with a value inside its interval, over `path`.
#[track_caller]
pub fn assert_measured(report: &Value, count: usize, path: &str) {
    assert_eq!(points(report).len(), count);
    for point in points(report) {
        assert!(
            point["status"] == "ok" && point["verified"] == true && point["path"] == path,
            "{point}"
        );
        let [low, value, high] =
            ["ci_low", "value", "ci_high"].map(|field| point[field].as_f64().unwrap());
        assert!(0.0 < low && low <= value && value <= high, "{point}");
    }
}
