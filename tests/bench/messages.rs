//! Messages and collectives on Open MPI, as ratios to OSU and to shaped links in interleaved launches.
//!
//! `./dev bench messages [FOLDER]`, where FOLDER holds `osu_latency`, `osu_bw` and `osu_allreduce`.
//! It needs root.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use linkgauge_tests::{Execute, Hosts, Mpi, Ratios, bench_argument, value, wire_rate};
use serde_json::Value;

const LAUNCHES_ON_LINKS: usize = 5;
/// A figure within a host can differ threefold between launches, with the cores that they get.
const LAUNCHES_AGAINST_OSU: usize = 21;
const SIZES: [u64; 4] = [8, 512, 32 << 10, 1 << 20];
const PATHS: [(&str, &str); 2] =
    [("shared memory", "-np 2 --mca pml ob1"), ("TCP", "-np 2 --mca pml ob1 --mca btl self,tcp")];
/// With what OSU's figure is divided by.
const PEERS: [(&str, &str, f64); 2] =
    [("send-lat", "osu_latency", 1.0), ("send-bw", "osu_bw", 1e3)];
const RING: &str = "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm 4";
/// Open MPI's handshake for each step of a ring otherwise waits behind the data of another.
const NO_HANDSHAKE: &str = "--mca btl_tcp_eager_limit 4194304 --mca btl_tcp_rndv_eager_limit 4194304 \
    --mca btl_tcp_max_send_size 4194304";

fn points(report: Value) -> Vec<Value> {
    report["points"].as_array().unwrap().clone()
}

fn ours(mpi: &Mpi, flags: &str, arguments: &str) -> HashMap<u64, f64> {
    let mut run = mpi.mpirun(flags, &format!("run {arguments} --transport mpi --format json"));
    let points = points(run.finish().exits(0).json());
    points.iter().map(|point| (point["size_bytes"].as_u64().unwrap(), value(point))).collect()
}

fn osu(mut run: Command, program: &Path, arguments: &str) -> HashMap<u64, f64> {
    // With its check it takes longer than the tests' commands may.
    let ended = run.arg(program).args(arguments.split_whitespace()).output().unwrap();
    assert!(ended.status.success(), "{run:?} failed");
    let log = String::from_utf8_lossy(&ended.stdout);
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?))
    };
    log.lines().filter_map(row).collect()
}

fn against_osu(mpi: &Mpi, folder: &Path, ratios: &mut Ratios) {
    for (path, flags) in PATHS {
        for (benchmark, program, scale) in PEERS {
            let theirs = osu(mpi.bare_mpirun(flags), &folder.join(program), "-m 8:1048576");
            let reused = ours(mpi, flags, &format!("{benchmark} -b 8 -e 1M --cache origin"));
            let fresh = ours(mpi, flags, &format!("{benchmark} -b 8 -e 1M"));
            let target = if benchmark == "send-lat" { 0.0..=1.05 } else { 0.97..=f64::INFINITY };
            for size in SIZES {
                let name = format!("{benchmark} / {program} at {size}, {path}");
                ratios.add(&name, reused[&size], theirs[&size] / scale, target.clone());
                let name =
                    format!("  with fresh data / with one buffer, {benchmark} at {size}, {path}");
                ratios.add(&name, fresh[&size], reused[&size], 0.0..=f64::INFINITY);
            }
        }
    }
}

fn whole_sweeps(mpi: &Mpi, folder: &Path, ratios: &mut Ratios) {
    let (_, flags) = PATHS[0];
    for (benchmark, program, _) in PEERS {
        let start = Instant::now();
        ours(mpi, flags, benchmark);
        let own = start.elapsed().as_secs_f64();
        osu(mpi.bare_mpirun(flags), &folder.join(program), "-c");
        let theirs = start.elapsed().as_secs_f64() - own;
        ratios.add(&format!("a sweep of {benchmark} / {program} -c, s"), own, theirs, 0.0..=0.5);
    }
}

fn against_links(mpi: &Mpi, folder: Option<&Path>, ratios: &mut Ratios) -> Option<()> {
    let allreduce = "allreduce -b 1M -e 4M -f 4";
    for (count, flags, work, remark, target) in [
        (2, "", "send-bw -b 64K -e 1M -f 16", "", 0.97..=1.03),
        (3, RING, allreduce, "", 0.93..=1.03),
        (3, &format!("{RING} {NO_HANDSHAKE}"), allreduce, ", no handshake", 0.93..=1.03),
    ] {
        let hosts = Hosts::new(count)?;
        hosts.shape("100mbit");
        let mut run =
            hosts.mpirun(mpi, flags, &format!("run {work} --transport mpi --format json"));
        for point in points(run.finish().exits(0).json()) {
            let name = format!("{} at {}", point["benchmark"].as_str()?, point["size_bytes"]);
            ratios.add(
                &format!("{name}{remark} / 100 Mbit/s"),
                wire_rate(&point),
                100.0,
                target.clone(),
            );
            if let Some(folder) = folder.filter(|_| flags == RING) {
                let theirs = ring_of_osu(mpi, &hosts, folder, point["size_bytes"].as_u64()?);
                let ours = point["time_us"].as_f64()?;
                ratios.add(
                    &format!("  time of {name} / osu_allreduce"),
                    ours,
                    theirs,
                    0.0..=f64::INFINITY,
                );
            }
        }
    }
    Some(())
}

fn ring_of_osu(mpi: &Mpi, hosts: &Hosts, folder: &Path, size: u64) -> f64 {
    let words = hosts.launcher(mpi, RING);
    let mut run = Command::new(&words[0]);
    run.args(&words[1..]);
    let arguments = format!("-m {size}:{size} -T mpi_float -i 6 -x 2");
    osu(run, &folder.join("osu_allreduce"), &arguments)[&size]
}

fn main() -> ExitCode {
    let mpi = Mpi::open_mpi().expect("Open MPI is installed");
    let folder = bench_argument();
    let mut ratios = Ratios::default();
    for _ in 0..LAUNCHES_ON_LINKS {
        against_links(mpi, folder.as_deref().map(Path::new), &mut ratios)
            .expect("this machine can make hosts");
    }
    for _ in 0..LAUNCHES_AGAINST_OSU {
        folder.iter().for_each(|folder| against_osu(mpi, folder.as_ref(), &mut ratios));
    }
    folder.iter().for_each(|folder| whole_sweeps(mpi, folder.as_ref(), &mut ratios));
    ratios.finish()
}
