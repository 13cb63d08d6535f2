//! One result in each output format.
//!
//! `table`, `markdown` and `html` say the same things: [`layout`] decides what, as a [`page::Page`],
//! and each of them only writes that out. Nothing here knows a benchmark by name, except the
//! layouts of other tools.

pub mod comparison;
mod csv;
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
mod table;

use std::io::{self, Write};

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
        Format::Html => html::report(report, options, out),
        Format::Csv => csv::write(report, out),
        Format::Json => store::write_document(report, out),
        Format::Nvshmem => nvshmem::write(report, options, out),
        Format::Osu => osu::write(report, out),
        Format::Nccl => nccl::write(report, out),
        Format::Junit => junit::write(report, out),
    }?;
    out.flush()
}

/// A line for each finding, to go beside a format that has no room for their text.
pub fn findings(report: &Report) -> Vec<String> {
    let line = |finding| text::terminal(&layout::findings::line(finding));
    analyse(report).findings.iter().map(line).collect()
}
