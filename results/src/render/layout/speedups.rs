//! The tables of a comparison's points, and which configurations get the most room.

use std::cmp::Reverse;
use std::collections::HashMap;

use bench_defs::size;
use itertools::{Itertools, chain};

use crate::compare::names::{Names, same_curve};
use crate::compare::{Comparison, Configuration, PointComparison, Tuning, Verdict};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::{group_by, text};

/// Up to this many points of a benchmark get a row each.
const MOST_ROWS: usize = 30;
/// Up to this many curves get a column each.
pub const MOST_COLUMNS: usize = 26;
/// More would crowd a plot or a page.
pub const FEW_CONFIGURATIONS: usize = 4;
/// A longer name is not repeated above its column.
const LONGEST_HEADER: usize = 28;
const MARKS: [(Verdict, char); 4] = [
    (Verdict::Faster, '+'),
    (Verdict::Slower, '-'),
    (Verdict::Same, '='),
    (Verdict::Inconclusive, '?'),
];

/// A table for each candidate and benchmark. A long one is condensed, and its rows are folded.
pub fn describe(page: &mut Page, comparison: &Comparison, options: &Options) {
    let names = comparison.names();
    let groups = group_by(&comparison.comparisons, |&p| (&p.key.benchmark, p.unit, &p.candidate));
    let featured = featured(comparison);
    // Of many candidates, the tables that matter are those of the one to use.
    let is_open = |name: &String| match comparison.configurations.len() {
        ..=FEW_CONFIGURATIONS => true,
        _ if comparison.leads_with_ranking() => comparison.tuning.choice.as_ref() == Some(name),
        _ => featured.iter().any(|one| one.name == *name),
    };
    let mut folded = Vec::new();
    for ((benchmark, unit, candidate), points) in groups {
        let levels = points.iter().flat_map(|point| [point.baseline_level, point.candidate_level]);
        let scale = Scale::of(unit, levels.map(|level| level.value));
        let heading = format!("{candidate}: {benchmark} ({scale}), {}", names.common(benchmark));
        if !options.all_rows && !is_open(candidate) {
            folded.push(Block::Folded(rows(&heading, &points, &names, scale)));
            continue;
        }
        page.push(Block::Heading(heading));
        if points.len() > options.most(MOST_ROWS) {
            let curves: Vec<_> = points.chunk_by(|a, b| same_curve(&a.key, &b.key)).collect();
            page.push(Block::Table(match curves.len() {
                ..=MOST_COLUMNS => grid(&curves, &names),
                _ => most_changed(curves, &names, scale),
            }));
            let caption = "Every point with its values and interval";
            page.push(Block::Folded(rows(caption, &points, &names, scale)));
        } else {
            page.push(Block::Table(rows("", &points, &names, scale)));
        }
    }
    page.blocks.append(&mut folded);
}

/// The configurations to plot: the baseline, the choice, the best of some range
/// of sizes, and then those that rank highest.
pub fn featured(comparison: &Comparison) -> Vec<&Configuration> {
    let Tuning { choice, best_by_size, ranking, .. } = &comparison.tuning;
    let all = &comparison.configurations;
    let by_merit = chain!(
        [&all[0].name],
        choice,
        best_by_size.iter().map(|range| &range.configuration),
        ranking.iter().map(|rank| &rank.configuration),
        all.iter().map(|one| &one.name),
    );
    let named = |name: &String| all.iter().position(|one| one.name == *name);
    let chosen = by_merit.filter_map(named).unique().take(FEW_CONFIGURATIONS);
    chosen.sorted().map(|index| &all[index]).collect()
}

/// Adds a column for each verdict, with the number of points that got it.
pub fn add_verdicts<'a>(table: &mut Table, points: impl IntoIterator<Item = &'a PointComparison>) {
    let counts = points.into_iter().counts_by(|point| point.verdict);
    for (verdict, _) in MARKS {
        table.number(verdict, counts.get(&verdict).unwrap_or(&0));
        if counts.contains_key(&verdict) {
            table.shade(verdict);
        }
    }
}

fn rows(caption: &str, points: &[&PointComparison], names: &Names, scale: Scale) -> Table {
    let mut table = Table::new(caption);
    for point in points {
        table.row().text("op", names.curve(&point.key));
        table.number("size", size::format(point.key.size_bytes));
        let is_long = point.baseline.len().max(point.candidate.len()) > LONGEST_HEADER;
        let [baseline, candidate] =
            if is_long { ["baseline", "candidate"] } else { [&*point.baseline, &point.candidate] };
        table.number(baseline, scale.number(point.baseline_level.value));
        table.number(candidate, scale.number(point.candidate_level.value));
        table.number("speedup", text::number(point.speedup));
        table.number("95% interval", text::interval(point.ci_low, point.ci_high));
        table.text("verdict", point.verdict);
        table.shade(point.verdict);
    }
    table
}

/// Sizes down, curves across.
fn grid(curves: &[&[&PointComparison]], names: &Names) -> Table {
    let legend = text::words(MARKS.map(|(verdict, mark)| format!("{mark} {verdict}")));
    let mut table = Table::new(format!("Speedup, marked {legend}"));
    let marks = HashMap::from(MARKS);
    for size in curves.concat().iter().map(|point| point.key.size_bytes).sorted().dedup() {
        table.row().text("size", size::format(size));
        for curve in curves {
            let name = names.curve(&curve[0].key);
            let Ok(at) = curve.binary_search_by_key(&size, |point| point.key.size_bytes) else {
                table.number(name, "");
                continue;
            };
            let PointComparison { speedup, verdict, .. } = *curve[at];
            let digits = if speedup < 0.995 { 2 } else { 3 };
            table
                .number(name, format!("{}{}", text::significant(speedup, digits), marks[&verdict]));
            table.shade(verdict);
        }
    }
    table
}

/// Of very many curves, those that are slower, then those that are faster, and then the open ones.
fn most_changed(mut curves: Vec<&[&PointComparison]>, names: &Names, scale: Scale) -> Table {
    let all = curves.len();
    let is_one_size = curves.iter().all(|curve| curve.len() == 1);
    let mut caption = String::new();
    if all > MOST_ROWS {
        let concern = |point: &&PointComparison| {
            let order = [Verdict::Same, Verdict::Inconclusive, Verdict::Faster, Verdict::Slower];
            // The bits of a positive number are in its own order.
            (order.iter().position(|&one| one == point.verdict), point.speedup.ln().abs().to_bits())
        };
        curves.sort_by_cached_key(|curve| Reverse(curve.iter().map(concern).max()));
        curves.truncate(MOST_ROWS);
        let kind = if is_one_size { "points" } else { "curves" };
        caption =
            format!("The {MOST_ROWS} of {all} {kind} that changed the most, slower ones first:");
    }
    match is_one_size {
        true => rows(&caption, &curves.concat(), names, scale),
        false => tallies(&caption, &curves, names),
    }
}

/// A row for each curve, with how many of its points got each verdict.
fn tallies(caption: &str, curves: &[&[&PointComparison]], names: &Names) -> Table {
    let mut table = Table::new(caption);
    for curve in curves {
        let (least, most) = curve.iter().map(|point| point.speedup).minmax().into_option().unzip();
        table.row().text("op", names.curve(&curve[0].key));
        table.number("speedups", text::interval(least, most));
        add_verdicts(&mut table, curve.iter().copied());
    }
    table
}
