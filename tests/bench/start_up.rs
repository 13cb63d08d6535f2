//! What the smallest run costs beyond an empty MPI program: `./dev bench start_up`.

use std::process::{Command, ExitCode};
use std::time::Instant;

use linkgauge_tests::{Execute, Mpi, command, median};

const LAUNCHES: usize = 21;
const TARGET_SECONDS: f64 = 0.3;
const EMPTY: &str = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n";
const SMALLEST: &str = "run atomic-bw -a add -e 8 --transport shm";

/// Not by the harness, which polls for the end too coarsely.
fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    start.elapsed().as_secs_f64()
}

fn main() -> ExitCode {
    let mpi = Mpi::open_mpi().expect("Open MPI is installed");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.c"), EMPTY).unwrap();
    command("mpicc.openmpi", "empty.c -o empty").current_dir(&folder).finish().exits(0);
    let mut empty = mpi.bare_mpirun("-np 2");
    empty.arg(folder.path().join("empty"));

    let mut rows = [
        ("empty MPI program", empty, Vec::new()),
        ("linkgauge alone", mpi.alone(SMALLEST), Vec::new()),
        ("linkgauge under mpirun", mpi.mpirun("-np 2", SMALLEST), Vec::new()),
    ];
    // Interleaved, so that a change in the machine's load falls on all alike.
    for _ in 0..LAUNCHES {
        for (_, command, times) in &mut rows {
            times.push(seconds(command));
        }
    }
    let medians = rows.map(|(name, _, times)| (name, median(times)));
    let mut outcome = ExitCode::SUCCESS;
    for (name, seconds) in medians {
        let beyond = seconds - medians[0].1;
        println!("{name:24}{seconds:.3} s  {beyond:+.3} s, of {TARGET_SECONDS} allowed");
        if beyond > TARGET_SECONDS {
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}
