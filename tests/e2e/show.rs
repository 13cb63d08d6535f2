//! `linkgauge show` on saved results, on damaged ones, and on files that are no result.

use std::fs;
use std::path::PathBuf;

use linkgauge_tests::{Execute, Finished, command, launcher_path, linkgauge, repository};

fn fixture() -> PathBuf {
    repository().join("results/tests/fixtures/format-1.jsonl")
}

fn show(text: &str, flags: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    linkgauge(&format!("show {flags}")).arg(file.path()).finish()
}

#[test]
fn a_saved_result_prints_as_the_run_did() {
    let folder = tempfile::tempdir().unwrap();
    let mut run =
        linkgauge("run atomic-bw atomic-lat -a add,swap -e 16 --transport shm --output r");
    let ran = run.current_dir(&folder).finish().exits(0);
    let shown = linkgauge("show r").current_dir(&folder).finish().exits(0);
    assert_eq!(shown.prints("6 points, all verified").stdout, ran.stdout);
}

#[test]
fn the_exit_code_is_that_of_the_run() {
    let text = fs::read_to_string(fixture()).unwrap();
    show(&text, "").exits(1).prints("FAILED");
    let document = |outcome: &str| {
        format!(
            r#"{{"format": 1, "complete": true, "run": {{}}, "points": [{{"benchmark": "put-bw",
            "transport": "shm", "op": "put", "size_bytes": 8, "origin": 0, "target": 1,
            "path": "unknown", "path_detail": "", "verified": true, "unit": "GB/s", {outcome}}}]}}"#
        )
    };
    show(&document(r#""status": "ok", "value": 0.98"#), "").exits(0).prints("0.9800");
    show(&document(r#""status": "waived", "reason": "no GPU""#), "").exits(2).says("no GPU");
    show(&text, "--format yaml").exits(64);
    linkgauge("show no-such-file").finish().exits(1).says("cannot read no-such-file");
}

#[test]
fn a_torn_file_is_shown_and_called_incomplete_in_any_format() {
    let text = fs::read_to_string(fixture()).unwrap();
    let torn = &text[..text.rfind(r#""samples""#).unwrap()];
    show(torn, "").exits(1).prints("This result is incomplete").prints("atomic-bw");
    show(torn, "--format nvshmem").exits(1).prints("#shmem_atomic_add").says("incomplete");
    assert_eq!(show(torn, "--format json").json()["complete"], false);
}

#[test]
fn a_log_of_two_launches_is_one_json_document() {
    let log =
        fs::read_to_string(repository().join("results/tests/logs/osu_fop_latency.txt")).unwrap();
    let points = show(&log.repeat(2), "--format json").exits(0).json()["points"].take();
    assert_eq!([&points[0]["variant"], &points[1]["variant"]], ["launch 1", "launch 2"]);
    show(&log.repeat(2), "").exits(0).prints("launch 2 of 2").prints("Not verified");
}

#[test]
fn a_line_of_ten_gigabytes_is_refused_under_a_memory_cap() {
    let header = "{\"record\":\"header\",\"format\":1}\n";
    for start in ["", header, "{\"format\":1,\"run\":{\"label\":\""] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, start).unwrap();
        // The file is sparse, and takes no room on the disk.
        file.as_file().set_len(10 << 30).unwrap();
        for script in [r#""$0" show "$1""#, r#"cat "$1" | "$0" show /dev/stdin"#] {
            let mut shell = command("sh", "-c");
            shell.arg(format!("ulimit -v 200000; {script}")).arg(launcher_path()).arg(file.path());
            let refused = shell.finish().exits(1).says("cannot read");
            assert!(refused.stdout.is_empty(), "{refused}");
        }
    }
}

#[test]
fn a_logs_exit_code_is_that_of_its_job() {
    let show = |name: &str| {
        linkgauge("show").arg(repository().join("results/tests/logs").join(name)).finish()
    };
    show("osu-crash-reads-complete.txt").exits(1).says("incomplete");
    show("nvbandwidth-failed-check.txt").exits(1).prints("device_to_device_memcpy_read_ce");
    show("nvbandwidth.json").exits(0).prints("51.5");
}
