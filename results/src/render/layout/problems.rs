//! Warnings, and the points that failed or were waived.

use std::collections::HashSet;

use bench_defs::size;
use itertools::Itertools;

use crate::render::options::Options;
use crate::{HostNames, Point, Report, Status, group_by, text};

/// Up to this many failed points get a line each. More are gathered by series.
const FAILED_POINTS: usize = 12;
const MOST_LINES: usize = 30;

pub fn warnings(report: &Report) -> Vec<String> {
    let of_points = report.points.iter().flat_map(|p| p.warnings.iter().map(move |text| (text, p)));
    let said: HashSet<_> = report.warnings.iter().collect();
    let of_points = of_points.filter(|(text, _)| !said.contains(text));
    let lines = group_by(of_points, |&(text, _)| text).into_iter().map(|(text, warned)| {
        let points: Vec<_> = warned.into_iter().map(|(_, point)| point).collect();
        format!("{}: {text}", which(&points))
    });
    report.warnings.iter().cloned().chain(capped(lines)).collect()
}

pub fn waived(report: &Report) -> Vec<String> {
    let waived = report.points.iter().filter(|point| point.status == Status::Waived);
    let groups = group_by(waived, |&point| reason(point));
    capped(groups.iter().map(|(reason, points)| format!("{}: {reason}", which(points))))
}

pub fn failed(report: &Report, options: &Options) -> Vec<String> {
    let failed = |point: &&Point| point.status != Status::Waived && text::value(point).is_none();
    let failed: Vec<_> = report.points.iter().filter(failed).collect();
    let hosts = HostNames::of([&report.run]);
    let line = |point: &Point| format!("{}: {}", hosts.key(&point.key), reason(point));
    if failed.len() <= options.most(FAILED_POINTS) {
        return failed.into_iter().map(line).collect();
    }
    let series = group_by(failed, |point| point.key.curve());
    let lines = series.iter().map(|(key, points)| match points[..] {
        [only] => line(only),
        _ => {
            let sizes = text::sizes(points.iter().map(|point| point.key.size_bytes));
            let first = size::format(points[0].key.size_bytes);
            format!("{}, {sizes}. At {first}: {}", hosts.series(key), reason(points[0]))
        }
    });
    let mut lines = capped(lines);
    lines.push("`--all-rows` gives the reason for each point.".into());
    lines
}

fn reason(point: &Point) -> &str {
    point.reason.as_deref().unwrap_or("no reason was given")
}

fn capped(lines: impl Iterator<Item = String>) -> Vec<String> {
    text::some_lines(lines, MOST_LINES, "--format csv")
}

/// A set of points in a few words.
fn which(points: &[&Point]) -> String {
    if let [only] = points {
        return text::key(&only.key);
    }
    let benchmark = |(name, points): (&String, Vec<&&Point>)| {
        let ops = points.iter().map(|point| point.key.op.clone()).unique().collect_vec();
        if ops.len() <= 3 { format!("{name} {}", text::words(ops)) } else { name.clone() }
    };
    let benchmarks = group_by(points, |&point| &point.key.benchmark);
    format!("{} ({} points)", benchmarks.into_iter().map(benchmark).join("; "), points.len())
}
