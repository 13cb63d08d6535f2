//! A table with one row a size, as most tools print it.

use bench_defs::size;

use super::collective::Counting;
use super::found::{FAILED_CHECK, Found};
use super::lines::Line;
use super::number::Number;
use crate::{Point, Run, Unit};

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
    /// The cells between the size and the value.
    pub passed_over: usize,
    /// The cell after the value is a rate of messages, which this turns into messages a second.
    pub message_rate: Option<f64>,
    /// Its one row has no size, as for a barrier.
    pub sizeless: bool,
    /// The value is the time of a collective.
    pub counting: Option<Counting>,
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
    /// Each repetition of a size has a row.
    pub repeats: bool,
    pub last_size: Option<u64>,
    /// The number of cells in each row so far.
    pub cells: Option<usize>,
    /// Something else has been printed since the last row.
    pub interrupted: bool,
}

impl Table {
    /// Reads `line` if its `cells` are a size, a value and any further columns.
    /// Anything may lie between rows.
    pub fn row(&mut self, line: &Line, cells: &[&str], found: &mut Found) {
        if line.rank != self.rank {
            return;
        }
        let interrupted = std::mem::replace(&mut self.interrupted, true);
        let cells = &[if self.sizeless { &["0"][..] } else { &[] }, cells].concat();
        let Some(size) = cells.first().and_then(|size| size.parse::<u64>().ok()) else { return };
        let value = cells.get(1 + self.passed_over).and_then(|cell| Number::with_point(cell));
        let rest = &cells[1..];
        let is_row = rest.iter().all(|cell| passed(cell).is_some() || cell.parse::<f64>().is_ok());
        let full = self.cells.map_or(line.text.len() >= self.width, |count| cells.len() == count);
        let whole = is_row && full && value.is_some_and(|value| value.decimals >= self.decimals);
        if line.unfinished && !whole {
            return found.cut_short(&self.title);
        }
        match value {
            Some(value) if is_row && self.continues(size, value, cells.len(), interrupted) => {
                self.decimals = value.decimals;
                self.cells = Some(cells.len());
                self.interrupted = false;
                let failed = rest.iter().any(|cell| passed(cell) == Some(false));
                let value = self.with_message_rate(value, size, cells);
                self.add(size, (!failed).then_some(value), found);
            }
            Some(_) if is_row => found.warn(line, "does not continue its table and was left out"),
            // A warning that starts with a count is no row, but a row that one broke into is.
            _ if self.sizeless => {}
            _ if cells.get(1).is_some_and(|cell| cell.starts_with(char::is_numeric)) => {
                found.warn(line, "looks like a row, but its value is no number such as 12.34");
            }
            _ => {}
        }
    }

    /// The printed rate, or what the row's messages a second say of it, in the printed unit.
    fn with_message_rate(&self, value: Number, size: u64, cells: &[&str]) -> Number {
        let messages = cells.get(2 + self.passed_over).and_then(|cell| Number::parse(cell));
        let Some((messages, scale)) = messages.zip(self.message_rate) else { return value };
        value.or(messages.times(scale * size as f64 / 1e9 / self.scale))
    }

    /// Rows share one layout, and their sizes grow. After other text they must also go on
    /// doubling, since that text may have come from the next program.
    fn continues(&self, size: u64, value: Number, cells: usize, interrupted: bool) -> bool {
        let Some(last) = self.last_size else { return true };
        let doubled = size.is_multiple_of(last.max(1)) && (size / last.max(1)).is_power_of_two();
        let alike = self.cells == Some(cells) && value.decimals == self.decimals;
        let next = size > last || (size == last && self.repeats);
        next && alike && (doubled || !interrupted)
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
        match (self.counting, value) {
            (Some(counting), time) => counting.add(&self.run, point, time, found),
            // Empty messages have no rate.
            _ if size == 0 && point.unit != Unit::Microseconds => {}
            (_, Some(value)) => found.add_value(&self.run, point, value.times(self.scale)),
            (_, None) => found.add_wrong(&self.run, point, FAILED_CHECK),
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

/// Reads a cell of the column that `--validation` adds.
fn passed(cell: &str) -> Option<bool> {
    match cell.to_lowercase().as_str() {
        "pass" | "passed" | "skipped" => Some(true),
        "fail" | "failed" => Some(false),
        _ => None,
    }
}
