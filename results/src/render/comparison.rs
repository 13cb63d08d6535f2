//! A comparison in each output format.

use std::io::{self, Write};

use serde_json::json;

use super::csv::Sheet;
use super::html;
use super::layout::comparison::page;
use super::options::{Format, Options};
use crate::compare::Comparison;

/// The formats that a comparison has.
pub const FORMATS: [Format; 5] =
    [Format::Table, Format::Csv, Format::Json, Format::Markdown, Format::Html];

const CSV_FIELDS: &str = "benchmark op size_bytes origin target baseline candidate speedup ci_low \
    ci_high verdict unit baseline_value candidate_value baseline_launches candidate_launches \
    more_launches width_bits contend bidir traffic memory source destination variant \
    configuration status launches of_launches reason one_sided_low stray_launches ranks dtype \
    in_place";

/// Writes `comparison` to `out`, and flushes it.
pub fn render(
    comparison: &Comparison,
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let out = &mut io::BufWriter::new(out);
    match format {
        Format::Table => page(comparison, options).write_table(out),
        Format::Markdown => page(comparison, options).write_markdown(out),
        Format::Html => html::comparison(comparison, out),
        Format::Csv => write_csv(comparison, out),
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(comparison)?),
        _ => Err(io::Error::other(format!("a comparison has no {format} format"))),
    }?;
    out.flush()
}

/// A row for each point compared, then one for each gap.
fn write_csv(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let compared = comparison.comparisons.iter().map(|point| &point.key);
    let keys = compared.chain(comparison.gaps.iter().map(|gap| &gap.key));
    let mut sheet = Sheet::start(out, CSV_FIELDS, keys)?;
    for point in &comparison.comparisons {
        let mut row = serde_json::to_value(point)?;
        for (side, level) in
            [("baseline", point.baseline_level), ("candidate", point.candidate_level)]
        {
            row[format!("{side}_value")] = json!(level.value);
            row[format!("{side}_launches")] = json!(level.launches);
        }
        sheet.add(&row)?;
    }
    comparison.gaps.iter().try_for_each(|gap| sheet.add(&serde_json::to_value(gap)?))
}
