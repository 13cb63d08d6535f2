//! `run --launches`, and what is made of a folder of results: `show`, `history` and Prometheus.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use linkgauge_tests::{Execute, Finished, command, linkgauge, need_program};
use serde_json::{Value, json};
use tempfile::TempDir;

const RUN: &str = "run put-bw put-lat --sizes 1000,64 --budget 0.002 --transport shm";
const DAY: usize = 86_400;

fn inside(home: &TempDir, arguments: &str) -> Finished {
    linkgauge(arguments).current_dir(home).finish()
}

#[test]
fn launches_fill_a_folder_and_resume_only_as_the_same_command() {
    let home = TempDir::new().unwrap();
    let run = |flags: &str| inside(&home, &format!("{RUN} --output side {flags}"));
    let first = || fs::read(home.path().join("side/launch-001.jsonl")).unwrap();
    run("--launches 2").exits(0).prints("geometric mean over 2 launches").prints("1000 B");
    let kept = first();
    let all = run("--launches 3 --format json").exits(0).says("resuming: 2 of 3").json();
    let sizes = all[2]["points"].as_array().unwrap().iter().map(|point| &point["size_bytes"]);
    assert_eq!(Vec::from_iter(sizes), [64, 1000, 64, 1000]);
    run("--launches 3").exits(0).says("Nothing was launched");
    run("--launches 4 --window 2").exits(64).says("measured by another command");
    run("--launches 4 --force").exits(64);
    inside(&home, "run --launches 2").exits(64).says("--output");
    assert_eq!(first(), kept);
    inside(&home, "compare side side").exits(0).prints("(3 launches)");
    inside(&home, "history side --fail-if-slower").exits(4).says("under 10 launches");
}

/// A result of the day `day`, in a file whose name sorts the other way round.
fn write_night(folder: &Path, day: usize, value: f64, kernel: &str) {
    let value = value * (1.0 + (day * 7 % 5) as f64 / 1000.0);
    let point = json!({
        "benchmark": "put-bw", "transport": "shm", "op": "put", "size_bytes": 8, "origin": 0, "target": 1,
        "path": "network", "path_detail": "", "verified": true, "unit": "GB/s", "status": "ok", "value": value,
    });
    let run = json!({
        "started": day * DAY, "pes": [{"rank": 0, "host": "a"}, {"rank": 1, "host": "b"}],
        "host_setups": [{"hosts": ["a", "b"], "kernel": kernel}], "slurm": {"id": format!("7{day}")},
    });
    let result = json!({"format": 1, "complete": true, "run": run, "points": [point]});
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(format!("{}.json", 999 - day)), result.to_string()).unwrap();
}

#[test]
fn a_history_names_the_night_and_the_cause_whatever_else_the_folder_holds() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join("nights");
    (0..20).for_each(|day| write_night(&folder, day, 2.0, "6.1"));
    fs::write(folder.join("README.md"), "One file a night.").unwrap();
    std::os::unix::fs::symlink(".", folder.join("circle")).unwrap();
    let gate = || inside(&home, "history nights --fail-if-slower --format json");
    assert_eq!(gate().exits(0).json()["warnings"], json!([]));

    fs::write(folder.join("torn.json"), "{\"format\": 1, \"comp").unwrap();
    let torn = fs::File::options().append(true).open(folder.join("torn.json")).unwrap();
    torn.set_modified(SystemTime::now() + std::time::Duration::from_secs(60)).unwrap();
    gate().exits(4).says("torn.json cannot be read, and may be the latest launch");
    torn.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    gate().exits(0).prints("torn.json is left out");

    (20..25).for_each(|day| write_night(&folder.join("later"), day, 1.0, "6.8"));
    let changes = gate().exits(3).says("worse than the one before").json()["changes"].take();
    assert_eq!(changes.as_array().unwrap().len(), 1);
    assert_eq!(changes[0]["started"].as_f64(), Some(20.0 * DAY as f64));
    assert_eq!(
        changes[0]["differences"],
        json!([{"what": "host kernel", "values": ["6.1", "6.8"]}])
    );
    inside(&home, "history nights").exits(0).prints("1970-01-21");
    inside(&home, "history nowhere").exits(1).says("cannot read nowhere");
}

#[test]
fn show_takes_a_folder_oldest_first_and_goes_on_past_a_damaged_file() {
    let home = TempDir::new().unwrap();
    (0..2).for_each(|day| {
        write_night(&home.path().join("nights"), day, 0.0011899999999999999, "6.1")
    });
    let csv = inside(&home, "show nights --format csv").exits(0).stdout;
    let rows = Vec::from_iter(csv.lines());
    assert!(rows.len() == 3 && rows[0].ends_with(",started,job,hosts"), "{csv}");
    assert!(
        rows[1].contains(",0.00119,") && rows[1].ends_with(",1970-01-01T00:00:00Z,70,\"a, b\""),
        "{csv}"
    );
    inside(&home, "show nights/998.json nights/999.json")
        .exits(0)
        .prints("1970-01-02 00:00:00 UTC");
    assert_eq!(inside(&home, "show nights --format html").stdout.matches("<html").count(), 1);
    let metrics = inside(&home, "show nights --format prometheus").exits(0).stdout;
    let times =
        Vec::from_iter(metrics.lines().filter(|line| line.starts_with("linkgauge_run_start")));
    assert_eq!(times, ["linkgauge_run_start_time_seconds{run=\"put-bw\"} 86400"]);
    fs::write(home.path().join("nights/empty.jsonl"), "").unwrap();
    let shown = inside(&home, "show nights --format json").exits(1).says("empty.jsonl").json();
    assert_eq!(shown.as_array().map(Vec::len), Some(2));
}

#[test]
fn promtool_accepts_the_metrics_and_they_are_in_base_units() {
    let Some(promtool) = need_program("promtool") else { return };
    let home = TempDir::new().unwrap();
    let mut run = linkgauge(&format!("{RUN} --output r.jsonl --format prometheus --label"));
    let metrics = run.arg("a \"b\" \\ \n c").current_dir(&home).finish().exits(0).stdout;
    let result: Value = inside(&home, "show r.jsonl --format json").json();
    for (name, point, scale) in
        [("bandwidth_bytes_per_second", 0, 1e9), ("latency_seconds", 2, 1e-6)]
    {
        let line = metrics.lines().find(|line| line.starts_with(&format!("linkgauge_{name}{{")));
        let value: f64 = line.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        let expected = result["points"][point]["value"].as_f64().unwrap() * scale;
        assert!((value / expected - 1.0).abs() < 1e-9, "{name}: {value} against {expected}");
    }
    let released = linkgauge_tests::repository().join("results/tests/fixtures/format-1.jsonl");
    let failed = linkgauge("show --format prometheus").arg(released).finish().exits(1).stdout;
    assert!(
        failed
            .lines()
            .any(|line| line.starts_with("linkgauge_point_success") && line.ends_with(" 0"))
    );
    for text in [metrics, failed] {
        fs::write(home.path().join("metrics.prom"), text).unwrap();
        let mut check = command("sh", "-c '\"$0\" check metrics < metrics.prom'");
        check.arg(&promtool).current_dir(&home).finish().exits(0);
    }
}
