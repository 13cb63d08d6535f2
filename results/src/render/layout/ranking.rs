//! The ranking of a comparison, the lines to paste, the best by size and each variable's effect.

use bench_defs::size;

use crate::compare::names::{factor, launches};
use crate::compare::{Comparison, Influence, Rank, Tuning, Verdict};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::text::{self, count};

/// Beyond these rows, those that the screening dropped are only counted.
const MOST_ROWS: usize = 12;

pub fn describe(page: &mut Page, comparison: &Comparison, options: &Options) {
    let tuning = &comparison.tuning;
    let is_judged = tuning.ranking.iter().any(|rank| rank.ci_low.is_some());
    let is_change = tuning.choice.as_ref() != Some(&comparison.configurations[0].name);
    if comparison.leads_with_ranking() {
        ranking(page, comparison, options);
    }
    if let Some(choice) = tuning.choice.as_ref().filter(|_| !tuning.paste.is_empty())
        && is_judged
        && (is_change || comparison.leads_with_ranking())
    {
        page.push(Block::Text(format!("To use {choice}:")));
        page.push(Block::Code(tuning.paste.clone()));
    }
    if comparison.leads_with_ranking() {
        by_size(page, tuning);
        effects(page, comparison);
    }
}

fn figure(speedup: Option<f64>) -> String {
    speedup.map_or("-".into(), text::number)
}

fn ranking(page: &mut Page, comparison: &Comparison, options: &Options) {
    let tuning = &comparison.tuning;
    let baseline = &comparison.configurations[0].name;
    let points = count(tuning.ranked_points, "point");
    let caption = format!("Speedup over the baseline, as a geometric mean over {points}:");
    let is_judged = tuning.ranking.iter().any(|rank| rank.ci_low.is_some());
    let alone = tuning.ranking.iter().filter(|rank| rank.best).count() == 1;
    let standing = |rank: &Rank| match &rank.fault {
        Some(fault) => fault.clone(),
        None if rank.screened_out => "dropped".into(),
        None if !is_judged => String::new(),
        None if rank.best && alone => "best".into(),
        None if rank.best => "among the best".into(),
        None => "beaten".into(),
    };
    let mut table = Table::new(caption);
    let mut hidden = 0;
    for (index, rank) in tuning.ranking.iter().enumerate() {
        let is_shown =
            index < options.most(MOST_ROWS) || !rank.screened_out || rank.fault.is_some();
        if !is_shown {
            hidden += 1;
            continue;
        }
        table.row().text("configuration", &rank.configuration);
        table.number("speedup", figure(rank.speedup));
        let interval = text::interval(rank.ci_low, rank.ci_high);
        let is_baseline = rank.configuration == *baseline;
        table.number("95% interval", if is_baseline { "baseline" } else { &interval });
        table.number("launches", rank.launches);
        table.text("standing", standing(rank));
        if rank.best && is_judged {
            table.shade(Verdict::Faster);
        }
    }
    page.push(Block::Heading("Ranking".into()));
    page.push(Block::Table(table));
    if tuning.screening_launches > 0 {
        let dropped = tuning.ranking.iter().filter(|rank| rank.screened_out).count();
        let more = if hidden > 0 {
            format!(" `--all-rows` lists the {hidden} that are left out above.")
        } else {
            String::new()
        };
        page.push(Block::Text(format!(
            "Screening took {} and dropped {}. The figures of the others are from fresh launches.{more}",
            launches(tuning.screening_launches),
            if dropped == 0 { "none".into() } else { count(dropped, "configuration") },
        )));
    }
}

fn by_size(page: &mut Page, tuning: &Tuning) {
    if tuning.best_by_size.is_empty() {
        return;
    }
    let mut table =
        Table::new("The best overall gives way only where another is shown to beat it.");
    for range in &tuning.best_by_size {
        table.row().text("benchmark", format!("{} ({})", range.benchmark, range.unit));
        table.text("sizes", text::range([range.min_size, range.max_size], size::format));
        table.number("speedup", figure(range.speedup));
        table.text("best", &range.configuration);
    }
    page.push(Block::Heading("The best for each range of sizes".into()));
    page.push(Block::Table(table));
}

fn effects(page: &mut Page, comparison: &Comparison) {
    let mut table =
        Table::new("Each value against the first, on average over the other variables:");
    for effect in &comparison.tuning.effects {
        for value in &effect.values {
            table.row().text("variable", &effect.variable);
            table.text("change", format!("{} -> {}", effect.first_value, value.value));
            table.number("speedup", figure(value.speedup));
            table.number("95% interval", text::interval(value.ci_low, value.ci_high));
            let most = value.most_speedup.zip(value.most_where.as_ref());
            let words = match (value.influence, most) {
                (_, Some((speedup, place))) => {
                    let way = if speedup > 1.0 { "faster" } else { "slower" };
                    format!("{} {way} {place}", factor(speedup))
                }
                (Influence::Matters, None) if value.speedup > Some(1.0) => "faster".into(),
                (Influence::Matters, None) => "slower".into(),
                (Influence::None, None) => {
                    format!("none, within {}", text::percent(comparison.threshold))
                }
                (Influence::Unknown, None) => "none shown".into(),
            };
            table.text("effect", words);
        }
    }
    if !table.rows.is_empty() {
        page.push(Block::Heading("The effect of each variable".into()));
        page.push(Block::Table(table));
    }
}
