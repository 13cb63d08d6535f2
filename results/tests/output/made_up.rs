//! Results with known values.

use bench_defs::{Op, size};
use linkgauge_results::render::{self, Format, Options};
use linkgauge_results::stats::Summary;
use linkgauge_results::store::Journal;
use linkgauge_results::{Case, Key, Path, Pe, Point, Record, Report, Run, Singles, Status, Unit};
use strum::VariantArray;

pub fn rendered(report: &Report, format: Format) -> String {
    rendered_with(report, format, Options::default())
}

pub fn rendered_with(report: &Report, format: Format, options: Options) -> String {
    let mut out = Vec::new();
    render::render(report, format, &options, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Text with single spaces, so that a test need not know where lines break or columns lie.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn says(text: &str, words: &str) {
    assert!(squeezed(text).contains(words), "`{words}` is not in:\n{text}");
}

pub fn point(benchmark: &str, op: &str, size_bytes: u64, value: f64) -> Point {
    let samples: Vec<f64> = (-3..=3).map(|step| value * (1.0 + f64::from(step) / 500.0)).collect();
    let (low, high) = Summary::of(&samples).unwrap().interval.unwrap();
    Point {
        key: Key {
            benchmark: benchmark.into(),
            op: op.into(),
            size_bytes,
            target: 1,
            ..Key::default()
        },
        transport: "shm".into(),
        path: Path::SharedMemory,
        status: Status::Ok,
        verified: true,
        value: Some(value),
        ci_low: Some(low),
        ci_high: Some(high),
        mops: Some(value * 125.0),
        samples,
        ..Point::default()
    }
}

/// PEs are dealt to hosts `node0`, `node1` and so on, `per_host` at a time.
pub fn report_on(pes: u32, per_host: u32, points: Vec<Point>) -> Report {
    let pe = |rank| Pe { rank, host: format!("node{}", rank / per_host), ..Pe::default() };
    let run = Run { pes: (0..pes).map(pe).collect(), ..Run::default() };
    Report { complete: true, run, points, ..Report::default() }
}

pub fn report(points: Vec<Point>) -> Report {
    report_on(2, 2, points)
}

/// 13 operations at 20 sizes. Operation `i` reaches `0.5 + i / 100` GB/s, at 4 MiB.
pub fn default_sweep() -> Report {
    let sweep = |(index, op): (usize, &Op)| {
        let op = op.to_string();
        let peak = 0.5 + index as f64 / 100.0;
        let share = |size: u64| size as f64 / (size as f64 + 1000.0);
        let value = move |size| peak * share(size) / share(4 << 20);
        size::sweep(8, 4 << 20, 2).map(move |size| point("atomic-bw", &op, size, value(size)))
    };
    report(Op::VARIANTS.iter().enumerate().flat_map(sweep).collect())
}

/// 990 single operations lie between `value` and twice that, and ten take 100 times as long.
pub fn latency(op: &str, value: f64) -> Point {
    let body = (0..990).map(|step| value * (1.0 + (f64::from(step) / 989.0).powi(4)));
    let samples = body.chain([value * 100.0; 10]).collect();
    let singles =
        Singles { p50: value * 1.0625, p99: Some(value * 2.0), clock_overhead: 0.02, samples };
    Point {
        unit: Unit::Microseconds,
        rounds_per_sample: Some(512),
        singles: Some(singles),
        ..point("atomic-lat", op, 8, value)
    }
}

/// A link runs at 20 GB/s within a host and 5 between hosts, times `factor`.
pub fn link(origin: u32, target: u32, per_host: u32, factor: f64) -> Point {
    let local = origin / per_host == target / per_host;
    let mut link = point("put-bw", "put", 1 << 20, factor * if local { 20.0 } else { 5.0 });
    link.key = Key { origin, target, ..link.key };
    if !local {
        link.path = Path::Network;
        link.path_detail = format!("InfiniBand mlx5_{}", origin % 4);
    }
    link
}

pub fn all_pairs(pes: u32, per_host: u32, factor: impl Fn(u32, u32) -> f64) -> Report {
    let pairs =
        (0..pes).flat_map(|from| (0..pes).filter(move |&to| to != from).map(move |to| (from, to)));
    report_on(
        pes,
        per_host,
        pairs.map(|(from, to)| link(from, to, per_host, factor(from, to))).collect(),
    )
}

/// Each route among the host and `gpus` GPUs of PE `rank`, at `10 * from + to` GB/s, the host being 1.
pub fn prefetch(rank: u32, gpus: u32) -> Vec<Point> {
    let name = |end: u32| Some(if end == 0 { "host".into() } else { format!("gpu{}", end - 1) });
    let mut points = Vec::new();
    for op in ["prefetch", "fault", "copy"] {
        for (from, to) in
            (0..=gpus).flat_map(|a| (0..=gpus).map(move |b| (a, b))).filter(|(a, b)| a != b)
        {
            points.extend(size::sweep(4 << 10, 64 << 20, 2).map(|size| {
                let value =
                    f64::from(10 * from + to + 11) * (size as f64 / f64::from(64 << 20)).sqrt();
                let point = point("prefetch", op, size, value);
                let [source, destination] = [from, to].map(name);
                let key = Key { origin: rank, target: rank, source, destination, ..point.key };
                Point { key, path: Path::HostGpu, mops: None, ..point }
            }));
        }
    }
    points
}

pub fn case(name: &str, status: Status, reason: Option<&str>) -> Case {
    let reason = reason.map(String::from);
    Case { suite: "memset".into(), name: name.into(), rank: 0, status, reason, seconds: 0.25 }
}

/// Has `text` wherever a user or a library can put any.
pub fn full_of(text: &str) -> Report {
    let own = || text.to_string();
    let mut odd =
        Point { transport: own(), path_detail: own(), warnings: vec![own()], ..latency(text, 1.0) };
    odd.key = Key { benchmark: own(), variant: Some(own()), memory: Some(own()), ..odd.key };
    odd.key.axes.insert(own(), own());
    let axes = [(own(), format!("{text} 2"))].into();
    let other = Point { key: Key { op: "add".into(), axes, ..odd.key.clone() }, ..odd.clone() };
    let mut report = report(vec![odd, other, point("put-bw", "put", 8, 1.0).failed(text)]);
    report.run.label = own();
    report.run.pes[0].host = own();
    report.run.choices = vec![own()];
    report.run.summaries.insert(own(), own());
    report.run.params.insert(own(), own());
    report.run.environment.insert(own(), own());
    report.warnings = vec![own()];
    report.notes = vec![own()];
    report.errors = vec![own()];
    report.cases = vec![case(text, Status::Failed, Some(text))];
    report
}

pub fn save(report: &Report, path: &std::path::Path) {
    let mut journal = Journal::create(path, false).unwrap();
    let points = report.points.iter().map(|point| Record::Point(point.clone().into()));
    let records = [Record::Run(report.run.clone().into())]
        .into_iter()
        .chain(report.notes.iter().map(|text| Record::Note { text: text.clone() }))
        .chain(points)
        .chain(report.cases.iter().cloned().map(Record::Case))
        .chain([Record::End { complete: report.complete }]);
    records.for_each(|record| journal.append(&record).unwrap());
}
