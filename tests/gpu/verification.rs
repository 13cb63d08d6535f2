//! A kernel that gets one operation wrong, and says nothing, is caught.
//!
//! The kernels' sources are text in the worker. In a copy of it, edits of the same length make them
//! include `unfaithful.cuh`, which NVRTC finds in the working directory.

use std::collections::BTreeSet;
use std::fs;

use linkgauge_tests::{Cores, command, matching, need_gpu, share_cores, worker_path};
use serde_json::json;
use tempfile::TempDir;

use crate::runs::{BETWEEN_PES, QUICKLY, TRANSPORTS, job, list, report};

const EDITS: [(&str, &str); 3] = [
    ("#include \"atomics.cuh\"", "#include \"planted.cuh\""),
    ("at a time.\n#include \"latency.cuh\"", "at a time.\n#include \"harming.cuh\""),
    ("= piece_at(b, ", "= wrong_at(b, "),
];
const ATOMICS: &str = "atomic-bw atomic-lat";

/// A folder with an unfaithful worker.
struct Planted {
    folder: TempDir,
    _cores: Cores,
}

impl Planted {
    /// The fault strikes the audit, or else the timed batches.
    fn new(fault: &str, audit: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let mut code = fs::read(worker_path()).unwrap();
        for (old, new) in EDITS {
            let places =
                code.windows(old.len()).enumerate().filter(|(_, text)| *text == old.as_bytes());
            let places: Vec<usize> = places.map(|(at, _)| at).collect();
            assert!(!places.is_empty(), "the worker has no {old:?}");
            for at in places {
                code[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
        fs::write(folder.path().join("edited"), code).unwrap();
        // A program cannot start while it is open for writing, as it may be in another test's fork.
        let installed = command("install", "edited linkgauge-worker").current_dir(&folder).status();
        assert!(installed.unwrap().success());
        for (name, atomics) in [("planted.cuh", 1), ("harming.cuh", 0)] {
            let settings = format!(
                "#define FAULT {fault}\n#define AUDIT {audit}\n#define ATOMICS {atomics}\n"
            );
            fs::write(folder.path().join(name), settings + include_str!("unfaithful.cuh")).unwrap();
        }
        Self { folder, _cores: share_cores() }
    }

    /// What passed all the same, as `atomic-bw add` or `put-lat put`.
    fn unharmed(&self, transport: &str, benchmarks: &str) -> BTreeSet<String> {
        let folder = self.folder.path();
        let mut job = job(&format!(
            "run {benchmarks} -b 800 -e 800 -n 4 -w 0 {QUICKLY} --transport {transport}"
        ));
        job.arg("--worker").arg(folder.join("linkgauge-worker"));
        let points =
            list(&report(job.current_dir(folder).env("XDG_CACHE_HOME", folder), 1)["points"]);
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
