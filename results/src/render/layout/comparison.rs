//! Decides what the table, Markdown and HTML say of a comparison.

use std::collections::BTreeMap;

use bench_defs::size;
use indexmap::{IndexMap, IndexSet};

use crate::compare::names::{Names, launches, same_curve};
use crate::compare::{Comparison, Gap, PointComparison, Verdict};
use crate::render::options::Options;
use crate::render::page::{Block, Column, Page, Table};
use crate::{group_by, text};

/// Up to this many points of a benchmark get a row each.
const MOST_ROWS: usize = 30;
/// Up to this many curves get a column each.
const MOST_COLUMNS: usize = 26;
const MARKS: [(Verdict, char); 4] = [
    (Verdict::Faster, '+'),
    (Verdict::Slower, '-'),
    (Verdict::Same, '='),
    (Verdict::Inconclusive, '?'),
];

/// A cell's text, and the verdict by which HTML shades it.
type Cell = (String, Option<Verdict>);

fn shaded(caption: &str, columns: Vec<Column>, rows: impl Iterator<Item = Vec<Cell>>) -> Block {
    let classed =
        |(text, verdict): Cell| (text, verdict.map(|v| v.to_string()).unwrap_or_default());
    let (rows, classes) = rows.map(|row| row.into_iter().map(classed).unzip()).unzip();
    Block::Shaded { table: Table { caption: caption.into(), columns, rows }, classes }
}

pub fn page(comparison: &Comparison, options: &Options) -> Page {
    let mut page = Page::default();
    page.push(title(comparison));
    page.push(Block::List(comparison.summary.clone()));
    overview(&mut page, comparison);
    differences(&mut page, comparison);
    speedups(&mut page, comparison, options);
    let hides_rows = page.blocks.iter().any(|block| matches!(block, Block::Folded(_)));
    closing(&mut page, comparison, hides_rows);
    page
}

pub fn title(comparison: &Comparison) -> Block {
    let sides = comparison.configurations.iter();
    let mut sides = sides.map(|side| format!("{} ({})", side.name, launches(side.launches)));
    let baseline = sides.next().unwrap_or_default();
    Block::Title(format!("{} against {baseline}", text::some_of(sides, 3)))
}

/// The warnings, and each candidate's path and points by verdict. For a single candidate the
/// summary says as much.
pub fn overview(page: &mut Page, comparison: &Comparison) {
    comparison.warnings.iter().for_each(|text| page.push(Block::Alert(text.clone())));
    let candidates = &comparison.configurations[1..];
    let mut columns = vec![Column::text("candidate"), Column::text("path")];
    columns.push(Column::number("launches"));
    columns.extend(verdict_columns());
    columns.push(Column::number("failed, waived or missing"));
    let rows = candidates.iter().filter(|_| candidates.len() > 1).map(|candidate| {
        let name = &candidate.name;
        let paths = IndexSet::<_>::from_iter(candidate.points.iter().map(|p| p.path.to_string()));
        let points = comparison.comparisons.iter().filter(|point| point.candidate == *name);
        let gaps = comparison.gaps.iter().filter(|gap| gap.configuration == *name);
        let gaps = IndexSet::<_>::from_iter(gaps.map(|gap| (&gap.key, gap.unit)));
        let mut row = vec![plain(name), plain(text::words(paths)), plain(candidate.launches)];
        row.extend(verdict_counts(&Vec::from_iter(points)));
        row.push(plain(gaps.len()));
        row
    });
    page.push(shaded("Points by verdict", columns, rows));
}

/// A line for each value, since library paths do not fit side by side.
pub fn differences(page: &mut Page, comparison: &Comparison) {
    if comparison.differences.is_empty() {
        return page.push(Block::Text("Nothing that was recorded of the set-ups differs.".into()));
    }
    let facts = comparison.differences.iter().flat_map(|difference| {
        let sides = comparison.configurations.iter().zip(&difference.values);
        sides.map(|(side, value)| (format!("{}, {}", difference.what, side.name), value.clone()))
    });
    page.push(Block::Heading("What differs".into()));
    page.push(Block::Facts(facts.collect()));
}

