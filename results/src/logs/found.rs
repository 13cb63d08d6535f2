//! What the readers have found in one log, sorted into launches.

use std::collections::HashMap;

use super::lines::Line;
use super::number::Number;
use crate::{Key, Point, Report, Run, Status, Unit};

/// More remarks than this would say nothing new, and a hostile file could make any number.
const MAX_REMARKS: usize = 20;

#[derive(Default)]
pub struct Found {
    reports: Vec<Report>,
    /// How often each point has been seen. Its second value belongs to the second launch.
    seen: HashMap<(Key, Unit), usize>,
    /// The launch that the last point went to.
    current: usize,
    pub points: usize,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The launches that were cut short.
    cut: Vec<usize>,
}

impl Found {
    pub fn add(&mut self, run: &Run, point: Point) {
        let seen = self.seen.entry((point.key.clone(), point.unit)).or_default();
        self.current = *seen;
        *seen += 1;
        if self.current == self.reports.len() {
            self.reports.push(Report { run: run.clone(), complete: true, ..Report::default() });
        }
        let report = &mut self.reports[self.current];
        if !report.run.tool.contains(&run.tool) {
            report.run.tool = format!("{}, {}", report.run.tool, run.tool);
        }
        for choice in &run.choices {
            remark(&mut report.run.choices, choice.clone());
        }
        report.points.push(point);
        self.points += 1;
    }

    /// Adds `point` with a value that the tool printed. Its rounding can leave nothing but zeros.
    pub fn add_value(&mut self, run: &Run, point: Point, number: Number) {
        let value = number.value;
        if value > 0.0 && value.is_finite() {
            let words = point.key.width_bits.map(|bits| f64::from(bits / 8));
            let mops = words.filter(|_| point.unit != Unit::Microseconds).map(|b| value * 1e3 / b);
            let resolution = Some(number.resolution);
            let value = Some(value);
            self.add(run, Point { status: Status::Ok, value, resolution, mops, ..point });
        } else {
            let reason = format!("{} printed {value} for it, which is no measurement", run.tool);
            self.add(run, point.waived(reason));
        }
    }

    pub fn note(&mut self, text: impl Into<String>) {
        remark(&mut self.notes, text.into());
    }

    pub fn warn(&mut self, line: &Line, problem: &str) {
        let start: String = line.text.chars().take(60).collect();
        remark(&mut self.warnings, format!("Line {} {problem}: {start:?}", line.number));
    }

    pub fn cut_short(&mut self, what: &str) {
        if self.cut.last() != Some(&self.current) {
            self.cut.push(self.current);
        }
        remark(&mut self.warnings, format!("{what} was cut short."));
    }

    pub fn into_reports(mut self) -> Vec<Report> {
        let launches = self.reports.len();
        if launches > 1 {
            self.note(format!(
                "The log measures the same points up to {launches} times; each repeat is a launch."
            ));
        }
        for (index, report) in self.reports.iter_mut().enumerate() {
            report.complete = !self.cut.contains(&index);
            report.notes.clone_from(&self.notes);
            report.warnings.clone_from(&self.warnings);
        }
        self.reports
    }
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
