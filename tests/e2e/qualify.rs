//! `linkgauge qualify` on hosts with planted faults. Exactly the culprits must be named.

mod faults;
mod joining;
mod speeds;
mod starting;

use std::process::Command;
use std::time::Duration;

use linkgauge_tests::{Execute, Finished, Hosts, Mpi};
use serde_json::Value;

/// For tests of faults other than speed, which then run side by side.
const ANY_SPEED: &str = "--tolerance 100% --timeout 3";

fn finish(command: &mut Command) -> Finished {
    command.start().finish_within(Duration::from_secs(240))
}

/// With cables of 200 Mbit/s.
fn bed(count: usize) -> Option<(&'static Mpi, Hosts)> {
    let (mpi, hosts) = Mpi::open_mpi().zip(Hosts::new(count))?;
    hosts.shape("200mbit");
    Some((mpi, hosts))
}

/// Under the user's own `mpirun`.
fn qualify(mpi: &Mpi, hosts: &Hosts, flags: &str) -> Finished {
    finish(&mut hosts.mpirun(mpi, "", &format!("qualify --format json {flags}")))
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

/// Asserts a failure with these findings, each as `KIND HOST...`, and no others. Gives their texts.
#[track_caller]
fn assert_fails(report: &Value, expected: &[&str], bad_hosts: &[&str]) -> String {
    let findings = report["findings"].as_array().unwrap();
    let title = |finding: &Value| {
        let kind = finding["kind"].as_str().unwrap();
        [vec![kind], names(&finding["hosts"])].concat().join(" ")
    };
    let texts = findings.iter().map(|finding| finding["text"].as_str().unwrap());
    let texts = Vec::from_iter(texts).join("\n");
    let context = format!("{texts}\n{}", report["not_compared"]);
    assert_eq!(Vec::from_iter(findings.iter().map(title)), expected, "{context}");
    assert_eq!(names(&report["bad_hosts"]), bad_hosts, "{context}");
    assert_eq!(report["verdict"], "fail");
    texts
}
