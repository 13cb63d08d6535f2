//! Hosts and links that are slow. These tests have the machine to themselves.

use std::fs;

use linkgauge_tests::{Execute, linkgauge};
use serde_json::json;

use super::{assert_fails, bed, names, qualify};

#[test]
fn a_healthy_cluster_passes_at_the_rate_of_its_cables() {
    let Some((mpi, hosts)) = bed(6) else { return };
    let folder = tempfile::tempdir().unwrap();
    let [saved, listed] = ["result.jsonl", "bad.txt"].map(|name| folder.path().join(name));
    fs::write(&listed, "host1\n").unwrap();
    let files = format!("--output {} --bad-hosts {}", saved.display(), listed.display());
    let report = qualify(mpi, &hosts, &format!("--expect-bw 170Mbit/s {files}")).exits(0).json();

    assert_eq!((&report["verdict"], &report["findings"]), (&json!("pass"), &json!([])));
    assert_eq!(fs::read_to_string(listed).unwrap(), "");
    let rail = &report["rails"][0];
    let megabits = |field: &str| rail[field].as_f64().unwrap() * 8e3;
    assert!((165.0..=200.0).contains(&megabits("median")), "{rail}");
    assert!((450.0..=600.0).contains(&megabits("bisection")), "{rail}");
    assert_eq!(rail["pairs"], 15);
    let gaps = names(&report["not_compared"]).join(" ");
    assert!(gaps.contains("GPUs") && !gaps.contains("packets"), "{gaps}");
    let table = linkgauge("show").arg(&saved).finish().exits(0).prints("170 Mbit/s of --expect-bw");
    assert!(table.stdout.starts_with("PASS"), "{table}");
}

#[test]
fn one_host_that_is_a_quarter_slow_and_then_one_that_is_slow_one_way() {
    let Some((mpi, hosts)) = bed(3) else { return };
    for (sending, way) in [("300mbit", "on"), ("400mbit", "in receiving")] {
        hosts.shape("400mbit");
        hosts.shape_host(2, sending, "300mbit");
        let report = qualify(mpi, &hosts, "").exits(3).json();
        let text = assert_fails(&report, &["slow-host host2"], &["host2"]);
        assert!(text.contains(&format!("host2 is slow {way}")), "{text}");
    }
}

#[test]
fn one_slow_rail_of_two() {
    let Some((mpi, mut hosts)) = bed(3) else { return };
    hosts.add_rail();
    hosts.shape("200mbit");
    hosts.shape_cable(2, 1, "150mbit");
    let folder = tempfile::tempdir().unwrap();
    let [saved, listed] = ["result.jsonl", "bad.txt"].map(|name| folder.path().join(name));
    let files = format!("--output {} --bad-hosts {}", saved.display(), listed.display());
    let report = qualify(mpi, &hosts, &files).exits(3).json();

    let text = assert_fails(&report, &["slow-host host2"], &["host2"]);
    assert!(text.contains("host2 is slow on eth1") && !text.contains("eth0"), "{text}");
    assert_eq!(fs::read_to_string(listed).unwrap(), "host2\n");
    let show = |format| linkgauge(&format!("show --format {format}")).arg(&saved).finish().exits(3);
    assert_eq!(show("json").json(), report);
    show("table").prints("FAIL: 1 of 3 hosts to drain: host2");
    show("junit").prints(r#"name="host2" time="0.000"><failure"#);
}

#[test]
fn three_slow_hosts_of_five_of_which_two_are_slow_one_way() {
    let Some((mpi, hosts)) = bed(5) else { return };
    hosts.shape("400mbit");
    hosts.shape_host(1, "280mbit", "280mbit");
    hosts.shape_host(3, "280mbit", "400mbit");
    hosts.shape_host(4, "400mbit", "280mbit");
    let report = qualify(mpi, &hosts, "").exits(3).json();
    let findings = ["slow-host host1", "slow-host host3", "slow-host host4"];
    let text = assert_fails(&report, &findings, &["host1", "host3", "host4"]);
    for part in ["host1 is slow on", "host3 is slow in sending", "host4 is slow in receiving"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn hosts_that_are_all_slow_fail_against_the_expected_rate() {
    let Some((mpi, hosts)) = bed(3) else { return };
    let report = qualify(mpi, &hosts, "--expect-bw 400Mbit/s").exits(3).json();
    let text =
        assert_fails(&report, &["slow-host host1 host2 host3"], &["host1", "host2", "host3"]);
    assert!(text.contains("of the 400 Mbit/s of --expect-bw"), "{text}");
}

#[test]
fn a_thin_uplink_is_one_bottleneck_and_no_fault() {
    let Some((mpi, hosts)) = bed(4) else { return };
    hosts.add_leaf(&[2, 4], "130mbit");
    let report = qualify(mpi, &hosts, "").exits(0).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&finding["kind"], &finding["hosts"]), (&json!("bottleneck"), &json!([])));
    assert_eq!(finding["groups"], json!([["host1", "host3"], ["host2", "host4"]]));
    let megabits = report["rails"][0]["bisection"].as_f64().unwrap() * 8e3;
    assert!((90.0..=135.0).contains(&megabits), "{megabits}");
}

#[test]
fn several_faults_together() {
    let Some((mpi, mut hosts)) = bed(6) else { return };
    hosts.shape("400mbit");
    hosts.shape_host(2, "280mbit", "280mbit");
    hosts.swallow_large_packets(3);
    hosts.lose_packets(5);
    hosts.corrupt_packets(6);
    hosts.set_link(4, "eth0 mtu 1600");
    let report = qualify(mpi, &hosts, "--timeout 2").exits(3).json();
    let findings = [
        "wrong-data host6",
        "unreachable-host host3",
        "lossy-host host5",
        "slow-host host2",
        "odd-host host4",
    ];
    let text = assert_fails(&report, &findings, &["host2", "host3", "host4", "host5", "host6"]);
    assert!(text.contains("eth0 MTU is 1600 against 1500"), "{text}");
}
