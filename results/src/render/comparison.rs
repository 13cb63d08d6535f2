//! A comparison in each output format.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bench_defs::size;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::page::{Block, Column, Page, Table};
use super::{Format, Options, csv, html, text};
use crate::compare::names::{Names, launches, same_curve};
use crate::compare::{Comparison, Gap, PointComparison, Verdict};

/// The formats that a comparison has.
pub const FORMATS: [Format; 5] =
    [Format::Table, Format::Csv, Format::Json, Format::Markdown, Format::Html];

/// Up to this many points of a benchmark get a row each.
const MOST_ROWS: usize = 30;
/// Up to this many curves get a column each.
const MOST_COLUMNS: usize = 26;

const CSV_FIELDS: &str = "benchmark op size_bytes origin target baseline candidate speedup ci_low \
    ci_high verdict unit baseline_value candidate_value baseline_launches candidate_launches \
    more_launches width_bits contend bidir traffic memory source destination variant \
    configuration status launches of_launches reason";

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
        Format::Nvshmem | Format::Junit => {
            Err(io::Error::other(format!("a comparison has no {format} format")))
        }
    }?;
    out.flush()
}

/// A row for each point compared, then one for each gap.
fn write_csv(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let fields: Vec<_> = CSV_FIELDS.split(' ').collect();
    csv::write_csv(out, &fields)?;
    let mut write = |row: Value| csv::write_csv(out, fields.iter().map(|&f| csv::field(&row[f])));
    for point in &comparison.comparisons {
        let mut row = serde_json::to_value(point)?;
        for (side, level) in
            [("baseline", point.baseline_level), ("candidate", point.candidate_level)]
        {
            row[format!("{side}_value")] = json!(level.value);
            row[format!("{side}_launches")] = json!(level.launches);
        }
        write(row)?;
    }
    comparison.gaps.iter().try_for_each(|gap| write(serde_json::to_value(gap)?))
}

fn page(comparison: &Comparison, options: &Options) -> Page {
    let mut page = Page::default();
    let sides = comparison.configurations.iter();
    let sides: Vec<_> = sides.map(|c| format!("{} ({})", c.name, launches(c.launches))).collect();
    if let [baseline, candidates @ ..] = &sides[..] {
        page.push(Block::Title(format!("{} against {baseline}", candidates.join(", "))));
    }
    page.push(Block::List(comparison.summary.clone()));
    page.list("Warnings", comparison.warnings.clone());
    if !comparison.differences.is_empty() {
        page.push(Block::Heading("What differs".into()));
        page.push(Block::Facts(differences(comparison)));
    }
    let mut groups: IndexMap<_, Vec<&PointComparison>> = IndexMap::new();
    for point in &comparison.comparisons {
        groups.entry((&point.key.benchmark, point.unit, &point.candidate)).or_default().push(point);
    }
    let names = Names::of(comparison.comparisons.iter().map(|point| &point.key));
    let mut condensed = false;
    for ((benchmark, unit, candidate), points) in groups {
        let curves: Vec<_> = points.chunk_by(|a, b| same_curve(&a.key, &b.key)).collect();
        let table = if options.all_rows || points.len() <= MOST_ROWS {
            rows(&points, &names)
        } else {
            condensed = true;
            if curves.len() <= MOST_COLUMNS {
                grid(&curves, &names)
            } else {
                tallies(&curves, &names)
            }
        };
        let common = names.common(benchmark);
        page.push(Block::Heading(format!("{candidate}: {benchmark} ({unit}), {common}")));
        page.push(Block::Table(table));
    }
    page.list("Failed, waived and missing points", gaps(comparison));
    page.list("Notes", comparison.notes.clone());
    let more = if condensed { " --all-rows gives every point's values and interval." } else { "" };
    page.push(Block::Text(format!(
        "A speedup above 1 is better, for latency too. The 95% intervals hold for all points at \
         once.{more}"
    )));
    page
}

/// A line for each value, since library paths do not fit side by side.
fn differences(comparison: &Comparison) -> Vec<(String, String)> {
    let facts = comparison.differences.iter().flat_map(|difference| {
        let sides = comparison.configurations.iter().zip(&difference.values);
        sides.map(|(side, value)| (format!("{}, {}", difference.what, side.name), value.clone()))
    });
    facts.collect()
}

