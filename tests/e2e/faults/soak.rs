//! Many launches, each with a kill or a stop at a random moment and rank. It takes minutes:
//!
//! ```text
//! cargo test -p linkgauge-tests soak -- --ignored --nocapture
//! ```

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use libc::{SIGKILL, SIGSTOP};
use linkgauge_tests::{Execute, Mpi, Running};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Saved, Start, points, status};

const SWEEP: &str = "run atomic-bw -a add,fetch_add,set -e 1K --transport mpi --budget 0.02";
const POINTS: usize = 24;

fn worker(job: &Running, rank: u32) -> Option<u32> {
    job.processes().into_iter().find(|&pid| {
        let environment = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap_or_default();
        let has = |name| environment.contains(&format!("\0{name}={rank}\0"));
        status(pid, "Name").is_some_and(|name| name.starts_with("linkgauge-work"))
            && (has("OMPI_COMM_WORLD_RANK") || has("PMI_RANK"))
    })
}

#[test]
#[ignore = "takes minutes"]
fn no_launch_hangs_or_loses_a_finished_point() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (launches, seed) = (setting("SOAK_LAUNCHES", 200), setting("SOAK_SEED", 1));
    let Some(mpis) = Mpi::open_mpi().zip(Mpi::mpich()).map(<[_; 2]>::from) else { return };
    // An undisturbed launch shows over what span the moments must be spread.
    let mpis = mpis.map(|mpi| {
        let (job, started) = (mpi.alone(SWEEP).start(), Instant::now());
        job.finish().exits(0);
        (mpi, started.elapsed(), mpi.shim("shims/witness.c"))
    });

    let mut random = StdRng::seed_from_u64(seed);
    let (mut outcomes, mut slowest, mut kept) = (BTreeMap::new(), Duration::ZERO, 0);
    let mut preempted = 0;
    while outcomes.values().sum::<u64>() < launches {
        let (mpi, span, shim) = &mpis[random.random_range(0..2)];
        let start = [Start::Alone, Start::UnderMpirun][random.random_range(0..2)];
        let (signal, action) = [(SIGKILL, "kill"), (SIGSTOP, "stop")][random.random_range(0..2)];
        let (rank, moment) = (random.random_range(0..2), span.mul_f64(random.random()));

        let saved = Saved::new();
        let witness = saved.path.with_extension("witness");
        let mut job = start.command(mpi, &format!("{SWEEP} --timeout 2 {}", saved.flag()));
        let job = job.env("LD_PRELOAD", shim).env("WITNESS", &witness).start();
        thread::sleep(moment);
        let hit = worker(&job, rank).is_some_and(|pid| job.signal(pid, signal));
        let struck = Instant::now();
        let ended = job.finish();
        if !hit {
            continue;
        }
        slowest = slowest.max(struck.elapsed());

        let story = format!("{action} of rank {rank} after {moment:?}: {ended}");
        let report = saved.report();
        let (good, finished) =
            (points(&report, "ok").len(), fs::read(&witness).unwrap_or_default());
        assert!(good >= finished.len(), "{good} of {} points kept after a {story}", finished.len());
        // A worker that is already on its way out takes no notice of a signal.
        let untouched = ended.status.success() && good == POINTS;
        let named = ["waited for rank R (", "rank R was killed by SIGKILL"]
            .iter()
            .any(|text| ended.stderr.contains(&text.replace('R', &rank.to_string())));
        let reported = untouched || (named && ended.status.code() == Some(1));
        // The other rank's MPICH may abort first, and its mpirun then kills the launchers at once.
        let aborted =
            !reported && !ended.status.success() && ended.stderr.contains("Fatal error in");
        assert!(reported || aborted, "after a {story}");
        preempted += u32::from(aborted);
        assert!(!finished.is_empty() || good <= 1, "the witness saw nothing of a {story}");
        kept += good;
        *outcomes.entry((action, mpi.name, format!("{start:?}"))).or_insert(0) += 1;
    }
    println!(
        "{launches} launches, seed {seed}: none hung, and all {kept} finished points were kept"
    );
    println!("in {preempted}, MPI aborted the job before the rank could be named");
    println!("the slowest ended {slowest:.1?} after its signal\n{outcomes:?}");
}
