//! The speed of the GPU transports, as ratios to other programs that take turns with them on one GPU.
//!
//! `./dev bench gpu_transports [SHMEM_ATOMIC_BW]`, where SHMEM_ATOMIC_BW is from NVSHMEM's perftest.

mod perftest;

use std::collections::HashMap;
use std::process::{Command, ExitCode};
use std::time::Instant;

use linkgauge_tests::{
    Execute, Ratios, Yardstick, bench_argument, launcher_path, linkgauge, need_gpu, points_of,
    value,
};

const LAUNCHES: usize = 3;
const TUNED: &str = "-c 132 -t 1024 -n 200";
const ADD: &str = "-a add -b 4194304 -e 4194304";

/// The rate of `add` at 4 MiB.
fn perftest(program: &str, flags: &str) -> f64 {
    perftest::rate(&mut perftest::on_two_pes("", program, &format!("{ADD} {flags}")), 4 << 20)
}

fn against_perftest(ratios: &mut Ratios, program: &str) {
    let ours =
        |flags: &str| value(&points_of(&format!("atomic-bw {ADD} --transport nvshmem {flags}"))[0]);
    let by_default = ours("");
    let tuned = perftest(program, TUNED);
    ratios.add(
        "nvshmem add / perftest, GB/s",
        by_default,
        perftest(program, ""),
        4.0..=f64::INFINITY,
    );
    ratios.add("nvshmem add / tuned perftest, GB/s", by_default, tuned, 1.3..=f64::INFINITY);
    let alike = ours(&format!("--round-barrier {TUNED}"));
    ratios.add(
        "nvshmem add with its grid and barrier / tuned perftest, GB/s",
        alike,
        tuned,
        0.85..=1.15,
    );
}

fn against_yardstick(ratios: &mut Ratios, theirs: &HashMap<String, f64>) {
    let three = "atomic-bw -a add,fetch_add,compare_swap";
    let latencies = "atomic-lat put-lat -a add,fetch_add,compare_swap -b 8 -e 8".to_owned();
    for (transport, arguments, target) in [
        ("cuda-ipc", format!("{three} -b 4M -e 16M -f 4"), 0.9..=1.15),
        ("cuda-ipc", format!("put-bw {three} -b 1G -e 1G"), 0.9..=1.15),
        ("nvshmem", "put-bw -b 1G -e 1G".into(), 0.9..=1.15),
        ("cuda-ipc", latencies, 0.9..=1.1),
        ("nvshmem", "atomic-lat -a fetch_add,compare_swap".into(), 0.9..=1.4),
    ] {
        for point in points_of(&format!("{arguments} --transport {transport} --gpus 0,0")) {
            let [benchmark, op, unit] =
                ["benchmark", "op", "unit"].map(|field| point[field].as_str().unwrap());
            let size = &point["size_bytes"];
            let name = match (benchmark, op) {
                ("put-bw", _) => "device_copy".into(),
                ("put-lat", _) => "copy_fence_chain".into(),
                ("atomic-lat", "add") => "add_fence_chain".into(),
                ("atomic-lat", _) => format!("{op}_chain"),
                _ => format!("atomic_{op}"),
            };
            let row = format!("{transport} {benchmark} {size} / {name}, {unit}");
            ratios.add(&row, value(&point), theirs[&format!("{name} {size}")], target.clone());
        }
    }
}

fn whole_commands(ratios: &mut Ratios) {
    for (arguments, allowed) in [
        ("run atomic-bw --transport nvshmem", 6.0),
        ("run atomic-bw --transport cuda-ipc", 6.0),
        ("run host-copy --np 1", 12.0),
        ("run atomic-bw -a add -e 8 --transport nvshmem", 2.5),
        ("run atomic-bw -a add -e 8 --transport cuda-ipc", 2.5),
        ("check", 30.0),
    ] {
        time(ratios, arguments, linkgauge(arguments), allowed);
    }
    let joined = perftest::on_two_pes("", launcher_path(), "run atomic-bw");
    time(ratios, "mpirun -np 2 linkgauge run atomic-bw", joined, 6.0);
}

fn time(ratios: &mut Ratios, name: &str, mut run: Command, allowed: f64) {
    let start = Instant::now();
    run.finish().exits(0);
    ratios.add(&format!("{name} / allowed, s"), start.elapsed().as_secs_f64(), allowed, 0.0..=1.0);
}

fn main() -> ExitCode {
    let Some(yardstick) = need_gpu().and_then(|()| Yardstick::build()) else {
        return ExitCode::FAILURE;
    };
    let mut ratios = Ratios::default();
    for _ in 0..LAUNCHES {
        against_yardstick(&mut ratios, &yardstick.run(""));
        if let Some(program) = bench_argument() {
            against_perftest(&mut ratios, &program);
        }
    }
    whole_commands(&mut ratios);
    ratios.finish()
}
