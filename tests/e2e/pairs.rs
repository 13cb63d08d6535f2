//! Jobs of eight PEs.

use std::collections::BTreeSet;

use linkgauge_tests::{Execute, linkgauge};
use serde_json::Value;

use crate::points::{QUICKLY, assert_measured, ops_with, points};

fn pairs(report: &Value) -> BTreeSet<(u64, u64)> {
    let rank = |point: &Value, end: &str| point[end].as_u64().unwrap();
    points(report).iter().map(|point| (rank(point, "origin"), rank(point, "target"))).collect()
}

fn run(arguments: &str) -> Value {
    linkgauge(&format!("run --np 8 -b 64 -e 64 -n 20 -w 0 {arguments} {QUICKLY}"))
        .finish()
        .exits(0)
        .json()
}

#[test]
fn all_pairs_are_measured_alone_or_together() {
    let all: BTreeSet<_> = (0..8)
        .flat_map(|origin| (0..8).map(move |target| (origin, target)))
        .filter(|(a, b)| a != b)
        .collect();
    for flags in ["--pairs all --transport shm", "--pairs all --concurrent --transport mpi"] {
        let report = run(&format!("atomic-bw -a fetch_xor {flags}"));
        assert_measured(&report, 56, "shared-memory");
        assert_eq!(pairs(&report), all);
    }
}

#[test]
fn a_ring_closes() {
    let report = run("get-bw --pairs ring --concurrent --bidir --transport ucx");
    assert_measured(&report, 8, "shared-memory");
    assert_eq!(pairs(&report), (0..8).map(|origin| (origin, (origin + 1) % 8)).collect());
}

#[test]
fn under_incast_everyone_hits_pe_0_and_only_compare_swap_is_waived() {
    for flags in ["--transport shm", "--transport mpi --contend"] {
        let report = run(&format!("atomic-bw put-bw --incast {flags}"));
        assert_eq!(
            (ops_with(&report, "ok").len(), ops_with(&report, "waived")),
            (13, vec!["compare_swap"])
        );
        assert_eq!(pairs(&report), (1..8).map(|origin| (origin, 0)).collect());
    }
}
