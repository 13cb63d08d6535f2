//! A benchmark finds the process and its CUDA context as they would be had nothing run before it.

use std::fs;

use linkgauge_tests::{c_library, need_gpu};
use serde_json::Value;
use tempfile::TempDir;

use crate::runs::{QUICKLY, job, report};

#[test]
fn earlier_benchmarks_leave_no_setting_busy_thread_or_buffer_behind() {
    let Some(()) = need_gpu() else { return };
    let folder = TempDir::new().unwrap();
    let shim = folder.path().join("gpu_state.so");
    let Some(()) = c_library(include_str!("../shims/gpu_state.c"), &shim) else { return };
    // Each PE's state after `async-copy`, which runs last.
    let states = |earlier: &str| -> Vec<Value> {
        let file = folder.path().join("state");
        fs::write(&file, "").unwrap();
        let mut job = job(&format!(
            "run {earlier} async-copy --np 2 --gpus 0,0 -b 64K -e 64K -n 2 -w 0 {QUICKLY}"
        ));
        report(job.env("LD_PRELOAD", &shim).env("GPU_STATE", &file), 0);
        let lines = fs::read_to_string(file).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let most_free = |states: &[Value]| {
        states.iter().filter_map(|state| state["free_mib"].as_i64()).max().unwrap()
    };

    let alone = states("");
    for earlier in [
        "-a add --transport nvshmem atomic-bw put-lat",
        "-a add --transport cuda-ipc atomic-bw put-lat",
        "prefetch host-copy",
    ] {
        let after = states(earlier);
        assert_eq!(after.len(), 2);
        for state in &after {
            assert_eq!(state["settings"], alone[0]["settings"], "after {earlier}");
        }
        // The code of a library's kernels stays loaded.
        let kept = most_free(&alone) - most_free(&after);
        assert!(kept < 256, "{kept} MiB of the GPU stay taken after {earlier}");
    }
}
