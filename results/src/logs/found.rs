//! What the readers have found in one log, sorted into launches.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::lines::Line;
use super::number::Number;
use crate::{Key, Point, Report, Run, Status, Unit};

/// More remarks than this would say nothing new, and a hostile file could make any number.
const MAX_REMARKS: usize = 20;
pub const FAILED_CHECK: &str = "the tool's own validation failed";

/// One tool's output, recognised a line at a time among whatever else the job printed.
pub trait Reader {
    /// Returns whether the line shows that this tool is the one now printing.
    fn read(&mut self, line: &Line, found: &mut Found) -> bool;
    /// Ends whatever table is open.
    fn close(&mut self, found: &mut Found);
}

#[derive(Default)]
pub struct Found {
    points: Vec<(Rc<Run>, Point)>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The indices of the points after which something was cut short.
    cuts: BTreeSet<usize>,
}

impl Found {
    pub fn points(&self) -> usize {
        self.points.len()
    }

    pub fn add(&mut self, run: &Run, point: Point) {
        let run = match self.points.last() {
            Some((last, _)) if **last == *run => Rc::clone(last),
            _ => Rc::new(run.clone()),
        };
        self.points.push((run, point));
    }

    pub fn add_value(&mut self, run: &Run, point: Point, number: Number) {
        self.add(run, with_value(run, point, number));
    }

    pub fn add_wrong(&mut self, run: &Run, point: Point, reason: &str) {
        self.add(run, with_wrong_data(point, reason));
    }

    pub fn note(&mut self, text: impl Into<String>) {
        remark(&mut self.notes, text.into());
    }

    pub fn warn(&mut self, line: &Line, problem: &str) {
        let start: String = line.text.chars().take(60).collect();
        remark(&mut self.warnings, format!("Line {} {problem}: {start:?}", line.number));
    }

    pub fn cut_short(&mut self, what: &str) {
        self.cut();
        remark(&mut self.warnings, format!("{what} was cut short."));
    }

    /// One crash prints many lines, of which the first is quoted.
    pub fn job_failed(&mut self, line: &Line) {
        if self.cut() {
            self.warn(line, "shows that the job failed");
        }
    }

    /// Marks the last point's launch as incomplete. Returns whether that is news.
    fn cut(&mut self) -> bool {
        self.cuts.insert(self.points.len().saturating_sub(1))
    }

    /// A point's second value belongs to the second launch, and so on.
    pub fn into_reports(mut self) -> Vec<Report> {
        self.separate_configurations();
        let mut reports: Vec<Report> = Vec::new();
        let mut seen: HashMap<(Key, Unit), usize> = HashMap::new();
        for (index, (run, point)) in std::mem::take(&mut self.points).into_iter().enumerate() {
            let launch = seen.entry((point.key.clone(), point.unit)).or_default();
            if *launch == reports.len() {
                reports.push(Report { run: Run::clone(&run), complete: true, ..Report::default() });
            }
            let report = &mut reports[*launch];
            *launch += 1;
            if !report.run.tool.contains(&run.tool) {
                report.run.tool = format!("{}, {}", report.run.tool, run.tool);
            }
            for choice in &run.choices {
                remark(&mut report.run.choices, choice.clone());
            }
            report.complete &= !self.cuts.contains(&index);
            report.points.push(point);
        }
        let launches = reports.len();
        if launches > 1 {
            self.note(format!(
                "The log measures the same points up to {launches} times; each repeat is a launch."
            ));
        }
        for report in &mut reports {
            report.notes.clone_from(&self.notes);
            report.warnings.clone_from(&self.warnings);
        }
        reports
    }

    /// Runs of one test under different options are no repeats: what differs becomes their variant.
    fn separate_configurations(&mut self) {
        let mut shared: HashMap<Key, Vec<String>> = HashMap::new();
        for (run, point) in &self.points {
            let own = options(run, point);
            let common = shared.entry(point.key.curve()).or_insert_with(|| own.clone());
            common.retain(|option| own.contains(option));
        }
        for (run, point) in &mut self.points {
            let common = &shared[&point.key.curve()];
            for option in options(run, point).iter().filter(|option| !common.contains(option)) {
                point.key.add_variant(option);
            }
        }
    }
}

/// `point` with a value that the tool printed. Its rounding can leave nothing but zeros.
pub fn with_value(run: &Run, point: Point, number: Number) -> Point {
    let value = number.value;
    if value <= 0.0 || !value.is_finite() {
        return point
            .waived(format!("{} printed {value} for it, which is no measurement", run.tool));
    }
    let words = point.key.width_bits.map(|bits| f64::from(bits / 8));
    let mops = words.filter(|_| point.unit != Unit::Microseconds).map(|b| value * 1e3 / b);
    let resolution = Some(number.resolution);
    Point { status: Status::Ok, value: Some(value), resolution, mops, ..point }
}

/// `point` as one whose data the tool found wrong.
pub fn with_wrong_data(point: Point, reason: &str) -> Point {
    Point { wrong_data: true, ..point.failed(reason) }
}

fn options(run: &Run, point: &Point) -> Vec<String> {
    let settings = &point.settings;
    let window = settings.window.map(|window| format!("window {window}"));
    let blocks = settings.ctas.map(|ctas| format!("{ctas} blocks"));
    let threads = settings.threads_per_cta.map(|threads| format!("{threads} threads"));
    run.choices.iter().cloned().chain(window).chain(blocks).chain(threads).collect()
}

fn remark(remarks: &mut Vec<String>, text: String) {
    if remarks.len() < MAX_REMARKS && !remarks.contains(&text) {
        remarks.push(text);
    }
}

/// A point between PEs 0 and 1, as linkgauge would key the same work.
pub fn between_two(benchmark: &str, op: &str, transport: &str, unit: Unit) -> Point {
    let key = Key { benchmark: benchmark.into(), op: op.into(), target: 1, ..Key::default() };
    Point { key, transport: transport.into(), unit, ..Point::default() }
}