fn rows(points: &[&PointComparison], names: &Names) -> Table {
    let numbers = ["size", &points[0].baseline, &points[0].candidate, "speedup", "95% interval"];
    let mut columns = vec![Column::text("op")];
    columns.extend(numbers.map(Column::number).into_iter().chain([Column::text("verdict")]));
    let row = |point: &&PointComparison| {
        vec![
            names.curve(&point.key),
            size::format(point.key.size_bytes),
            text::number(point.baseline_level.value),
            text::number(point.candidate_level.value),
            text::number(point.speedup),
            text::interval(point.ci_low, point.ci_high),
            point.verdict.to_string(),
        ]
    };
    Table { columns, rows: points.iter().map(row).collect(), ..Table::default() }
}

/// Sizes down, curves across.
fn grid(curves: &[&[&PointComparison]], names: &Names) -> Table {
    let mut rows: BTreeMap<u64, Vec<String>> = BTreeMap::new();
    for (column, curve) in curves.iter().enumerate() {
        for point in *curve {
            let mark = match point.verdict {
                Verdict::Faster => '+',
                Verdict::Slower => '-',
                Verdict::Same => '=',
                Verdict::Inconclusive => '?',
            };
            let digits = if point.speedup < 0.995 { 2 } else { 3 };
            let row = rows.entry(point.key.size_bytes);
            row.or_insert_with(|| vec![String::new(); curves.len()])[column] =
                format!("{}{mark}", text::significant(point.speedup, digits));
        }
    }
    let curves = curves.iter().map(|curve| Column::number(names.curve(&curve[0].key)));
    Table {
        caption: "Speedup, marked + faster, - slower, = same, ? inconclusive".into(),
        columns: [Column::text("size")].into_iter().chain(curves).collect(),
        rows: rows
            .into_iter()
            .map(|(bytes, row)| [vec![size::format(bytes)], row].concat())
            .collect(),
    }
}

/// A row for each curve, with how many of its points got each verdict.
fn tallies(curves: &[&[&PointComparison]], names: &Names) -> Table {
    let verdicts = [Verdict::Faster, Verdict::Slower, Verdict::Same, Verdict::Inconclusive];
    let mut columns = vec![Column::text("op"), Column::number("speedups")];
    columns.extend(verdicts.map(|verdict| Column::number(verdict.to_string())));
    let row = |curve: &&[&PointComparison]| {
        let speedups = || curve.iter().map(|point| point.speedup);
        let range = text::interval(speedups().reduce(f64::min), speedups().reduce(f64::max));
        let counts = verdicts.map(|v| curve.iter().filter(|p| p.verdict == v).count().to_string());
        [names.curve(&curve[0].key), range].into_iter().chain(counts).collect()
    };
    Table { columns, rows: curves.iter().map(row).collect(), ..Table::default() }
}

/// Neighbouring sizes share a line, and so do curves that lack the same sizes in the same way.
pub(super) fn gaps(comparison: &Comparison) -> Vec<String> {
    let Comparison { gaps, comparisons, .. } = comparison;
    // Among the gaps alone, the one pair that failed would need no name.
    let compared = comparisons.iter().map(|point| &point.key);
    let names = Names::of(compared.chain(gaps.iter().map(|gap| &gap.key)));
    let mut sorted: Vec<&Gap> = gaps.iter().collect();
    sorted.sort_by_key(|gap| gap.status);
    let alike = |a: &&Gap, b: &&Gap| {
        (&a.configuration, a.status, a.launches, a.unit)
            == (&b.configuration, b.status, b.launches, b.unit)
            && same_curve(&a.key, &b.key)
    };
    let mut groups: IndexMap<_, Vec<String>> = IndexMap::new();
    for run in sorted.chunk_by(alike) {
        let (gap, sizes) = (run[0], text::sizes(run.iter().map(|gap| gap.key.size_bytes)));
        let Gap { configuration, status, .. } = gap;
        let how = format!("{status} in {} of {}", gap.launches, launches(gap.of_launches));
        let before = format!("{configuration}, {how}: {}", gap.key.benchmark);
        let reason = gap.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let after = format!("at {sizes}{reason}");
        groups.entry((before, after)).or_default().push(names.curve(&gap.key));
    }
    let line = |((before, after), curves): (_, Vec<String>)| {
        format!("{before} {} {after}", text::some_of(curves, MOST_COLUMNS))
    };
    groups.into_iter().map(line).collect()
}
