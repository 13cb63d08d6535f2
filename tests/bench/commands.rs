//! Every command through each of its formats, on a usual input and on ten times that, and each CPU
//! benchmark's default run: `./dev bench commands [TEXT]`, where TEXT picks the rows that have it.

#[path = "commands/inputs.rs"]
mod inputs;

use std::process::{ExitCode, Stdio};
use std::time::Instant;

use linkgauge_tests::{Execute, bench_argument, command, linkgauge, median, worker_path};

use self::inputs::Inputs;

/// Ten times the input may take this many times as long.
const MOST_RATIO: f64 = 15.0;
/// A command is run up to this often, for as long as it has taken less than this in all.
const REPEATS: usize = 5;
const REPEAT_SECONDS: f64 = 0.5;

/// What is timed, the usual command line and the tenfold one. A word that begins with `@` is an input.
const ROWS: [(&str, &str, Option<&str>); 18] = [
    ("list", "list", None),
    ("man", "man @empty", None),
    ("completions", "completions bash", None),
    ("doctor", "doctor", None),
    ("check", "check", None),
    ("qualify, one host", "qualify", None),
    ("show, pairs of a sweep", "show @ring:1", Some("show @ring:10")),
    ("show, a survey", "show @survey:32", Some("show @survey:100")),
    ("show, a folder", "show @nights:10:1", Some("show @nights:100:1")),
    (
        "compare, pairs",
        "compare @side:0:10:1 @side:1:10:1",
        Some("compare @side:0:10:10 @side:1:10:10"),
    ),
    (
        "compare, launches",
        "compare @side:0:10:1 @side:1:10:1",
        Some("compare @side:0:100:1 @side:1:100:1"),
    ),
    ("compare, configurations", "compare @sides:3", Some("compare @sides:30")),
    (
        "compare, a survey",
        "compare @surveys:0:16 @surveys:1:16",
        Some("compare @surveys:0:50 @surveys:1:50"),
    ),
    ("history, pairs", "history @nights:30:1", Some("history @nights:30:10")),
    ("history, launches", "history @nights:30:1", Some("history @nights:300:1")),
    (
        "run, sizes",
        "run put-bw --budget 0.001 --sizes @sizes:100",
        Some("run put-bw --budget 0.001 --sizes @sizes:1000"),
    ),
    (
        "campaign, planning",
        "campaign @matrix:24 --output /dev/null/none",
        Some("campaign @matrix:240 --output /dev/null/none"),
    ),
    ("campaign, 12 launches", "campaign @matrix:2 --output @empty", None),
];

struct Bench {
    inputs: Inputs,
    wanted: String,
    outcome: ExitCode,
}

/// As its `--help` lists them.
fn formats(line: &str) -> Vec<String> {
    let subcommand = line.split(' ').next().unwrap();
    let help = linkgauge(&format!("{subcommand} --help")).finish().exits(0).stdout;
    let values = help.split_once("--format <").and_then(|(_, rest)| rest.split_once("values:"));
    let list = values.and_then(|(_, rest)| rest.split_once(']')).map(|(list, _)| list);
    list.unwrap_or_default().split(',').map(|format| format.trim().into()).collect()
}

/// The benchmarks that work between PEs, and so need no GPU.
fn cpu_benchmarks() -> Vec<String> {
    let described = command(worker_path(), "--describe mpi").finish().json();
    let all = described["catalogue"]["benchmarks"].as_array().unwrap().iter();
    all.filter(|spec| spec["scope"] != "Pe")
        .map(|spec| spec["name"].as_str().unwrap().into())
        .collect()
}

impl Bench {
    fn seconds(&mut self, line: &str, format: &str) -> f64 {
        let mut times = Vec::new();
        while times.len() < REPEATS && times.iter().sum::<f64>() < REPEAT_SECONDS {
            let mut job = linkgauge("");
            job.args(line.split(' ').flat_map(|word| self.inputs.expand(word)));
            job.args(["--format", format].into_iter().filter(|_| !format.is_empty()));
            job.env("CUDA_VISIBLE_DEVICES", "").stdin(Stdio::null()).stdout(Stdio::null());
            let start = Instant::now();
            let ended = job.output().unwrap();
            times.push(start.elapsed().as_secs_f64());
            let said = String::from_utf8_lossy(&ended.stderr);
            assert!(has_done_its_work(line, ended.status.code(), &said), "{line}: {said}");
        }
        median(times)
    }

    fn row(&mut self, name: &str, format: &str, usual: &str, tenfold: Option<&str>) {
        let name = if format.is_empty() { name.into() } else { format!("{name}: {format}") };
        if !name.contains(&self.wanted) {
            return;
        }
        let usual = self.seconds(usual, format);
        let Some(tenfold) = tenfold.map(|line| self.seconds(line, format)) else {
            return println!("{name:40}{usual:8.3}");
        };
        let ratio = tenfold / usual;
        let verdict = if ratio > MOST_RATIO { format!(" MISSED {MOST_RATIO}") } else { "".into() };
        println!("{name:40}{usual:8.3}{tenfold:10.3}{ratio:7.1}{verdict}");
        if ratio > MOST_RATIO {
            self.outcome = ExitCode::FAILURE;
        }
    }
}

fn has_done_its_work(line: &str, code: Option<i32>, said: &str) -> bool {
    match line.split(' ').next().unwrap() {
        // It has read the matrix and asked the workers when it finds that it has no folder.
        "campaign" if line.ends_with("/none") => said.contains("cannot use the folder"),
        // Without a GPU, and with one host.
        "check" => code == Some(2),
        "qualify" => matches!(code, Some(0 | 4)),
        _ => code == Some(0),
    }
}

fn main() -> ExitCode {
    let home = tempfile::tempdir().unwrap();
    let inputs = Inputs::new(home.path());
    let wanted = bench_argument().unwrap_or_default();
    let mut bench = Bench { inputs, wanted, outcome: ExitCode::SUCCESS };
    println!("{:40}{:>8}{:>10}{:>7}", "seconds", "usual", "tenfold", "ratio");
    for (name, usual, tenfold) in ROWS {
        let mut formats = formats(usual);
        // JUnit holds one result, and a campaign prints what `compare` does.
        formats.retain(|format| !(name == "show, a folder" && format == "junit"));
        formats.truncate(if name.starts_with("campaign") { 1 } else { usize::MAX });
        formats.iter().for_each(|format| bench.row(name, format, usual, tenfold));
    }
    for benchmark in cpu_benchmarks() {
        bench.row(&format!("default {benchmark}"), "", &format!("run {benchmark}"), None);
    }
    bench.outcome
}
