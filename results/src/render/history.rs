//! A history in each output format.

use std::io::{self, Write};

use itertools::Itertools;

use super::csv::Sheet;
use super::options::{Format, Options};
use super::page::Page;
use super::verdicts::Verdicts;
use super::{html, layout};
use crate::history::History;
use crate::text;

const CSV_FIELDS: &str = "started file benchmark op size_bytes origin target speedup before after unit \
    is_latest differences width_bits contend bidir traffic memory source destination variant ranks \
    dtype in_place origin_host target_host job hosts";

/// Writes `history` to `out`, and flushes it. It has the formats of a comparison.
pub fn render(
    history: &History,
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    history.write(format, options, out)
}

impl Verdicts for History {
    fn page(&self, options: &Options) -> Page {
        layout::history::page(self, options)
    }

    fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        html::history(self, out)
    }

    /// A row for each change.
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let keys = self.changes.iter().map(|change| &change.key);
        let mut sheet = Sheet::start(out, CSV_FIELDS, keys)?;
        for change in &self.changes {
            let mut row = serde_json::to_value(change)?;
            let launch = &self.launches[self.launch_after(change)];
            let differences = change.differences.iter();
            let mut differences =
                differences.map(|one| format!("{}: {}", one.what, one.values.join(" -> ")));
            row["started"] = text::timestamp(change.started).into();
            row["differences"] = differences.join("; ").into();
            row["origin_host"] = self.host_names.host(change.key.origin).into();
            row["target_host"] = self.host_names.host(change.key.target).into();
            row["job"] = launch.job.as_deref().into();
            row["hosts"] = launch.hosts.as_str().into();
            sheet.add(&row)?;
        }
        Ok(())
    }

    fn json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }
}
