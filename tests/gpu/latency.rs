//! A latency is that of the operation, with none of the kernel's own arithmetic in it.

use std::collections::HashMap;

use linkgauge_tests::{Yardstick, need_gpu, value};
use serde_json::Value;

use crate::runs::{TRANSPORTS, assert_measured, points};

/// All 13 atomics, and transfers of `sizes`, with both PEs on one GPU.
fn latencies(transport: &str, sizes: &str) -> Vec<Value> {
    let benchmarks = "atomic-lat put-lat get-lat";
    let points = points(&format!(
        "run {benchmarks} {sizes} --gpus 0,0 --transport {transport} --budget 0.02"
    ));
    assert_measured(&points);
    points
}

/// The time of the chains in `yardstick.cu` that do what `op` does on `transport`.
fn bare(chains: &HashMap<String, f64>, transport: &str, op: &str) -> f64 {
    let chain = |name: &str| chains[&format!("{name}_chain 8")];
    // Each call of NVSHMEM loads the peer's address, which after a fence is a round trip to the L2.
    let look_up = if transport == "nvshmem" { chain("fetch_add") } else { 0.0 };
    match op {
        "put" | "get" => look_up + chain("copy_fence"),
        "inc" | "add" | "and" | "or" | "xor" if transport == "cuda-ipc" => chain("add_fence"),
        // These are instructions that fetch, though nothing reads their answer.
        "inc" | "add" | "and" | "or" | "xor" | "set" => look_up + chain("swap_fence"),
        "compare_swap" => chain("compare_swap"),
        _ => chain("fetch_add"),
    }
}

#[test]
fn the_median_and_the_percentiles_agree() {
    let Some(()) = need_gpu() else { return };
    for transport in TRANSPORTS {
        for point in latencies(transport, "-b 8 -e 32K -f 64") {
            let median = value(&point);
            let [p50, p99] = ["p50", "p99"].map(|name| point["singles"][name].as_f64().unwrap());
            let name = format!("{transport} {} of {} B", point["op"], point["size_bytes"]);
            assert!((p50 / median - 1.0).abs() < 0.04, "{name}: median {median}, p50 {p50}");
            assert!(median < 1.01 * p99, "{name}: median {median}, p99 {p99}");
        }
    }
}

#[test]
fn a_latency_is_near_that_of_a_bare_chain() {
    let Some(()) = need_gpu() else { return };
    let Some(yardstick) = Yardstick::build() else { return };
    let chains = yardstick.run("latency");
    // NVSHMEM's calls have arithmetic and branches of their own.
    for (transport, most) in [("cuda-ipc", 1.15), ("nvshmem", 1.4)] {
        for point in latencies(transport, "-b 8 -e 8") {
            let op = point["op"].as_str().unwrap();
            let ratio = value(&point) / bare(&chains, transport, op);
            assert!(
                (0.88..most).contains(&ratio),
                "{transport} {op} takes {ratio:.3} of {chains:?}"
            );
        }
    }
}
