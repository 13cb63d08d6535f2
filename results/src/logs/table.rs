//! A table with one row a size, as OSU and perftest print it.

use bench_defs::size;

use super::found::Found;
use super::lines::Line;
use super::number::Number;
use crate::{Point, Run};

#[derive(Clone, Default)]
pub struct Table {
    pub title: String,
    pub run: Run,
    /// What every row measures, but for its size.
    pub point: Point,
    /// The rank that prints it.
    pub rank: String,
    /// Turns the printed value into the point's unit.
    pub scale: f64,
    /// The tool moves whole multiples of this many bytes, yet divides the full size by the time.
    pub grain: u64,
    /// The size is that of the one word that an atomic acts on.
    pub size_is_word: bool,
    /// The sweep's step and largest size, where the log gives them.
    pub sweep: Option<(u64, u64)>,
    /// The digits after the point in a whole value.
    pub decimals: usize,
    /// The length of a whole row, if values are set flush right under their headings.
    pub width: usize,
    pub last_size: Option<u64>,
}

impl Table {
    /// Reads `line` if it is a row whose value is in `column`. Anything may lie between rows.
    pub fn row(&mut self, line: &Line, column: usize, found: &mut Found) {
        let cells: Vec<&str> = line.text.split_whitespace().collect();
        let Some(size) = cells.first().and_then(|size| size.parse::<u64>().ok()) else { return };
        if line.rank != self.rank {
            return;
        }
        let value = cells.get(column).and_then(|cell| Number::with_point(cell));
        let short = value.is_none_or(|value| value.decimals < self.decimals);
        if line.unfinished && (short || line.text.len() < self.width) {
            return found.cut_short(&self.title);
        }
        let rest = cells.get(column + 1..).unwrap_or_default();
        let verdict =
            |cell: &str| matches!(cell, "Pass" | "Fail" | "passed" | "failed" | "skipped");
        let is_row = rest.iter().all(|cell| verdict(cell) || cell.parse::<f64>().is_ok());
        let ascends = self.last_size.is_none_or(|last| size > last);
        match value {
            Some(value) if is_row && ascends => {
                self.decimals = value.decimals;
                let failed = rest.iter().any(|cell| matches!(*cell, "Fail" | "failed"));
                self.add(size, (!failed).then_some(value), found);
            }
            Some(_) if is_row => found.warn(line, "is out of order in its table and was left out"),
            // A warning that starts with a count is no row, but a row that one broke into is.
            _ if ascends && cells.get(column).is_some_and(|c| c.starts_with(char::is_numeric)) => {
                found.warn(line, "looks like a row, but its value is no number such as 12.34");
            }
            _ => {}
        }
    }

    /// `None` is a row that the tool's own validation failed.
    pub fn add(&mut self, size: u64, value: Option<Number>, found: &mut Found) {
        self.last_size = Some(size);
        let moved = size - size % self.grain.max(1);
        if size - moved > size / 100 {
            return found.note(format!(
                "{}: rows that move less than their size, or nothing, are left out; it moves \
                 whole multiples of {}.",
                self.title,
                size::format(self.grain)
            ));
        }
        let mut point = self.point.clone();
        point.key.size_bytes = size;
        if self.size_is_word {
            point.key.width_bits = u32::try_from(size.saturating_mul(8)).ok();
        }
        match value {
            Some(value) => found.add_value(&self.run, point, value.times(self.scale)),
            None => found.add(&self.run, point.failed("the tool's own validation failed")),
        }
    }

    pub fn close(self, found: &mut Found) {
        let goes_on =
            |last: u64| self.sweep.is_some_and(|(by, max)| last.saturating_mul(by) <= max);
        if self.last_size.is_none_or(goes_on) {
            found.cut_short(&self.title);
        }
    }
}
