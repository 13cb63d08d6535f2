//! `linkgauge compare` on files and folders.

use std::fs;

use linkgauge_tests::{Execute, Finished, command, launcher_path, linkgauge, repository};
use serde_json::json;
use tempfile::TempDir;

fn in_logs(arguments: &str) -> Finished {
    linkgauge(arguments).current_dir(repository().join("results/tests/logs")).finish()
}

#[test]
fn two_logs_give_ratios_and_no_verdict() {
    let both = "compare osu_put_bw-shared-memory.txt osu_put_bw-tcp.txt";
    let found = in_logs(&format!("{both} --format json")).exits(0).json();
    let point = &found["comparisons"][10];
    assert_eq!([&point["candidate"], &point["verdict"]], ["osu_put_bw-tcp", "inconclusive"]);
    assert!((point["speedup"].as_f64().unwrap() - 674.221 / 20843.458).abs() < 1e-12);
    assert_eq!(found["gaps"].as_array().unwrap().len(), 2);
    in_logs(both).prints("one launch cannot").prints("2 MiB, 4 MiB");
    in_logs(&format!("{both} --fail-if-slower")).exits(3).says("lacks a value");
    let reversed = "compare osu_put_bw-tcp.txt osu_put_bw-shared-memory.txt --fail-if-slower";
    in_logs(reversed).exits(4).says("too few to show anything");
}

#[test]
fn our_result_meets_osus_log_even_through_a_pipe() {
    let pipeline = r#""$0" run atomic-lat put-bw -a fetch_add --width 32 -e 4 --budget 0.002 \
        --transport shm --format json | "$0" compare /dev/stdin osu_fop* osu_put*tcp.txt --format json"#;
    let mut shell = command("sh", "-c");
    shell.arg(pipeline).arg(launcher_path()).current_dir(repository().join("results/tests/logs"));
    let found = shell.finish().exits(0).prints("different tools (linkgauge, OSU)").json();
    let met =
        found["comparisons"].as_array().unwrap().iter().map(|p| json!([p["op"], p["size_bytes"]]));
    assert_eq!(
        json!(Vec::from_iter(met)),
        json!([["fetch_add", 4], ["put", 1], ["put", 2], ["put", 4]])
    );
}

#[test]
fn a_folder_of_logs_is_judged_and_a_dead_job_in_it_shuts_the_gate() {
    let home = TempDir::new().unwrap();
    for (folder, latency) in [("old/logs", 2.0), ("new/logs", 1.0)] {
        let folder = home.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("README.md"), "Ran on Tuesday.").unwrap();
        for job in 0..6 {
            let value = latency + f64::from(job) / 100.0;
            let log = format!("# OSU MPI Latency Test v7.4\n# Size Latency (us)\n8 {value:.2}\n");
            fs::write(folder.join(format!("slurm-{job}.out")), log).unwrap();
        }
    }
    let gate =
        || linkgauge("compare old/logs new/logs --fail-if-slower").current_dir(&home).finish();
    gate().exits(0).prints("new/logs beats old/logs").prints("README.md").prints("interleaved");
    fs::write(home.path().join("new/logs/slurm-6.out"), "Segmentation fault\n").unwrap();
    gate().exits(3).says("in 1 of 7 launches");
}

/// Runs the gate on two folders with an OSU log for each latency.
fn gate(old: &[f64], new: &[f64]) -> Finished {
    let home = TempDir::new().unwrap();
    for (folder, latencies) in [("old", old), ("new", new)] {
        fs::create_dir(home.path().join(folder)).unwrap();
        for (job, latency) in latencies.iter().enumerate() {
            let log = format!("# OSU MPI Latency Test v7.4\n# Size Latency (us)\n8 {latency:.2}\n");
            fs::write(home.path().join(format!("{folder}/{job}.log")), log).unwrap();
        }
    }
    linkgauge("compare old new --fail-if-slower").current_dir(&home).finish()
}

#[test]
fn the_gate_passes_only_what_it_can_vouch_for() {
    let old = [20.1, 19.8, 20.3, 19.9, 20.0, 20.2, 19.7, 20.4, 19.6, 20.05];
    let mut new = old.map(|latency| latency + 0.01);
    gate(&old, &new).exits(0);
    new[..3].iter_mut().for_each(|latency| *latency *= 1000.0);
    gate(&old, &new).exits(4).says("may be 1.5 times slower or more at 1 point");
    new = old.map(|latency| latency * 1.5);
    new[4] *= 100.0;
    gate(&old, &new).exits(3).says("new is slower at 1 point");
    gate(&[20.0; 6], &[30.0; 6]).exits(4).prints("5 files repeated another launch");
}

#[test]
fn a_log_is_no_more_exact_than_it_was_printed() {
    let old = [0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.06];
    let new = [0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.07];
    gate(&old, &new).exits(4).prints("new (10 launches)").prints("too few digits");
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_cause() {
    in_logs("compare osu_fop_latency.txt").exits(64).says("name another");
    in_logs("compare osu_fop_latency.txt nothing").exits(1).says("cannot read nothing");
    in_logs("compare osu_fop_latency.txt ucx_perftest.csv").exits(1).says("neither the test nor");
    in_logs("compare osu_fop_latency.txt nvbandwidth.txt").exits(1).says("no point in common");
    in_logs("compare a b --threshold 0.03").exits(64).says("0.03% or 3%");
}
