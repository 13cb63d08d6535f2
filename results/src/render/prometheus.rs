//! Prometheus's text exposition format, as node_exporter's textfile collector takes it: base units,
//! no timestamps, and each series once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::analysis::analyse;
use crate::axes::{self, Axis};
use crate::qualification::Verdict;
use crate::{Point, Report, Status, Unit, text};

/// A gauge's name after `linkgauge_`, and its help.
type Metric = (&'static str, &'static str);

const STARTED: Metric = ("run_start_time_seconds", "When the run began, since the Unix epoch.");
const SUCCESS: Metric = ("run_success", "1 if something was measured and nothing failed, else 0.");
const POINTS: Metric = ("run_points", "The run's points, by status.");
const FINDINGS: Metric = ("run_findings", "The things that the run shows to be wrong.");
const CULPRIT: Metric = ("host_finding", "1 for each kind of finding that blames the host.");
const HOST_PASSED: Metric = ("host_passed", "1 if qualify passed the host, else 0.");
const POINT_SUCCESS: Metric = ("point_success", "1 if the point has a value, 0 if it failed.");
const BANDWIDTH: Metric = ("bandwidth_bytes_per_second", "A point's median rate of payload.");
const LATENCY: Metric = ("latency_seconds", "A point's median time for one operation.");
const TAIL: Metric = ("latency_p99_seconds", "The 99th percentile of operations timed singly.");
const CASE_SUCCESS: Metric = ("case_success", "1 if the case passed, 0 if it failed.");

/// By name. An empty value is the same to Prometheus as no label.
type Labels = BTreeMap<String, String>;

/// For each metric, the value of each series.
#[derive(Default)]
struct Gauges(IndexMap<Metric, IndexMap<String, f64>>);

/// A file can hold only the present, so of results with the same label and benchmarks the last counts.
pub(super) fn write(reports: &[Report], out: &mut dyn Write) -> io::Result<()> {
    let latest: IndexMap<_, _> = reports.iter().map(|one| (identity(one), one)).collect();
    let mut gauges = Gauges::default();
    for (labels, report) in latest {
        gauges.add_run(report, &labels);
        gauges.add_points(report, &labels);
    }
    for ((name, help), series) in gauges.0 {
        writeln!(out, "# HELP linkgauge_{name} {help}\n# TYPE linkgauge_{name} gauge")?;
        for (labels, value) in series {
            writeln!(out, "linkgauge_{name}{{{labels}}} {}", text::tidy(value))?;
        }
    }
    Ok(())
}

/// The labels that tell a run's series from those of another job's file in the same folder.
fn identity(report: &Report) -> Labels {
    let benchmarks = report.points.iter().map(|point| &point.key.benchmark);
    let suites = report.cases.iter().map(|case| &case.suite);
    let measured = match report.qualification {
        Some(_) => "qualify".into(),
        None => BTreeSet::from_iter(benchmarks.chain(suites)).into_iter().join(","),
    };
    let transport = report.run.transport.as_deref().unwrap_or_default();
    let labels = [("label", &*report.run.label), ("run", &measured), ("transport", transport)];
    with(&Labels::new(), labels)
}

fn with<const N: usize>(labels: &Labels, more: [(&str, &str); N]) -> Labels {
    let more = more.map(|(name, value)| (name.to_owned(), value.to_owned()));
    labels.clone().into_iter().chain(more).collect()
}

impl Gauges {
    fn set(&mut self, metric: Metric, labels: &Labels, value: impl Into<f64>) {
        let quoted = |value| text::terminal(value).replace('\\', r"\\").replace('"', "\\\"");
        let given = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels = given.map(|(name, value)| format!("{name}=\"{}\"", quoted(value))).join(",");
        self.0.entry(metric).or_default().insert(labels, value.into());
    }

    fn add_run(&mut self, report: &Report, labels: &Labels) {
        if let Some(started) = report.run.started {
            self.set(STARTED, labels, started.floor());
        }
        let verdict = report.qualification.as_ref().map(|judged| judged.verdict == Verdict::Pass);
        self.set(SUCCESS, labels, verdict.unwrap_or(report.status() == Status::Ok));
        for status in [Status::Ok, Status::Waived, Status::Failed] {
            let points = report.points.iter().filter(|point| point.status == status).count();
            self.set(POINTS, &with(labels, [("status", &status.to_string())]), points as f64);
        }
        let findings = analyse(report).findings;
        self.set(FINDINGS, labels, findings.len() as f64);
        for finding in findings {
            let kind = finding.kind.to_string();
            for host in &finding.hosts {
                self.set(CULPRIT, &with(labels, [("kind", &kind), ("host", host)]), true);
            }
        }
        let hosts = report.run.hosts();
        if let Some(judged) = &report.qualification {
            for host in hosts.values().sorted() {
                let has_passed = judged.verdict_of(host) == Verdict::Pass;
                self.set(HOST_PASSED, &with(labels, [("host", host)]), has_passed);
            }
        }
        for case in report.cases.iter().filter(|case| case.status != Status::Waived) {
            let host = hosts.get(&case.rank).copied().unwrap_or_default();
            let rank = case.rank.to_string();
            let own =
                [("suite", &*case.suite), ("case", &case.name), ("pe", &rank), ("host", host)];
            self.set(CASE_SUCCESS, &with(labels, own), case.status == Status::Ok);
        }
    }

    fn add_points(&mut self, report: &Report, of_run: &Labels) {
        let hosts = report.run.hosts();
        let mut seen: HashMap<_, usize> = HashMap::new();
        for point in report.points.iter().filter(|point| point.status != Status::Waived) {
            let mut labels = point_labels(point, of_run, &hosts);
            let repeat = seen.entry((&point.key, point.unit)).or_default();
            *repeat += 1;
            if *repeat > 1 {
                labels.insert("repeat".into(), repeat.to_string());
            }
            let (metric, scale, kind) = match point.unit {
                Unit::GigabytesPerSecond => (BANDWIDTH, 1e9, "bandwidth"),
                Unit::Microseconds => (LATENCY, 1e-6, "latency"),
            };
            let value = text::value(point);
            self.set(POINT_SUCCESS, &with(&labels, [("quantity", kind)]), value.is_some());
            let Some(value) = value else { continue };
            self.set(metric, &labels, value * scale);
            if let Some(p99) = point.singles.as_ref().and_then(|singles| singles.p99) {
                self.set(TAIL, &labels, p99 * 1e-6);
            }
        }
    }
}

/// The path is no label: a series must go on when its path changes, to show what that did.
fn point_labels(point: &Point, of_run: &Labels, hosts: &HashMap<u32, &str>) -> Labels {
    let key = &point.key;
    let host = |rank| hosts.get(rank).copied().unwrap_or_default();
    let mut labels = with(
        of_run,
        [
            ("benchmark", &key.benchmark),
            ("size_bytes", &key.size_bytes.to_string()),
            ("origin", &key.origin.to_string()),
            ("target", &key.target.to_string()),
            ("origin_host", host(&key.origin)),
            ("target_host", host(&key.target)),
        ],
    );
    for axis in axes::of([key]) {
        let mut name =
            axis.name().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // A declared name may be one that Prometheus keeps for itself, such as `job` or `le`.
        if matches!(axis, Axis::Declared(_)) {
            name.insert_str(0, "axis_");
        }
        while labels.contains_key(&name) {
            name.push('_');
        }
        labels.insert(name, axis.cell(key));
    }
    labels
}
