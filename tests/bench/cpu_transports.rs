//! The speed and accuracy of the CPU transports, as ratios to other programs in interleaved launches.
//!
//! `cargo bench --bench cpu_transports -- FOLDER`, where FOLDER holds OSU's `osu_fop_latency` and
//! `osu_put_bw`, built with Open MPI. It needs `ucx_perftest` on `PATH`, and root for the shaped links.

mod bare_add;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use linkgauge_tests::{Execute, Hosts, Mpi, command};

const LAUNCHES: usize = 11;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the medians of `ours` and `theirs`, taken in turn. True if their ratio is in `bounds`.
fn compare(
    what: &str,
    bounds: (f64, f64),
    ours: impl Fn() -> f64,
    theirs: impl Fn() -> f64,
) -> bool {
    let (ours, theirs): (Vec<f64>, Vec<f64>) = (0..LAUNCHES).map(|_| (ours(), theirs())).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    let met = (bounds.0..=bounds.1).contains(&(ours / theirs));
    println!(
        "{what:52}{ours:10.4} /{theirs:10.4} = {:5.3} {}",
        ours / theirs,
        if met { "ok" } else { "MISSED" }
    );
    met
}

fn figure(mut run: Command, field: &str) -> f64 {
    run.finish().exits(0).json()["points"][0][field].as_f64().unwrap()
}

/// The last number on the last line that a program prints.
fn last_number(mut run: Command) -> f64 {
    let stdout = run.finish().exits(0).stdout;
    stdout.trim().rsplit([' ', ',', '\n']).next().unwrap().parse().unwrap()
}

fn ucx_perftest(test: &str) -> f64 {
    // Its loopback mode does both ends in one process; UCX_TLS keeps that off the `self` transport.
    let mut run =
        command("ucx_perftest", &format!("-l -t {test} -s 8 -n 5000000 -O 256 -c 0 -f -v"));
    run.env("UCX_TLS", "sm");
    last_number(run) / 1e6
}

fn on_one_host(mpi: &Mpi, osu: &Path) -> Vec<bool> {
    let ours = |arguments: &str, field| {
        figure(mpi.mpirun("-np 2", &format!("run {arguments} --format json")), field)
    };
    // OSU gets the component that linkgauge chooses for itself.
    let osu = |program: &str, arguments: &str| {
        let mut run = mpi.bare_mpirun("-np 2 --mca osc sm");
        run.arg(osu.join(program)).args(arguments.split(' '));
        last_number(run)
    };
    let at_least = |ratio| (ratio, f64::INFINITY);
    let rate = |transport, op| {
        ours(&format!("atomic-bw -b 64K -e 64K --transport {transport} -a {op}"), "mops")
    };
    let latency = || ours("atomic-lat -a fetch_add --transport mpi", "value");
    let mut met = vec![
        compare(
            "shm fetch_add / bare loop, Mop/s",
            at_least(0.9),
            || rate("shm", "fetch_add"),
            bare_add::rate,
        ),
        compare(
            "ucx add / ucx_perftest, Mop/s",
            at_least(1.0),
            || rate("ucx", "add"),
            || ucx_perftest("ucp_add"),
        ),
        compare(
            "ucx fetch_add / ucx_perftest, Mop/s",
            at_least(1.0),
            || rate("ucx", "fetch_add"),
            || ucx_perftest("ucp_fadd"),
        ),
        compare("mpi fetch_add / osu_fop_latency, us", (0.0, 1.05), latency, || {
            osu("osu_fop_latency", "-i 100000")
        }),
    ];
    for size in [1 << 16, 1 << 20] {
        let put = || ours(&format!("put-bw -b {size} -e {size} --transport mpi"), "value");
        let theirs = || osu("osu_put_bw", &format!("-m {size}:{size}")) / 1e3;
        met.push(compare(
            &format!("mpi put-bw / osu_put_bw at {size}, GB/s"),
            at_least(0.95),
            put,
            theirs,
        ));
    }
    met
}

fn on_shaped_links(mpi: &Mpi) -> Vec<bool> {
    let Some(hosts) = Hosts::new(2) else { return vec![false] };
    let mut met = Vec::new();
    for (rate, bits_per_second) in [("100mbit", 1e8), ("1gbit", 1e9)] {
        hosts.shape(rate);
        let payload = bits_per_second / 8.0 * 1448.0 / 1514.0 / 1e6;
        for (transport, size) in ["mpi", "ucx"].into_iter().flat_map(|t| [(t, "64K"), (t, "1M")]) {
            let arguments =
                format!("run put-bw -b {size} -e {size} --transport {transport} --format json");
            let ours = || figure(hosts.mpirun(mpi, "--mca osc pt2pt", &arguments), "value") * 1e3;
            met.push(compare(
                &format!("{transport} put-bw at {size} / {rate} payload, MB/s"),
                (0.97, 1.03),
                ours,
                || payload,
            ));
        }
    }
    met
}

fn whole_sweeps() -> Vec<bool> {
    let mut met = Vec::new();
    for mpi in [Mpi::open_mpi(), Mpi::mpich()].into_iter().flatten() {
        for transport in ["shm", "mpi"] {
            let start = Instant::now();
            let report = mpi
                .alone(&format!("run atomic-bw --transport {transport} --format json"))
                .finish()
                .exits(0)
                .json();
            let (seconds, points) =
                (start.elapsed().as_secs_f64(), report["points"].as_array().unwrap().len());
            met.push(seconds <= 30.0);
            println!(
                "{transport} on {}: {points} points in {seconds:.1} s, of 30 allowed",
                mpi.name
            );
        }
    }
    met
}

fn main() -> ExitCode {
    let osu =
        std::env::args().skip(1).find(|argument| argument != "--bench").expect("name OSU's folder");
    let mpi = Mpi::open_mpi().expect("Open MPI is installed");
    let met = [on_one_host(mpi, osu.as_ref()), on_shaped_links(mpi), whole_sweeps()];
    ExitCode::from(u8::from(met.concat().contains(&false)))
}
