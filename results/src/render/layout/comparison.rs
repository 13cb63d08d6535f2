//! Decides what the table, Markdown and HTML say of a comparison.

use indexmap::IndexMap;
use itertools::Itertools;

use super::ranking;
use super::speedups::{self, FEW_CONFIGURATIONS, MOST_COLUMNS, add_verdicts};
use crate::compare::names::{Names, launches, same_curve};
use crate::compare::{Comparison, Difference, Gap};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::{group_by, text};

pub fn page(comparison: &Comparison, options: &Options) -> Page {
    let mut page = Page::default();
    page.push(title(comparison));
    page.push(period(comparison));
    page.push(Block::List(comparison.summary.clone()));
    overview(&mut page, comparison, options);
    differences(&mut page, comparison);
    speedups::describe(&mut page, comparison, options);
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
    // A matrix's names already say what its variables and flags are.
    let effects = &comparison.tuning.effects;
    let is_named = |one: &&Difference| {
        let mut sides = comparison.configurations.iter().zip(&one.values);
        effects.iter().any(|effect| effect.variable == one.what)
            || (one.what == "arguments"
                && sides.all(|(side, flags)| flags == "-" || side.name.contains(flags)))
    };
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

pub fn closing(page: &mut Page, comparison: &Comparison, hides_rows: bool) {
    page.list("Failed, waived and missing points", gaps(comparison));
    page.list("Notes", comparison.notes.clone());
    let more = if hides_rows { " --all-rows gives every point's values and interval." } else { "" };
    page.push(Block::Text(format!(
        "A speedup above 1 is better, for latency too. The 95% intervals hold for all points at \
         once.{more}"
    )));
}

/// Neighbouring sizes share a line, and so do curves that lack the same sizes in the same way.
fn gaps(comparison: &Comparison) -> Vec<String> {
    let Comparison { gaps, comparisons, .. } = comparison;
    // Among the gaps alone, the one pair that failed would need no name.
    let compared = comparisons.iter().map(|point| &point.key);
    let names = Names::of(compared.chain(gaps.iter().map(|gap| &gap.key)), &comparison.host_names);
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
