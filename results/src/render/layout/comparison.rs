//! Decides what the table, Markdown and HTML say of a comparison.

use std::collections::HashMap;

use bench_defs::size;
use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::ranking;
use crate::compare::names::{Names, launches, same_curve};
use crate::compare::{
    Comparison, Configuration, Difference, Gap, PointComparison, Tuning, Verdict,
};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::{group_by, text};

/// Up to this many points of a benchmark get a row each.
const MOST_ROWS: usize = 30;
/// Up to this many curves get a column each.
const MOST_COLUMNS: usize = 26;
/// More would crowd a plot or a page.
const FEW_CONFIGURATIONS: usize = 4;
/// A longer name is not repeated above its column.
const LONGEST_HEADER: usize = 28;
const MARKS: [(Verdict, char); 4] = [
    (Verdict::Faster, '+'),
    (Verdict::Slower, '-'),
    (Verdict::Same, '='),
    (Verdict::Inconclusive, '?'),
];

pub fn page(comparison: &Comparison, options: &Options) -> Page {
    let mut page = Page::default();
    page.push(title(comparison));
    page.push(period(comparison));
    page.push(Block::List(comparison.summary.clone()));
    overview(&mut page, comparison, options);
    differences(&mut page, comparison);
    speedups(&mut page, comparison, options);
    let hides_rows = page.blocks.iter().any(|block| matches!(block, Block::Folded(_)));
    closing(&mut page, comparison, hides_rows);
    page
}

pub fn title(comparison: &Comparison) -> Block {
    if comparison.leads_with_ranking() {
        let all = text::count(comparison.tuning.ranking.len(), "configuration");
        return Block::Title(format!("The best of {all}"));
    }
    let sides = comparison.configurations.iter();
    let mut sides = sides.map(|side| format!("{} ({})", side.name, launches(side.launches)));
    let baseline = sides.next().unwrap_or_default();
    Block::Title(format!("{} against {baseline}", text::some_of(sides, 3)))
}

/// When the launches were made.
pub fn period(comparison: &Comparison) -> Block {
    let times = comparison.configurations.iter().flat_map(|one| [one.started, one.last_started]);
    let period = text::range(times.flatten(), text::date);
    Block::Facts(Vec::from_iter((!period.is_empty()).then(|| ("launched".into(), period))))
}

/// The warnings, the ranking, and each candidate's path and points by verdict. For a single
/// candidate the summary says as much.
pub fn overview(page: &mut Page, comparison: &Comparison, options: &Options) {
    comparison.warnings.iter().for_each(|text| page.push(Block::Alert(text.clone())));
    ranking::describe(page, comparison, options);
    let candidates = &comparison.configurations[1..];
    let mut table = Table::default();
    for candidate in candidates.iter().filter(|_| candidates.len() > 1) {
        table.row().text("candidate", &candidate.name);
        table.text("path", candidate.points.iter().map(|point| point.path).unique().join(", "));
        if !comparison.leads_with_ranking() {
            table.number("launches", candidate.launches);
        }
        add_verdicts(&mut table, comparison.points_of(candidate));
        let gaps = comparison.gaps_of(candidate).unique_by(|&gap| (&gap.key, gap.unit));
        if !comparison.gaps.is_empty() {
            table.number("failed, waived or missing", gaps.count());
        }
    }
    if !table.rows.is_empty() {
        page.push(Block::Heading("Points by verdict against the baseline".into()));
    }
    page.push(Block::Table(table));
}

/// A line for each value, since library paths do not fit side by side.
pub fn differences(page: &mut Page, comparison: &Comparison) {
    if comparison.differences.is_empty() {
        return page.push(Block::Text("Nothing that was recorded of the set-ups differs.".into()));
    }
    let mut facts = Vec::new();
    // A matrix's names already say what its variables are.
    let effects = &comparison.tuning.effects;
    let is_named = |one: &&Difference| effects.iter().any(|effect| effect.variable == one.what);
    for Difference { what, values } in comparison.differences.iter().filter(|one| !is_named(one)) {
        let sides = comparison.configurations.iter().zip(values);
        if values.len() <= FEW_CONFIGURATIONS {
            facts.extend(
                sides.map(|(side, value)| (format!("{what}, {}", side.name), value.clone())),
            );
            continue;
        }
        for (value, alike) in group_by(sides, |&(_, value)| value) {
            let names = text::some_of(alike.iter().map(|(side, _)| &side.name), 1);
            facts.push((what.clone(), format!("{value} (in {names})")));
        }
    }
    if !facts.is_empty() {
        page.push(Block::Heading("What differs".into()));
    }
    page.push(Block::Facts(facts));
}

