//! Findings on hosts whose cables are really slow.

use std::fs;

use linkgauge_tests::{Execute, Hosts, Mpi, linkgauge};
use serde_json::{Value, json};

#[test]
fn two_slow_hosts_of_four_are_named_though_one_is_behind_a_bridge() {
    let (Some(mpi), Some(hosts)) = (Mpi::open_mpi(), Hosts::new(4)) else { return };
    hosts.shape("100mbit");
    hosts.shape_host(2, "25mbit", "25mbit");
    hosts.shape_host(4, "35mbit", "35mbit");
    hosts.put_behind_bridge(4);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("result.jsonl");
    let arguments = "run put-bw -b 256K -e 256K --window 2 --pairs all --format json";
    let mut run = hosts.mpirun(mpi, "--mca osc pt2pt", arguments);
    let report = run.arg("--output").arg(&file).finish().exits(0).json();

    let findings = report["findings"].as_array().unwrap().iter();
    let blamed: Vec<_> =
        findings.map(|finding| json!([finding["kind"], finding["hosts"]])).collect();
    let expected = [json!(["slow-host", ["host2"]]), json!(["slow-host", ["host4"]])];
    assert_eq!(blamed, expected, "{report}");

    let stored = fs::read_to_string(&file).unwrap();
    let end: Value = serde_json::from_str(stored.lines().last().unwrap()).unwrap();
    assert_eq!(end["findings"], report["findings"]);
    linkgauge("show").arg(&file).finish().exits(0).prints("host2 is slow").prints("host4 is slow");
    let perftest = linkgauge("show --format nvshmem").arg(&file).finish().exits(0);
    assert!(!perftest.says("finding: slow-host: host2").stdout.contains("slow"));
}

#[test]
fn a_check_that_the_worker_fails_is_a_finding() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    let arguments = "run put-bw -b 100 -e 100 -n 4 -w 0 --pairs all --transport mpi --format json";
    let mut run = mpi.alone(arguments);
    run.env("LD_PRELOAD", mpi.shim("shims/unfaithful.c"));
    run.envs([("FAULT", "drop"), ("OFFSET", "300"), ("VISIT", "1")]);
    let report = run.finish().exits(1).json();
    assert_eq!(report["findings"][0]["kind"], "wrong-data", "{report}");
}
