//! One result in each output format.
//!
//! `table`, `markdown` and `html` say the same things: [`layout`] decides what, as a [`page::Page`],
//! and each of them only writes that out. Nothing here knows a benchmark by name, except the
//! layouts of other tools.

pub mod comparison;
mod csv;
pub mod history;
pub mod html;
mod junit;
mod layout;
mod left_out;
mod markdown;
mod nccl;
mod nvshmem;
mod options;
mod osu;
pub mod page;
mod prometheus;
mod table;
mod verdicts;

use std::io::{self, Write};
use std::slice;

pub use self::options::{Format, Options};
use crate::analysis::analyse;
use crate::{Report, store, text};

/// Writes `report` to `out`, and flushes it.
pub fn render(
    report: &Report,
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let out = &mut io::BufWriter::new(out);
    match format {
        Format::Table => layout::page(report, options).write_table(out),
        Format::Markdown => layout::page(report, options).write_markdown(out),
        Format::Html => html::reports(slice::from_ref(report), options, out),
        Format::Csv => csv::write(slice::from_ref(report), out),
        Format::Prometheus => prometheus::write(slice::from_ref(report), out),
        Format::Json => store::write_document(report, out),
        Format::Nvshmem => nvshmem::write(report, options, out),
        Format::Osu => osu::write(report, out),
        Format::Nccl => nccl::write(report, out),
        Format::Junit => junit::write(report, out),
    }?;
    out.flush()
}

/// Writes results that are in the order of time as one document, or one after another.
pub fn several(
    reports: &[Report],
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (start, between, end) = match format {
        Format::Csv => return csv::write(reports, out),
        Format::Prometheus => return prometheus::write(reports, out),
        Format::Html => return html::reports(reports, options, out),
        Format::Json => ("[\n", ",\n", "]\n"),
        _ => ("", "\n", ""),
    };
    for (index, report) in reports.iter().enumerate() {
        out.write_all(if index == 0 { start } else { between }.as_bytes())?;
        render(report, format, options, out)?;
    }
    out.write_all(end.as_bytes())
}

/// A line for each finding, to go beside a format that has no room for their text.
pub fn findings(report: &Report) -> Vec<String> {
    let line = |finding| text::terminal(&layout::findings::line(finding));
    analyse(report).findings.iter().map(line).collect()
}
