//! A kernel that gets one operation wrong, and says nothing, is caught.

use std::collections::BTreeSet;

use linkgauge_tests::{matching, need_gpu};
use serde_json::json;

use crate::edited::Edited;
use crate::runs::{BETWEEN_PES, QUICKLY, TRANSPORTS, list, report};

const EDITS: [(&str, &str); 4] = [
    ("#include \"atomics.cuh\"", "#include \"planted.cuh\""),
    ("at a time.\n#include \"latency.cuh\"", "at a time.\n#include \"harming.cuh\""),
    ("= piece_at(b, ", "= wrong_at(b, "),
    ("put_with_signal(b, ", "put_with_faults(b, "),
];
const ATOMICS: &str = "atomic-bw atomic-lat";

struct Planted(Edited);

impl Planted {
    /// The fault strikes the audit, or else the timed batches.
    fn new(fault: &str, audit: bool) -> Self {
        let edited = Edited::new(&EDITS);
        for (name, atomics) in [("planted.cuh", 1), ("harming.cuh", 0)] {
            let settings = format!(
                "#define FAULT {fault}\n#define AUDIT {audit}\n#define ATOMICS {atomics}\n"
            );
            edited.add_header(name, &(settings + include_str!("unfaithful.cuh")));
        }
        Self(edited)
    }

    /// What passed all the same, as `atomic-bw add` or `put-lat put`.
    fn unharmed(&self, transport: &str, benchmarks: &str) -> BTreeSet<String> {
        let mut job = self.0.job(&format!(
            "run {benchmarks} -b 800 -e 800 -n 4 -w 0 {QUICKLY} --transport {transport}"
        ));
        let points = list(&report(&mut job, 1)["points"]);
        for point in points.iter().filter(|point| point["status"] != "ok") {
            let reason = point["reason"].as_str().unwrap();
            let parts = ["PE 0 -> PE 1", "offset", "expected 0x", "actual 0x"];
            assert!(parts.iter().all(|part| reason.contains(part)), "{point}");
            assert!(
                point["status"] == "failed"
                    && point["value"].is_null()
                    && point["verified"] == false
            );
        }
        let name = |point: serde_json::Value| {
            ["benchmark", "op"].map(|field| point[field].as_str().unwrap()).join(" ")
        };
        matching(&points, json!({"status": "ok"})).into_iter().map(name).collect()
    }
}

fn names(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn rates_and_latencies(ops: &[&str]) -> BTreeSet<String> {
    ops.iter().flat_map(|op| [format!("atomic-bw {op}"), format!("atomic-lat {op}")]).collect()
}

/// A timed batch of theirs has no fourth slot to strike.
const TRANSFER_LATENCIES: [&str; 2] = ["put-lat put", "get-lat get"];

#[test]
fn a_dropped_operation_shows_in_the_audit() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("drop", true);
    for transport in TRANSPORTS {
        assert_eq!(planted.unharmed(transport, BETWEEN_PES), names(&[]), "{transport}");
    }
}

#[test]
fn a_dropped_operation_shows_in_a_timed_batch_where_there_is_an_order() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("drop", false);
    let mut expected = names(&TRANSFER_LATENCIES);
    assert_eq!(planted.unharmed("cuda-ipc", BETWEEN_PES), expected);
    // NVSHMEM's `set` may end on any value that was written.
    expected.insert("atomic-bw set".into());
    assert_eq!(planted.unharmed("nvshmem", BETWEEN_PES), expected);
}

#[test]
fn a_misplaced_atomic_or_an_overlong_transfer_shows() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("misplace", false);
    for transport in TRANSPORTS {
        assert_eq!(
            planted.unharmed(transport, BETWEEN_PES),
            names(&TRANSFER_LATENCIES),
            "{transport}"
        );
    }
}

#[test]
fn a_repeated_atomic_shows_unless_twice_is_the_same_as_once() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("repeat", false);
    let idempotent = rates_and_latencies(&["and", "or", "set"]);
    for transport in TRANSPORTS {
        assert_eq!(planted.unharmed(transport, ATOMICS), idempotent, "{transport}");
    }
}

#[test]
fn a_wrong_fetched_value_shows_also_when_threads_race() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("wrong_value", false);
    let fetch_nothing = rates_and_latencies(&["inc", "add", "and", "or", "xor", "set"]);
    let racing = "atomic-bw --contend -a add,fetch_inc,fetch_add,fetch_xor,swap";
    for transport in TRANSPORTS {
        assert_eq!(planted.unharmed(transport, ATOMICS), fetch_nothing, "{transport}");
        assert_eq!(planted.unharmed(transport, racing), names(&["atomic-bw add"]), "{transport}");
    }
}

#[test]
fn a_signal_without_its_data_shows() {
    let Some(()) = need_gpu() else { return };
    let planted = Planted::new("drop", false);
    for transport in TRANSPORTS {
        assert_eq!(planted.unharmed(transport, "ping-pong-lat"), names(&[]), "{transport}");
    }
}
