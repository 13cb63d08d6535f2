//! One result in each output format.
//!
//! `table`, `markdown` and `html` say the same things: [`layout`] decides what, as a [`page::Page`],
//! and each of them only writes that out. Nothing here knows a benchmark by name, except `nvshmem`.

pub mod comparison;
mod csv;
pub mod html;
mod junit;
mod layout;
mod markdown;
mod nvshmem;
pub mod page;
mod table;
pub mod text;

use std::io::{self, Write};

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Report, store};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
    Html,
    Nvshmem,
    Junit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// A row for every point, in place of grids and summaries.
    pub all_rows: bool,
    /// `nvshmem` prints `&&&& PERF` lines.
    pub machine_readable: bool,
}

impl Options {
    /// Follows `NVSHMEM_MACHINE_READABLE_OUTPUT`, which perftest reads as a number.
    pub fn from_env() -> Self {
        let value = std::env::var("NVSHMEM_MACHINE_READABLE_OUTPUT").unwrap_or_default();
        let machine_readable = value.trim().parse::<i64>().is_ok_and(|number| number != 0);
        Self { machine_readable, all_rows: false }
    }

    /// The format for a user who names none.
    pub fn usual_format(&self) -> Format {
        if self.machine_readable { Format::Nvshmem } else { Format::Table }
    }
}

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
        Format::Junit => junit::write(report, out),
    }?;
    out.flush()
}
