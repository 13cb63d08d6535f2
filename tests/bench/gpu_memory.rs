//! The benchmarks within one PE, as ratios to other programs that take turns with them on one GPU.
//!
//! `./dev bench gpu_memory [NVBANDWIDTH]`, where NVBANDWIDTH is NVIDIA's program of that name.

use std::process::ExitCode;

use linkgauge_tests::{
    Execute, Ratios, Yardstick, bench_argument, command, matching, need_gpu, points_of, value,
};
use serde_json::{Value, json};

const LAUNCHES: usize = 3;
const MIB: u64 = 1 << 20;

/// The rate of the best point that has `fields`.
fn best(points: &[Value], fields: Value) -> f64 {
    let measured = matching(&matching(points, fields), json!({"status": "ok"}));
    measured.iter().map(value).fold(0.0, f64::max)
}

/// The first GPU's rate in one of nvbandwidth's tests.
fn nvbandwidth(program: &str, test: &str) -> f64 {
    let log = command(program, &format!("-b 256 -t {test}")).finish().exits(0).stdout;
    let row = log.lines().find_map(|line| line.strip_prefix(" 0 ")).expect("it prints a matrix");
    row.split_whitespace().next().unwrap().parse().unwrap()
}

fn main() -> ExitCode {
    let Some(yardstick) = need_gpu().and_then(|()| Yardstick::build()) else {
        return ExitCode::FAILURE;
    };
    let run = |benchmark, size| points_of(&format!("{benchmark} --np 1 -b {size} -e {size}"));
    let mut ratios = Ratios::default();
    for _ in 0..LAUNCHES {
        let theirs = yardstick.run("");
        // A rate far above the yardstick's means that work was skipped, so each target has two ends.
        let mut hold = |points: &[Value], fields: Value, name: &str, target| {
            let size = &points[0]["size_bytes"];
            let row = format!("{} {} / {name}, GB/s", points[0]["benchmark"], fields["op"]);
            let ours = best(points, fields);
            ratios.add(&row.replace('"', ""), ours, theirs[&format!("{name} {size}")], target);
        };
        let points = run("prefetch", 64 * MIB);
        let prefetch = |from, to| json!({"op": "prefetch", "source": from, "destination": to});
        hold(&points, prefetch("host", "gpu0"), "prefetch_to_device", 0.9..=1.5);
        hold(&points, prefetch("gpu0", "host"), "prefetch_to_host", 0.9..=1.5);

        let points = run("memset", 1024 * MIB);
        hold(&points, json!({"op": "bytes", "variant": null}), "memset", 0.95..=1.1);

        let points = run("async-copy", 1024 * MIB);
        hold(&points, json!({"op": "cp.async"}), "async_copy_16", 0.95..=1.1);
        hold(&points, json!({"op": "bulk"}), "async_copy_16", 0.95..=1.1);

        let points = run("host-copy", 256 * MIB);
        let copy =
            |from| json!({"op": "pinned", "source": from, "memory": "device", "variant": null});
        hold(&points, copy("host"), "pinned_to_device", 0.97..=1.03);
        hold(&points, copy("gpu0"), "device_to_pinned", 0.97..=1.03);
        let Some(program) = bench_argument() else { continue };
        for (from, test) in
            [("host", "host_to_device_memcpy_ce"), ("gpu0", "device_to_host_memcpy_ce")]
        {
            let row = format!("host-copy pinned / {test}, GB/s");
            ratios.add(&row, best(&points, copy(from)), nvbandwidth(&program, test), 0.97..=1.03);
        }
    }
    ratios.finish()
}
