//! On shared memory, each timed operation finds its data in the target's cache.

use std::collections::BTreeSet;

use linkgauge_tests::{Execute, Mpi, linkgauge, repository};
use serde_json::Value;

use crate::points::{QUICKLY, assert_measured, points};

/// The one point of a run, and the offsets that its last batch went to, in order.
fn last_batch(arguments: &str) -> Option<(Value, Vec<u64>)> {
    let mpi = Mpi::open_mpi()?;
    let visits = tempfile::NamedTempFile::new().unwrap();
    let mut run = mpi.alone(&format!("run {arguments} -a fetch_add --transport mpi {QUICKLY}"));
    run.env("LD_PRELOAD", mpi.shim("shims/visits.c")).env("VISITS", visits.path());
    let report = run.finish().exits(0).json();
    assert_measured(&report, 1, "shared-memory");
    let text = std::fs::read_to_string(visits.path()).unwrap();
    let offsets = text.trim().lines().last().unwrap().split_whitespace();
    Some((points(&report)[0].clone(), offsets.map(|offset| offset.parse().unwrap()).collect()))
}

fn distinct(numbers: impl Iterator<Item = u64>) -> usize {
    numbers.collect::<BTreeSet<_>>().len()
}

#[test]
fn a_latency_goes_to_each_page_once_and_in_no_order() {
    for benchmark in ["atomic-lat", "put-lat -b 8 -e 8", "get-lat -b 100 -e 100"] {
        let Some((point, offsets)) = last_batch(benchmark) else { return };
        assert_eq!(point["cache"], "target");
        assert_eq!(distinct(offsets.iter().map(|offset| offset / 4096)), 256, "{benchmark}");
        assert_eq!(offsets.len(), 256);
        let strides = offsets.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        assert!(distinct(strides) > 128, "{offsets:?}");
    }
}

#[test]
fn a_rate_goes_to_each_line_once() {
    for benchmark in
        ["atomic-bw -e 8", "atomic-bw -b 64K -e 64K", "put-bw -e 1", "get-bw -b 8 -e 8"]
    {
        let Some((point, offsets)) = last_batch(benchmark) else { return };
        assert_eq!(point["cache"], "target");
        assert_eq!((offsets.len(), distinct(offsets.iter().map(|at| at / 64))), (4096, 4096));
    }
}

#[test]
fn the_origins_cache_is_one_word_again_and_again() {
    let Some((point, offsets)) = last_batch("atomic-lat --cache origin") else { return };
    assert_eq!(point["cache"], "origin");
    assert_eq!((offsets.len() >= 6, distinct(offsets.into_iter())), (true, 1));
}

#[test]
fn the_users_rounds_are_kept_although_they_take_several_batches() {
    let sweep = "atomic-bw put-lat -a xor -b 1K -e 256K -f 256 -n 300 -w 7 --transport shm";
    let report = linkgauge(&format!("run {sweep} {QUICKLY}")).finish().exits(0).json();
    assert_measured(&report, 4, "shared-memory");
    assert!(points(&report).iter().all(|point| point["rounds_per_sample"] == 300), "{report}");
}

#[test]
fn a_result_from_before_the_choice_counts_as_the_origins() {
    let old = repository().join("results/tests/fixtures/format-1.jsonl");
    let report = linkgauge("show --format json").arg(old).finish().json();
    let is_shared = |point: &&Value| point["path"] == "shared-memory" && point["status"] == "ok";
    let caches: Vec<&Value> =
        points(&report).iter().filter(is_shared).map(|p| &p["cache"]).collect();
    assert!(!caches.is_empty() && caches.iter().all(|&cache| cache == "origin"), "{caches:?}");
}
