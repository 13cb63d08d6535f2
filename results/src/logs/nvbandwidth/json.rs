//! What `nvbandwidth --json` prints, alone or within a job log.

use std::io::Read;

use serde::Deserialize;

use super::matrix::{Invocation, not_read};
use crate::logs::found::{Found, Reader};
use crate::logs::lines::{self, Line};
use crate::logs::number::Number;

const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Json {
    /// The rank that prints a document, and its lines from the document's one key on.
    open: Option<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    version: String,
    warning: String,
    error: String,
    testcases: Option<Vec<Test>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Test {
    name: String,
    status: String,
    error: String,
    bandwidth_description: String,
    bandwidth_matrix: Vec<Vec<String>>,
}

/// Whether a file that begins with `start` is such a document.
pub fn is_json(start: &[u8]) -> bool {
    let mut text = Vec::new();
    lines::decoded(start).read_to_end(&mut text).is_ok()
        && after_key(&String::from_utf8_lossy(&text)).is_some()
}

fn after_key(text: &str) -> Option<&str> {
    let text = text.trim_start().trim_start_matches('{').trim_start();
    text.strip_prefix("\"nvbandwidth\"")?.trim_start().strip_prefix(':')
}

impl Reader for Json {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        if let Some(rest) = after_key(line.text) {
            self.close(found);
            self.open = Some((line.rank.into(), rest.into()));
            return true;
        }
        if let Some((rank, text)) = &mut self.open
            && rank == line.rank
            && text.len() < MAX_BYTES
        {
            text.push_str(line.text);
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        let Some((_, text)) = self.open.take() else { return };
        // This reads one value, and ignores whatever the job printed after it.
        match Document::deserialize(&mut serde_json::Deserializer::from_str(&text)) {
            Ok(document) => document.read(found),
            Err(_) => found.cut_short("nvbandwidth's JSON is damaged, or"),
        }
    }
}

impl Document {
    fn read(self, found: &mut Found) {
        let mut invocation = Invocation::new(&self.version);
        invocation.heed(&self.warning);
        for test in self.testcases.unwrap_or_default() {
            let reasons = [&test.error, &self.error, &test.status];
            let reason = reasons.into_iter().find(|reason| !reason.is_empty());
            match test.status.as_str() {
                "Waived" => {}
                "Passed" if test.error.is_empty() => test.read(&invocation, found),
                _ => invocation.fail(&test.name, reason.map_or("no status", |r| r), found),
            }
        }
        if !self.error.is_empty() {
            let error: String = self.error.trim().chars().take(200).collect();
            found.cut_short(&format!("After the error {error:?}, nvbandwidth"));
        }
    }
}

impl Test {
    fn read(&self, invocation: &Invocation, found: &mut Found) {
        // A test of both directions stacks three matrices, and keeps only the last one's title.
        let title = &self.bandwidth_description;
        let parts: &[&str] = match title.contains("Total") {
            true if self.name.contains("write") => &["Write1", "Write2", "Total"],
            true => &["Read1", "Read2", "Total"],
            false => &["Total"],
        };
        let rows = &self.bandwidth_matrix;
        let height = rows.len() / parts.len();
        let square = rows.iter().all(|row| row.len() == height);
        let whole = |cell: &String| cell == "N/A" || Number::parse(cell).is_some();
        let fits = height > 0 && height * parts.len() == rows.len() && (height == 1 || square);
        if !fits || !rows.iter().flatten().all(whole) {
            return found.note(not_read(&self.name));
        }
        for (part, rows) in parts.iter().zip(rows.chunks(height)) {
            let title = title.replace("Total", part);
            let Some(matrix) = invocation.matrix(&self.name, &title, found) else { return };
            for (row, cells) in rows.iter().enumerate() {
                for (column, cell) in cells.iter().enumerate() {
                    if let Some(value) = Number::parse(cell) {
                        matrix.add(row, column, value, found);
                    }
                }
            }
        }
    }
}
