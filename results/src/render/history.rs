//! A history in each output format.

use std::io::{self, Write};

use itertools::Itertools;

use super::csv::Sheet;
use super::html;
use super::layout::history::page;
use super::options::{Format, Options};
use crate::history::History;
use crate::text;

const CSV_FIELDS: &str = "started file benchmark op size_bytes origin target speedup before after unit \
    is_latest differences width_bits contend bidir traffic memory source destination variant ranks \
    dtype in_place";

/// Writes `history` to `out`, and flushes it. It has the formats of a comparison.
pub fn render(
    history: &History,
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let out = &mut io::BufWriter::new(out);
    match format {
        Format::Table => page(history, options).write_table(out),
        Format::Markdown => page(history, options).write_markdown(out),
        Format::Html => html::history(history, out),
        Format::Csv => write_csv(history, out),
        Format::Json => writeln!(out, "{}", serde_json::to_string(history)?),
        _ => Err(io::Error::other(format!("a history has no {format} format"))),
    }?;
    out.flush()
}

/// A row for each change.
fn write_csv(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet =
        Sheet::start(out, CSV_FIELDS, history.changes.iter().map(|change| &change.key))?;
    for change in &history.changes {
        let mut row = serde_json::to_value(change)?;
        let differences = change.differences.iter();
        let mut differences =
            differences.map(|one| format!("{}: {}", one.what, one.values.join(" -> ")));
        row["started"] = text::timestamp(change.started).into();
        row["differences"] = differences.join("; ").into();
        sheet.add(&row)?;
    }
    Ok(())
}
