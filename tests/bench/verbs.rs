//! `--transport verbs` against perftest on Soft-RoCE, in interleaved launches in one emulated guest.
//!
//! `./dev bench verbs [LAUNCHES]`. The figures are the emulator's: only their ratios mean anything.

use std::process::ExitCode;

use linkgauge_tests::{Execute, Guest, Ratios, bench_argument, matching, value};
use serde_json::{Value, json};

const LAUNCHES: usize = 5;
const DEPTH: u64 = 64;
const SIZES: [u64; 2] = [512, 65536];

/// The point of `benchmark` at each size.
fn ours(guest: &Guest, arguments: &str) -> impl Fn(&str, u64) -> Value + use<> {
    let run = format!("run {arguments} -a fetch_add --transport verbs --budget 0.5 --format json");
    let report = guest.linkgauge("", &run).finish().exits(0).json();
    move |benchmark, size| {
        let wanted = json!({"benchmark": benchmark, "size_bytes": size});
        matching(report["points"].as_array().unwrap(), wanted).remove(0)
    }
}

/// The numbers of a perftest program's one row. Its ends are on the cores that PEs get.
fn perftest(guest: &Guest, arguments: &str) -> Vec<f64> {
    let program = format!("{arguments} --gid-index 1 --CPU-freq");
    let both = format!(
        "taskset -c 1 {program} >/dev/null &
         until ss -Hlt | grep -q 18515; do sleep 0.1; done
         taskset -c 0 {program} 127.0.0.1 && wait $!"
    );
    let table = guest.shell(&both).finish().exits(0).stdout;
    let numbers = |line: &str| line.split_whitespace().map(|word| word.parse().ok()).collect();
    let mut rows = table.lines().filter_map(numbers);
    rows.find(|row: &Vec<f64>| !row.is_empty()).unwrap_or_else(|| panic!("no row in {table}"))
}

fn rates(guest: &Guest, ratios: &mut Ratios) {
    let [small, large] = SIZES;
    let sweep = format!("-b {small} -e {large} -f {} --window {DEPTH}", large / small);
    let point = ours(guest, &format!("put-bw get-bw atomic-bw {sweep}"));
    let mut add = |name: String, operations_a_second: f64, arguments: String| {
        let row = perftest(guest, &format!("{arguments} --tx-depth {DEPTH} --noPeak"));
        let theirs = row[4] * 1e3;
        ratios.add(&name, operations_a_second / 1e3, theirs, 0.95..=f64::INFINITY);
    };
    for (benchmark, program) in [("put-bw", "ib_write_bw"), ("get-bw", "ib_read_bw")] {
        for (size, iterations) in [(small, 10_000), (large, 1000)] {
            let rate = value(&point(benchmark, size)) * 1e9 / size as f64;
            let name = format!("{benchmark} / {program} at {size}, kop/s");
            add(name, rate, format!("{program} --size {size} --iters {iterations}"));
        }
    }
    let rate = point("atomic-bw", small)["mops"].as_f64().unwrap() * 1e6;
    add("fetch_add / ib_atomic_bw, kop/s".into(), rate, "ib_atomic_bw --iters 10000".into());
}

fn latencies(guest: &Guest, ratios: &mut Ratios) {
    let point = ours(guest, "get-lat atomic-lat -b 8 -e 8");
    for (benchmark, program) in
        [("get-lat", "ib_read_lat --size 8"), ("atomic-lat", "ib_atomic_lat")]
    {
        let row = perftest(guest, &format!("{program} --iters 1000"));
        let point = point(benchmark, 8);
        let median = point["singles"]["p50"].as_f64().unwrap();
        ratios.add(&format!("{benchmark} / {program}, mean us"), value(&point), row[5], 0.0..=1.1);
        ratios.add(&format!("{benchmark} / {program}, median us"), median, row[4], 0.0..=1.1);
    }
}

fn main() -> ExitCode {
    let guest = Guest::boot(1).expect("there is an RDMA guest");
    let launches = bench_argument().map_or(LAUNCHES, |count| count.parse().expect("a count"));
    let mut ratios = Ratios::default();
    for _ in 0..launches {
        rates(&guest, &mut ratios);
        latencies(&guest, &mut ratios);
    }
    ratios.finish()
}
