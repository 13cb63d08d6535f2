//! Running linkgauge, and reading what it reports.

use std::collections::BTreeSet;
use std::process::Command;

use linkgauge_tests::{Execute, linkgauge, value};
use serde_json::Value;

pub const TRANSPORTS: [&str; 2] = ["nvshmem", "cuda-ipc"];
pub const BETWEEN_PES: &str = "atomic-bw atomic-lat put-bw get-bw put-lat get-lat";
pub const WITH_DATA: &str = "allreduce allgather reduce-scatter alltoall broadcast";
/// For work that waits out the GPU's time slices.
pub const BRIEFLY: &str = "-n 2 -w 0 --budget 0.001";
pub const QUICKLY: &str = "--budget 0.003";

/// `linkgauge ARGUMENTS --format json`. Jobs run side by side, so Open MPI must not bind them all to the first cores.
pub fn job(arguments: &str) -> Command {
    let mut job = linkgauge(&format!("{arguments} --format json"));
    job.envs(UNBOUND);
    job
}

/// For Open MPI 4, and for 5.
pub const UNBOUND: [(&str, &str); 2] = [
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

/// The report of a job that must end with `code`.
#[track_caller]
pub fn report(job: &mut Command, code: i32) -> Value {
    job.finish().exits(code).json()
}

/// The points of a job that must succeed.
#[track_caller]
pub fn points(arguments: &str) -> Vec<Value> {
    list(&report(&mut job(arguments), 0)["points"])
}

pub fn list(array: &Value) -> Vec<Value> {
    array.as_array().unwrap().clone()
}

/// The texts that the records have in `field`.
pub fn texts<'a>(records: &'a [Value], field: &str) -> BTreeSet<&'a str> {
    records.iter().filter_map(|record| record[field].as_str()).collect()
}

/// Asserts that a text, or one in a list, holds `part`.
#[track_caller]
pub fn assert_holds(field: &Value, part: &str) {
    assert!(field.to_string().contains(part), "no {part:?} in {field}");
}

/// Asserts that there are points, and that each has a verified value.
#[track_caller]
pub fn assert_measured(points: &[Value]) {
    assert!(!points.is_empty(), "no such points");
    for point in points {
        assert!(point["status"] == "ok" && point["verified"] == true, "{point}");
        assert!(value(point) > 0.0, "{point}");
    }
}

#[test]
fn a_healthy_card_passes_qualify() {
    let Some(()) = linkgauge_tests::need_gpu() else { return };
    let ended = linkgauge_tests::linkgauge("qualify").finish().exits(0);
    ended.prints("copies between host and GPU").prints("No network was judged");
}
