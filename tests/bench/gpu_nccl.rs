//! `nccl`, as ratios to nccl-tests in interleaved launches of two PEs.
//!
//! `./dev bench gpu_nccl FOLDER`, where FOLDER holds `all_reduce_perf` and `alltoall_perf`, built with
//! MPI and for the NCCL that linkgauge finds.

use std::path::Path;
use std::process::ExitCode;

use linkgauge_tests::{Execute, Ratios, bench_argument, command, linkgauge, need_gpu, value};
use serde_json::Value;
use tempfile::NamedTempFile;

const LAUNCHES: usize = 3;
const SIZES: &str = "-b 16M -e 256M -f 4";
const CALLS: &str = "-n 5 -w 2";
const WORK: [(&str, &str); 2] = [("allreduce", "all_reduce_perf"), ("alltoall", "alltoall_perf")];
/// What lets nccl-tests' ranks share a GPU, as linkgauge does for its own.
const ON_ONE_GPU: &str = "NCCL_TESTS_DEVICE=0 NCCL_SOCKET_IFNAME=lo NCCL_HOSTID=$$";

/// The report of `program`, in the set-up of the run that gave `ours`.
fn theirs(program: &Path, ours: &Value) -> Value {
    let libraries = ours["run"]["libraries"].as_array().unwrap();
    let nccl = libraries.iter().find(|library| library["name"] == "NCCL").unwrap();
    let variables = if ours["points"][0]["path"] == "same-gpu" { ON_ONE_GPU } else { "" };
    let script = format!("LD_PRELOAD=$1 {variables} exec \"$0\" {SIZES} {CALLS} -c 0");
    let mut run = command("mpirun", "--allow-run-as-root -np 2 --bind-to none sh -c");
    run.arg(script).arg(program).arg(nccl["path"].as_str().unwrap());
    let log = NamedTempFile::new().unwrap();
    std::fs::write(&log, run.finish().exits(0).stdout).unwrap();
    linkgauge("show --format json").arg(log.path()).finish().exits(0).json()
}

fn main() -> ExitCode {
    let Some(folder) = need_gpu().and_then(|()| bench_argument()) else {
        eprintln!("it needs a GPU, and the folder of nccl-tests' programs");
        return ExitCode::FAILURE;
    };
    let mut ratios = Ratios::default();
    for (benchmark, program) in WORK.repeat(LAUNCHES) {
        let run = |method: &str| {
            let arguments =
                format!("run {benchmark} {SIZES} {method} --transport nccl --format json");
            linkgauge(&arguments).finish().exits(0).json()
        };
        let alike = run(&format!("--cache origin {CALLS}"));
        let theirs = theirs(&Path::new(&folder).join(program), &alike);
        let default = run("");
        for (index, point) in alike["points"].as_array().unwrap().iter().enumerate() {
            let size = &point["size_bytes"];
            let is_its = |other: &&Value| other["size_bytes"] == *size && other["in_place"] != true;
            let other = value(theirs["points"].as_array().unwrap().iter().find(is_its).unwrap());
            let row = format!("{benchmark} of {size} B / {program}, GB/s");
            ratios.add(&row, value(point), other, 0.95..=1.05);
            let row = format!("{benchmark} of {size} B, default method / {program}");
            ratios.add(&row, value(&default["points"][index]), other, 0.0..=f64::INFINITY);
        }
    }
    ratios.finish()
}
