//! Counts false verdicts in real campaigns of one UCX configuration against itself.
//!
//! `cargo bench --bench false_verdicts -- --campaigns 100 --load 2`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use clap::Parser;
use linkgauge_tests::launcher_path;
use serde_json::{Value, json};
use statrs::distribution::{Binomial, DiscreteCDF};
use tempfile::TempDir;

/// The share of campaigns that may have a false verdict.
const PROMISE: f64 = 0.05;
/// A count that the promise makes less likely than this is too high.
const SIGNIFICANCE: f64 = 0.05;
const RUN: &str = "atomic-bw atomic-lat -a add,fetch_add -e 8 --budget 0.001 --transport ucx";
/// Their lengths differ, so that a name that reached a measuring process would move its stack.
const NAMES: [&str; 3] = ["a", "the same again", "the same once more, under a much longer name"];

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 100)]
    campaigns: u64,
    /// Launches of each configuration in a campaign
    #[arg(long, default_value_t = 10)]
    launches: u32,
    /// Threads that spin while the campaigns run
    #[arg(long, default_value_t = 0)]
    load: usize,
    /// Campaigns that run at the same time
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// Arguments for the last configuration alone, to see this benchmark fail
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    spoil: String,
    /// Keep the campaigns here. Those that it already holds are resumed
    #[arg(long)]
    folder: Option<PathBuf>,
    /// The program to test [default: built from this tree]
    #[arg(long)]
    linkgauge: Option<PathBuf>,
    /// cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn campaign_file(args: &Args) -> String {
    let mut text = format!("launches = {}\nrun = ['{RUN}']\n", args.launches);
    for name in NAMES {
        text += &format!("[[config]]\nname = '{name}'\n");
    }
    text + &format!("args = {}\n", json!(args.spoil))
}

fn has_false_verdict(linkgauge: &Path, folder: &Path, number: u64) -> bool {
    let mut campaign = Command::new(linkgauge);
    campaign.arg("campaign").arg(folder.join("campaign.toml")).args(["--format", "json"]);
    campaign.arg("--output").arg(folder.join(number.to_string()));
    let output = campaign.args(["--seed", &number.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let comparison: Value = serde_json::from_slice(&output.stdout).unwrap();
    let points = comparison["comparisons"].as_array().unwrap();
    assert!(points.iter().all(|point| point["ci_low"].is_f64()), "a point could get no verdict");
    let count = |verdict: &str| points.iter().filter(|point| point["verdict"] == verdict).count();
    let wrong = count("faster") + count("slower");
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!(
        "campaign {number}: {wrong} false, {} same, {} inconclusive; load average {}",
        count("same"),
        count("inconclusive"),
        load.split(' ').next().unwrap()
    );
    wrong > 0
}

/// Runs `work` while `threads` spin. They end with this process if `work` panics.
fn under_load<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    static DONE: AtomicBool = AtomicBool::new(false);
    for _ in 0..threads {
        thread::spawn(|| {
            while !DONE.load(Ordering::Relaxed) {
                std::hint::spin_loop();
            }
        });
    }
    let result = work();
    DONE.store(true, Ordering::Relaxed);
    result
}

fn main() -> ExitCode {
    let args = Args::parse();
    let linkgauge = args.linkgauge.clone().unwrap_or_else(launcher_path);
    let scratch = TempDir::new().unwrap();
    let folder = args.folder.as_deref().unwrap_or(scratch.path());
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("campaign.toml"), campaign_file(&args)).unwrap();

    let next = AtomicU64::new(1);
    let job = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let numbers = numbers.take_while(|&number| number <= args.campaigns);
        numbers.filter(|&number| has_false_verdict(&linkgauge, folder, number)).count() as u64
    };
    let alarms: u64 = under_load(args.load, || {
        thread::scope(|scope| {
            let jobs = Vec::from_iter((0..args.jobs.max(1)).map(|_| scope.spawn(job)));
            jobs.into_iter().map(|job| job.join().unwrap()).sum()
        })
    });

    let promised = Binomial::new(PROMISE, args.campaigns).unwrap();
    let chance = alarms.checked_sub(1).map_or(1.0, |fewer| promised.sf(fewer));
    let too_many = chance < SIGNIFICANCE;
    println!(
        "{alarms} of {} campaigns had a false verdict. At a rate of {PROMISE}, that many or more \
         have a chance of {chance:.4}: {}",
        args.campaigns,
        if too_many { "TOO MANY" } else { "ok" }
    );
    ExitCode::from(u8::from(too_many))
}