/// A table for each candidate and benchmark. A long one is condensed, and its rows are folded.
pub fn speedups(page: &mut Page, comparison: &Comparison, options: &Options) {
    let names = Names::of(comparison.comparisons.iter().map(|point| &point.key));
    let groups = group_by(&comparison.comparisons, |&p| (&p.key.benchmark, p.unit, &p.candidate));
    for ((benchmark, unit, candidate), points) in groups {
        let common = names.common(benchmark);
        page.push(Block::Heading(format!("{candidate}: {benchmark} ({unit}), {common}")));
        match rows(&points, &names) {
            Block::Shaded { table, .. } if points.len() > options.most(MOST_ROWS) => {
                let curves: Vec<_> = points.chunk_by(|a, b| same_curve(&a.key, &b.key)).collect();
                let condense = if curves.len() <= MOST_COLUMNS { grid } else { tallies };
                page.push(condense(&curves, &names));
                let caption = "Every point with its values and interval".into();
                page.push(Block::Folded(Table { caption, ..table }));
            }
            rows => page.push(rows),
        }
    }
}

pub fn closing(page: &mut Page, comparison: &Comparison, hides_rows: bool) {
    page.list("Failed, waived and missing points", gaps(comparison));
    page.list("Notes", comparison.notes.clone());
    let more = if hides_rows { " --all-rows gives every point's values and interval." } else { "" };
    page.push(Block::Text(format!(
        "A speedup above 1 is better, for latency too. The 95% intervals hold for all points at \
         once.{more}"
    )));
}

fn plain(text: impl ToString) -> Cell {
    (text.to_string(), None)
}

fn verdict_columns() -> [Column; 4] {
    MARKS.map(|(verdict, _)| Column::number(verdict.to_string()))
}

fn verdict_counts(points: &[&PointComparison]) -> [Cell; 4] {
    MARKS.map(|(verdict, _)| {
        let count = points.iter().filter(|point| point.verdict == verdict).count();
        (count.to_string(), (count > 0).then_some(verdict))
    })
}

fn rows(points: &[&PointComparison], names: &Names) -> Block {
    let numbers = ["size", &points[0].baseline, &points[0].candidate, "speedup", "95% interval"];
    let mut columns = vec![Column::text("op")];
    columns.extend(numbers.map(Column::number).into_iter().chain([Column::text("verdict")]));
    let row = |point: &&PointComparison| {
        vec![
            plain(names.curve(&point.key)),
            plain(size::format(point.key.size_bytes)),
            plain(text::number(point.baseline_level.value)),
            plain(text::number(point.candidate_level.value)),
            plain(text::number(point.speedup)),
            plain(text::interval(point.ci_low, point.ci_high)),
            (point.verdict.to_string(), Some(point.verdict)),
        ]
    };
    shaded("", columns, points.iter().map(row))
}

/// Sizes down, curves across.
fn grid(curves: &[&[&PointComparison]], names: &Names) -> Block {
    let marks = BTreeMap::from(MARKS);
    let mut rows: BTreeMap<u64, Vec<Cell>> = BTreeMap::new();
    for (column, curve) in curves.iter().enumerate() {
        for point in *curve {
            let digits = if point.speedup < 0.995 { 2 } else { 3 };
            let speedup = text::significant(point.speedup, digits);
            let row = rows.entry(point.key.size_bytes);
            row.or_insert_with(|| vec![plain(""); curves.len()])[column] =
                (format!("{speedup}{}", marks[&point.verdict]), Some(point.verdict));
        }
    }
    let mut columns = vec![Column::text("size")];
    columns.extend(curves.iter().map(|curve| Column::number(names.curve(&curve[0].key))));
    let rows =
        rows.into_iter().map(|(bytes, row)| [vec![plain(size::format(bytes))], row].concat());
    let legend = text::words(MARKS.map(|(verdict, mark)| format!("{mark} {verdict}")));
    shaded(&format!("Speedup, marked {legend}"), columns, rows)
}

/// A row for each curve, with how many of its points got each verdict.
fn tallies(curves: &[&[&PointComparison]], names: &Names) -> Block {
    let mut columns = vec![Column::text("op"), Column::number("speedups")];
    columns.extend(verdict_columns());
    let row = |curve: &&[&PointComparison]| {
        let speedups = || curve.iter().map(|point| point.speedup);
        let range = text::interval(speedups().reduce(f64::min), speedups().reduce(f64::max));
        let mut row = vec![plain(names.curve(&curve[0].key)), plain(range)];
        row.extend(verdict_counts(curve));
        row
    };
    shaded("", columns, curves.iter().map(row))
}

/// Neighbouring sizes share a line, and so do curves that lack the same sizes in the same way.
fn gaps(comparison: &Comparison) -> Vec<String> {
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
        let gap @ Gap { configuration, status, .. } = run[0];
        let sizes = text::sizes(run.iter().map(|gap| gap.key.size_bytes));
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
