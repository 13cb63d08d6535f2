//! nvbandwidth's plain output.

use std::collections::BTreeMap;

use super::matrix::{Invocation, Matrix, WRONG_DATA, not_read};
use crate::logs::found::{Found, Reader};
use crate::logs::lines::Line;
use crate::logs::number::Number;

const MAX_RANKS: usize = 1 << 14;

/// Each rank of a job may run an nvbandwidth of its own, and their lines then mix.
#[derive(Default)]
pub struct Text {
    ranks: BTreeMap<String, Output>,
    /// No rank has printed since the last `close`.
    closed: bool,
}

struct Output {
    invocation: Invocation,
    test: Option<String>,
    /// The test has begun, or begun a further matrix, and the sum that ends one is still to come.
    unfinished: bool,
    matrix: Option<Matrix>,
    /// Empty until their line has been read.
    columns: Vec<usize>,
}

impl Reader for Text {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        if let Some((_, version)) = line.text.split_once("nvbandwidth Version: ") {
            if let Some(mut earlier) = self.ranks.remove(line.rank) {
                earlier.end_test(found);
            }
            if self.ranks.len() < MAX_RANKS {
                self.ranks.insert(line.rank.into(), Output::new(version));
            } else {
                found.warn(line, "starts one run of nvbandwidth too many; it was left out");
            }
            return true;
        }
        let Some(output) = self.ranks.get_mut(line.rank) else {
            if started(line.text).is_some_and(|test| test.contains("_memcpy_")) {
                found.warn(
                    line,
                    "starts a test without nvbandwidth's version line; it was left out",
                );
            }
            return false;
        };
        let printing = output.read(line, found);
        self.closed &= !printing;
        printing
    }

    fn close(&mut self, found: &mut Found) {
        if !std::mem::replace(&mut self.closed, true) {
            self.ranks.values_mut().for_each(|output| output.end_test(found));
        }
    }
}

impl Output {
    fn new(version: &str) -> Self {
        let invocation = Invocation::new(version);
        Self { invocation, test: None, unfinished: false, matrix: None, columns: Vec::new() }
    }

    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let text = line.text;
        self.invocation.heed(text);
        let fatal = text.contains(WRONG_DATA) || text.contains(" in expression ");
        if let Some(test) = started(text) {
            self.end_test(found);
            self.test = Some(test.into());
            self.unfinished = true;
            return true;
        } else if fatal || (self.unfinished && text.to_lowercase().starts_with("error:")) {
            if let Some(test) = self.test.take().filter(|_| self.unfinished) {
                self.invocation.fail(&test, text, found);
            }
            self.end_test(found);
            if fatal {
                found.job_failed(line);
            }
        } else if let Some(test) = &self.test {
            if text.contains("(column)") || text.contains("All Gpus") {
                self.matrix = self.invocation.matrix(test, text, found);
                self.columns.clear();
                self.unfinished = true;
            } else if text.starts_with("SUM ") || text.starts_with("&&&& PERF ") {
                if self.matrix.take().is_none() && self.unfinished {
                    found.note(not_read(test));
                }
                self.unfinished = false;
            } else {
                self.row(line, found);
            }
        }
        false
    }

    fn end_test(&mut self, found: &mut Found) {
        if let Some(test) = self.test.take().filter(|_| self.unfinished) {
            found.cut_short(&test);
        }
        self.unfinished = false;
        self.matrix = None;
    }

    fn row(&mut self, line: &Line, found: &mut Found) {
        let Some(matrix) = &self.matrix else { return };
        let cells: Vec<&str> = line.text.split_whitespace().collect();
        let Some((first, values)) = cells.split_first() else { return };
        let Ok(row) = first.parse() else { return };
        if self.columns.is_empty() {
            let columns: Option<_> = cells.iter().map(|cell| cell.parse().ok()).collect();
            self.columns = columns.unwrap_or_default();
            return;
        }
        let number = |cell: &str| Number::parse(cell).filter(|number| number.decimals == 2);
        let whole = |cell: &&str| *cell == "N/A" || number(cell).is_some();
        if values.len() != self.columns.len() || !values.iter().all(whole) {
            if values.first().is_some_and(|c| *c == "N/A" || c.starts_with(char::is_numeric)) {
                found.warn(line, "looks like a row, but its values are no numbers such as 12.34");
            }
            return;
        }
        for (&column, cell) in self.columns.iter().zip(values) {
            if let Some(value) = number(cell) {
                matrix.add(row, column, value, found);
            }
        }
    }
}

/// The test that `Running TEST.` names.
fn started(text: &str) -> Option<&str> {
    let test = text.strip_prefix("Running ")?.strip_suffix('.')?;
    (test.contains('_') && !test.contains(' ')).then_some(test)
}
