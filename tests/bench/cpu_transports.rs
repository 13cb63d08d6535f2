//! The CPU transports on one host, as ratios to other programs in interleaved launches.
//!
//! `./dev bench cpu_transports [FOLDER]`, where FOLDER holds OSU's `osu_fop_latency` and
//! `osu_put_bw`, built with Open MPI.

mod bare;

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use linkgauge_tests::{Execute, Mpi, Ratios, bench_argument, command, value};
use serde_json::Value;

const LAUNCHES: usize = 11;

fn at_least(ratio: f64) -> RangeInclusive<f64> {
    ratio..=f64::INFINITY
}

fn report(mpi: &Mpi, arguments: &str) -> Value {
    mpi.mpirun("-np 2", &format!("run {arguments} --format json")).finish().exits(0).json()
}

/// The first point, by the method of the other programs.
fn in_own_cache(mpi: &Mpi, arguments: &str) -> Value {
    report(mpi, &format!("{arguments} --cache origin"))["points"][0].take()
}

/// The last number on the last line that a program prints.
fn last_number(mut run: Command) -> f64 {
    let stdout = run.finish().exits(0).stdout;
    stdout.trim().rsplit([' ', ',', '\n']).next().unwrap().parse().unwrap()
}

fn against_a_bounce(mpi: &Mpi, ratios: &mut Ratios) {
    for transport in ["shm", "mpi", "ucx"] {
        let report = report(mpi, &format!("atomic-lat -a fetch_add --transport {transport}"));
        let first_cpu = |rank: usize| {
            let list = report["run"]["pes"][rank]["cpus"].as_str().unwrap();
            list.split([',', '-']).next().unwrap().parse().unwrap()
        };
        let name = format!("{transport} fetch_add / a line's bounce, us");
        ratios.add(
            &name,
            value(&report["points"][0]),
            bare::bounce([0, 1].map(first_cpu)),
            0.5..=2.5,
        );
    }
}

fn against_bare_rates(mpi: &Mpi, ratios: &mut Ratios) {
    let rate = |transport, op| {
        let arguments = format!("atomic-bw -b 64K -e 64K --transport {transport} -a {op}");
        in_own_cache(mpi, &arguments)["mops"].as_f64().unwrap()
    };
    let ours = rate("shm", "fetch_add");
    ratios.add("shm fetch_add / bare loop, Mop/s", ours, bare::add_rate(), at_least(0.9));
    for (op, test) in [("add", "ucp_add"), ("fetch_add", "ucp_fadd")] {
        // Its loopback mode does both ends in one process; UCX_TLS keeps that off the `self` transport.
        let mut perftest =
            command("ucx_perftest", &format!("-l -t {test} -s 8 -n 5000000 -O 256 -c 0 -f -v"));
        perftest.env("UCX_TLS", "sm");
        let name = format!("ucx {op} / ucx_perftest, Mop/s");
        ratios.add(&name, rate("ucx", op), last_number(perftest) / 1e6, at_least(1.0));
    }
}

fn against_osu(mpi: &Mpi, folder: &Path, ratios: &mut Ratios) {
    // OSU gets the component that linkgauge chooses for itself.
    let osu = |program: &str, arguments: &str| {
        let mut run = mpi.bare_mpirun("-np 2 --mca osc sm");
        run.arg(folder.join(program)).args(arguments.split(' '));
        last_number(run)
    };
    let ours = value(&in_own_cache(mpi, "atomic-lat -a fetch_add --transport mpi"));
    let theirs = osu("osu_fop_latency", "-i 100000");
    ratios.add("mpi fetch_add / osu_fop_latency, us", ours, theirs, 0.0..=1.05);
    for size in [1 << 16, 1 << 20] {
        let ours =
            value(&in_own_cache(mpi, &format!("put-bw -b {size} -e {size} --transport mpi")));
        let theirs = osu("osu_put_bw", &format!("-m {size}:{size}")) / 1e3;
        ratios.add(
            &format!("mpi put-bw / osu_put_bw at {size}, GB/s"),
            ours,
            theirs,
            at_least(0.95),
        );
    }
}

fn whole_sweeps(ratios: &mut Ratios) {
    for mpi in [Mpi::open_mpi(), Mpi::mpich()].into_iter().flatten() {
        for transport in ["shm", "mpi"] {
            let start = Instant::now();
            let report = report(mpi, &format!("atomic-bw --transport {transport}"));
            let points = report["points"].as_array().unwrap().len();
            let name = format!("{points} points of {transport} on {} / allowed, s", mpi.name);
            ratios.add(&name, start.elapsed().as_secs_f64(), 30.0, 0.0..=1.0);
        }
    }
}

fn main() -> ExitCode {
    let mpi = Mpi::open_mpi().expect("Open MPI is installed");
    let mut ratios = Ratios::default();
    for _ in 0..LAUNCHES {
        against_a_bounce(mpi, &mut ratios);
        against_bare_rates(mpi, &mut ratios);
        if let Some(folder) = bench_argument() {
            against_osu(mpi, folder.as_ref(), &mut ratios);
        }
    }
    whole_sweeps(&mut ratios);
    ratios.finish()
}