/// A table for each candidate and benchmark. A long one is condensed, and its rows are folded.
pub fn speedups(page: &mut Page, comparison: &Comparison, options: &Options) {
    let names = Names::of(comparison.comparisons.iter().map(|point| &point.key));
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
        let heading = format!("{candidate}: {benchmark} ({unit}), {}", names.common(benchmark));
        if !options.all_rows && !is_open(candidate) {
            folded.push(Block::Folded(rows(&heading, &points, &names)));
            continue;
        }
        page.push(Block::Heading(heading));
        if points.len() > options.most(MOST_ROWS) {
            let curves: Vec<_> = points.chunk_by(|a, b| same_curve(&a.key, &b.key)).collect();
            let condense = if curves.len() <= MOST_COLUMNS { grid } else { tallies };
            page.push(Block::Table(condense(&curves, &names)));
            let caption = "Every point with its values and interval";
            page.push(Block::Folded(rows(caption, &points, &names)));
        } else {
            page.push(Block::Table(rows("", &points, &names)));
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

pub fn closing(page: &mut Page, comparison: &Comparison, hides_rows: bool) {
    page.list("Failed, waived and missing points", gaps(comparison));
    page.list("Notes", comparison.notes.clone());
    let more = if hides_rows { " --all-rows gives every point's values and interval." } else { "" };
    page.push(Block::Text(format!(
        "A speedup above 1 is better, for latency too. The 95% intervals hold for all points at \
         once.{more}"
    )));
}

/// Adds a column for each verdict, with the number of points that got it.
fn add_verdicts<'a>(table: &mut Table, points: impl IntoIterator<Item = &'a PointComparison>) {
    let counts = points.into_iter().counts_by(|point| point.verdict);
    for (verdict, _) in MARKS {
        table.number(verdict, counts.get(&verdict).unwrap_or(&0));
        if counts.contains_key(&verdict) {
            table.shade(verdict);
        }
    }
}

fn rows(caption: &str, points: &[&PointComparison], names: &Names) -> Table {
    let mut table = Table::new(caption);
    for point in points {
        table.row().text("op", names.curve(&point.key));
        table.number("size", size::format(point.key.size_bytes));
        let is_long = point.baseline.len().max(point.candidate.len()) > LONGEST_HEADER;
        let [baseline, candidate] =
            if is_long { ["baseline", "candidate"] } else { [&*point.baseline, &point.candidate] };
        table.number(baseline, text::number(point.baseline_level.value));
        table.number(candidate, text::number(point.candidate_level.value));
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

/// A row for each curve, with how many of its points got each verdict.
fn tallies(curves: &[&[&PointComparison]], names: &Names) -> Table {
    let mut table = Table::default();
    for curve in curves {
        let (least, most) = curve.iter().map(|point| point.speedup).minmax().into_option().unzip();
        table.row().text("op", names.curve(&curve[0].key));
        table.number("speedups", text::interval(least, most));
        add_verdicts(&mut table, curve.iter().copied());
    }
    table
}

/// Neighbouring sizes share a line, and so do curves that lack the same sizes in the same way.
fn gaps(comparison: &Comparison) -> Vec<String> {
    let Comparison { gaps, comparisons, .. } = comparison;
    // Among the gaps alone, the one pair that failed would need no name.
    let compared = comparisons.iter().map(|point| &point.key);
    let names = Names::of(compared.chain(gaps.iter().map(|gap| &gap.key)));
    let sorted = gaps.iter().sorted_by_key(|gap| gap.status).collect_vec();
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
