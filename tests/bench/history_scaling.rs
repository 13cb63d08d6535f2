//! `linkgauge history` on 200 launches of 260 points, against ten times the launches, steady and with
//! a change at every point in every 200 launches: `cargo bench --bench history_scaling`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use results::store::Journal;
use results::{Key, Point, Record, Run, Status, stats};

const POINTS: usize = 260;
/// As many as a point of a busy machine has.
const SAMPLES: usize = 30;

fn write_launch(file: &Path, launch: usize, level: f64, random: &mut Random) {
    let mut journal = Journal::create(file, true).unwrap();
    let run = Run { started: Some(launch as f64 * 86_400.0), ..Run::default() };
    journal.append(&Record::Run(Box::new(run))).unwrap();
    for index in 0..POINTS {
        let own = level * random.random_range(0.95..1.05);
        let samples = Vec::from_iter((0..SAMPLES).map(|_| own * random.random_range(0.99..1.01)));
        let op = format!("op{}", index / 20);
        let size_bytes = 8 << (index % 20);
        let point = Point {
            key: Key { benchmark: "atomic-bw".into(), op, size_bytes, target: 1, ..Key::default() },
            transport: "shm".into(),
            path_detail: "CPU instructions on a shared mapping".into(),
            route: Some(Box::default()),
            status: Status::Ok,
            verified: true,
            value: stats::median(&stats::sorted(&samples)),
            samples,
            ..Point::default()
        };
        journal.append(&Record::Point(Box::new(point))).unwrap();
    }
    journal.append(&Record::End { complete: true }).unwrap();
}

/// The most that any child has held so far.
fn peak_mib() -> i64 {
    // SAFETY: the structure is plain numbers, and getrusage fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_maxrss / 1024
}

fn main() {
    println!("launches  levels  format  seconds  ratio  peak MiB so far");
    let mut random = Random::seed_from_u64(1);
    let mut first = None;
    for (launches, levels) in [(200, 1), (2000, 1), (2000, 10)] {
        let folder = tempfile::tempdir().unwrap();
        for launch in 0..launches {
            let level = [1.0, 0.9][launch * levels / launches % 2];
            write_launch(
                &folder.path().join(format!("{launch}.jsonl")),
                launch,
                level,
                &mut random,
            );
        }
        for format in ["table", "html"] {
            let mut history = Command::new(env!("CARGO_BIN_EXE_linkgauge"));
            history.args(["history", "--format", format]).arg(folder.path()).stdout(Stdio::null());
            let start = Instant::now();
            assert!(history.status().unwrap().success());
            let seconds = start.elapsed().as_secs_f64();
            let ratio = seconds / *first.get_or_insert(seconds);
            println!(
                "{launches:8} {levels:7}  {format:6} {seconds:8.2} {ratio:6.1} {:9}",
                peak_mib()
            );
        }
    }
}
