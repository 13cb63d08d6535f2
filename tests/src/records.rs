//! Picking points and cases out of a JSON report.

use serde_json::Value;

use crate::{Execute, linkgauge};

/// The points of `linkgauge run ARGUMENTS`, which must succeed.
#[track_caller]
pub fn points_of(arguments: &str) -> Vec<Value> {
    let report = linkgauge(&format!("run {arguments} --format json")).finish().exits(0).json();
    report["points"].as_array().unwrap().clone()
}

/// The records that have every field of the object `fields`.
pub fn matching(records: &[Value], fields: Value) -> Vec<Value> {
    let fields = fields.as_object().unwrap();
    let matches = |record: &&Value| fields.iter().all(|(name, wanted)| record[name] == *wanted);
    records.iter().filter(matches).cloned().collect()
}

#[track_caller]
pub fn value(point: &Value) -> f64 {
    point["value"].as_f64().unwrap_or_else(|| panic!("no value in {point}"))
}

/// The rate of a link whose TCP payload is that of `flow`, in Mbit/s.
pub fn wire_rate(flow: &Value) -> f64 {
    value(flow) * 8e3 * 1514.0 / 1448.0
}
