//! What else a job prints: other programs' tables, and the signs that it failed.

use super::remarks;

/// Each entry is the pieces that one line holds when a process or the job has died.
const FAILURES: &[&[&str]] = &[
    // Slurm, PBS, LSF and PALS.
    &["*** ", " CANCELLED AT "],
    &["srun: error: ", ": task"],
    &["srun: Job step aborted"],
    &["error: Detected ", "oom"],
    &["PBS: job killed"],
    &["TERM_RUNLIMIT: "],
    &["TERM_MEMLIMIT: "],
    &["rank ", " died from signal "],
    &["rank ", " exited with code "],
    // Open MPI.
    &["*** Process received signal ***"],
    &["*** An error occurred in MPI_"],
    &["MPI_ABORT was invoked"],
    &["noticed that process rank "],
    &["has exited due to process rank "],
    &["Primary job ", "terminated normally, but"],
    &["one or more processes exited with non-zero status"],
    &["RTE has lost communication"],
    // MPICH and its relatives.
    &["BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES"],
    &["Fatal error in ", "MPI_"],
    &["application called MPI_Abort"],
    &["Caught error: ", "(signal "],
    // UCX, the shell, and the tools themselves.
    &["Caught signal "],
    &["Segmentation fault"],
    &["Bus error"],
    &["(core dumped)"],
    &[": line ", " Killed "],
    &["DATA VALIDATION ERROR"],
    &["cuda failed with "],
    &[": Test NCCL failure "],
    &[": Test CUDA failure "],
    &[": Test timeout ("],
    &["Completion with error at "],
    &["Failed to complete run_iter"],
    &[remarks::FAILED],
];

/// The pieces of a heading that is no use without its title, and the tool that prints it.
const TOOLS: &[(&[&str], &str)] = &[
    (&["percentile_lat"], "ucx_perftest"),
    (&["#bytes", "#iterations"], "the ib_* tests"),
    (&["#repetitions", "[usec]"], "the Intel MPI Benchmarks"),
];

const SIZE_WORDS: [&str; 3] = ["size", "bytes", "length"];
const VALUE_WORDS: [&str; 8] =
    ["bandwidth", "latency", "b/s", "bw", "usec", "(us)", "time", "rate"];

pub enum Foreign {
    Tool(&'static str),
    /// The heading of a table with a row for each size.
    Table,
}

pub fn failed(line: &str) -> bool {
    FAILURES.iter().any(|pieces| holds(line, pieces))
}

/// What a line that no reader took shows to be starting, if anything.
pub fn foreign(line: &str) -> Option<Foreign> {
    if let Some((_, tool)) = TOOLS.iter().find(|(pieces, _)| holds(line, pieces)) {
        return Some(Foreign::Tool(tool));
    }
    // A library's warning may use the same words, but it also has a number or a colon.
    if line.contains(|c: char| c.is_ascii_digit() || c == ':') {
        return None;
    }
    let line = line.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
    (has(&SIZE_WORDS) && has(&VALUE_WORDS)).then_some(Foreign::Table)
}

fn holds(line: &str, pieces: &[&str]) -> bool {
    pieces.iter().all(|piece| line.contains(piece))
}
