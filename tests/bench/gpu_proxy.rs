//! `nvshmem` through its proxy thread, as ratios to NVSHMEM's perftest in interleaved launches.
//!
//! `./dev bench gpu_proxy [FOLDER]`, where FOLDER holds `shmem_atomic_bw` and `shmem_put_bw`. Without
//! it, a run under `mpirun` is only held against one that is started alone.

mod perftest;

use std::path::Path;
use std::process::{Command, ExitCode};

use linkgauge_tests::{
    Execute, Ratios, bench_argument, launcher_path, linkgauge, need_gpu, proxy_variables, value,
};
use tempfile::TempDir;

const LAUNCHES: usize = 3;
const SIZE: u64 = 65536;
const WORK: [(&str, &str, &str); 2] =
    [("fetch_add", "shmem_atomic_bw", "-a fetch_add"), ("put-bw", "shmem_put_bw", "")];

fn main() -> ExitCode {
    let folder = TempDir::new().unwrap();
    let Some(variables) = need_gpu().and_then(|()| proxy_variables(folder.path())) else {
        return ExitCode::FAILURE;
    };
    let sizes = format!("-b {SIZE} -e {SIZE}");
    let arguments =
        format!("run atomic-bw put-bw -a fetch_add {sizes} --transport nvshmem --format json");
    let ours = |mut run: Command| {
        let report = run.envs(variables.clone()).finish().exits(0).json();
        [0, 1].map(|index| value(&report["points"][index]))
    };
    let mut ratios = Ratios::default();
    for _ in 0..LAUNCHES {
        let alone = ours(linkgauge(&arguments));
        let joined = ours(perftest::on_two_pes("", launcher_path(), &arguments));
        for (index, (name, program, flags)) in WORK.into_iter().enumerate() {
            let row = format!("{name} under mpirun / alone, GB/s");
            ratios.add(&row, joined[index], alone[index], 0.8..=f64::INFINITY);
            let Some(folder) = bench_argument() else { continue };
            let path = Path::new(&folder).join(program);
            let mut run = perftest::on_two_pes("--bind-to none", path, &format!("{sizes} {flags}"));
            let theirs = perftest::rate(run.envs(variables.clone()), SIZE);
            for (how, rates) in [("alone", alone), ("under mpirun", joined)] {
                let row = format!("{name} {how} / {program}, GB/s");
                ratios.add(&row, rates[index], theirs, 2.0..=f64::INFINITY);
            }
        }
    }
    ratios.finish()
}
