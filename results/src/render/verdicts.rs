//! The formats of what was found across launches: a comparison, or a history.

use std::io::{self, Write};

use super::options::{Format, Options};
use super::page::Page;

pub const FORMATS: [Format; 5] =
    [Format::Table, Format::Csv, Format::Json, Format::Markdown, Format::Html];

pub(super) trait Verdicts {
    fn page(&self, options: &Options) -> Page;
    fn write_html(&self, out: &mut dyn Write) -> io::Result<()>;
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()>;
    fn json(&self) -> serde_json::Result<String>;

    /// Writes it to `out`, and flushes that.
    fn write(&self, format: Format, options: &Options, out: &mut dyn Write) -> io::Result<()> {
        let out = &mut io::BufWriter::new(out);
        match format {
            Format::Table => self.page(options).write_table(out),
            Format::Markdown => self.page(options).write_markdown(out),
            Format::Html => self.write_html(out),
            Format::Csv => self.write_csv(out),
            Format::Json => writeln!(out, "{}", self.json()?),
            _ => Err(io::Error::other(format!("only single results have the {format} format"))),
        }?;
        out.flush()
    }
}
