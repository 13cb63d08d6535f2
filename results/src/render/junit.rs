//! JUnit XML: a suite for each check suite or benchmark, and a test for each case or point. For
//! `qualify`, a test for each host.

use std::io::{self, Write};

use itertools::Itertools;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use super::layout::devices;
use crate::analysis::analyse;
use crate::qualification::{Qualification, Verdict};
use crate::{Point, Report, Status, group_by, text};

#[derive(Serialize)]
struct Test {
    suite: String,
    name: String,
    status: Status,
    message: String,
    seconds: f64,
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut tests = match &report.qualification {
        Some(judged) => of_hosts(report, judged),
        None => of_results(report),
    };
    // A job that died must not look green because all that it reached had passed.
    let cut_short = (!report.complete).then_some("the result is incomplete");
    let faults = report.errors.iter().map(String::as_str).chain(cut_short);
    tests.extend(faults.map(|fault| test("run", fault, Status::Failed, fault, 0.0)));
    let suites = Value::from(minijinja::value::Serde(group_by(&tests, |test| test.suite.clone())));
    let started = report.run.started.map(text::timestamp);
    let xml = Environment::new()
        .render_named_str("junit.xml", include_str!("junit.xml"), context! { suites, started })
        .map_err(io::Error::other)?;
    writeln!(out, "{xml}")
}

fn test(suite: &str, name: &str, status: Status, message: &str, seconds: f64) -> Test {
    // XML has no way to write most control characters.
    let [suite, name, message] = [suite, name, message].map(text::terminal);
    Test { suite, name, status, message, seconds }
}

/// A test for each host, and one for the whole, which only a pass leaves green.
fn of_hosts(report: &Report, judged: &Qualification) -> Vec<Test> {
    let named = judged.findings.iter().flat_map(|finding| {
        finding.hosts.iter().chain(&finding.suspects).map(move |host| (host, &finding.text))
    });
    let texts = named.into_group_map();
    let hosts = report.run.pes.iter().map(|pe| {
        let message = texts.get(&pe.host).map(|texts| texts.iter().join(" "));
        let (status, otherwise) = match judged.verdict_of(&pe.host) {
            Verdict::Pass => (Status::Ok, ""),
            Verdict::Unknown => (Status::Waived, "It was not wholly judged."),
            Verdict::Fail => (Status::Failed, ""),
        };
        test("hosts", &pe.host, status, message.as_deref().unwrap_or(otherwise), 0.0)
    });
    let status = if judged.verdict == Verdict::Pass { Status::Ok } else { Status::Failed };
    let findings = judged.findings.iter().map(|finding| format!("{}.", finding.title()));
    let gaps = judged.not_compared.iter().map(|text| format!("Not judged: {text}"));
    let message =
        [format!("{}.", judged.verdict)].into_iter().chain(findings).chain(gaps).join(" ");
    hosts.chain([test("cluster", "verdict", status, &message, 0.0)]).collect()
}

fn of_results(report: &Report) -> Vec<Test> {
    let cases = report.cases.iter().map(|case| {
        let name = format!("{} (PE {})", case.name, case.rank);
        let reason = case.reason.as_deref().unwrap_or_default();
        test(&case.suite, &name, case.status, reason, case.seconds)
    });
    let points = report.points.iter().map(|point| {
        let unverified = if point.verified { "" } else { ", not verified" };
        let message = match text::value(point) {
            Some(value) => {
                format!("{} {}{unverified}{}", text::number(value), point.unit, details(point))
            }
            None => point.reason.clone().unwrap_or_default(),
        };
        test(&point.key.benchmark, &text::key(&point.key), point.status, &message, 0.0)
    });
    let findings = analyse(report)
        .findings
        .into_iter()
        .map(|finding| test("findings", &finding.title(), Status::Failed, &finding.text, 0.0));
    cases.chain(points).chain(findings).collect()
}

/// What else is known of a point's value, each part after a semicolon.
fn details(point: &Point) -> String {
    let resolution =
        point.resolution.map(|step| format!("printed to {}", text::significant(step, 1)));
    let parts = [
        text::flows(point),
        text::settings(&point.settings),
        devices::words(point.route.as_deref()),
        resolution.unwrap_or_default(),
    ];
    parts.iter().filter(|part| !part.is_empty()).map(|part| format!("; {part}")).collect()
}
