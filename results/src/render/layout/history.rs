//! Decides what the table, Markdown and HTML say of a history.

use bench_defs::size;
use itertools::Itertools;

use super::sweep::FEW_POINTS;
use crate::compare::names::{Names, launches};
use crate::history::{History, Series};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::{Key, group_by, stats, text};

/// The characters in a trend, and those for its heights from the lowest up.
const TREND_WIDTH: usize = 30;
const HEIGHTS: [char; 5] = ['_', '.', '-', '\'', '^'];
/// A trend spans at least this ratio, so that noise does not pass for a change.
const LEAST_SPAN: f64 = 1.3;

pub fn page(history: &History, options: &Options) -> Page {
    let mut page = Page::default();
    page.push(title(history));
    page.push(Block::List(history.summary.clone()));
    overview(&mut page, history);
    changes(&mut page, history, options);
    trends(&mut page, history, options);
    page
}

pub fn title(history: &History) -> Block {
    let period = text::range(history.launches.iter().map(|launch| launch.started), text::date);
    Block::Title(format!("{}, {period}", launches(history.launches.len())))
}

pub fn overview(page: &mut Page, history: &History) {
    let alerts = history.objections.iter().chain(&history.warnings);
    alerts.for_each(|text| page.push(Block::Alert(text.clone())));
    page.list("What cannot be told", history.doubts.clone());
}

pub fn names(history: &History) -> Names<'_> {
    Names::of(history.series.iter().map(|series| &series.key), &history.host_names)
}

/// `put-bw put, 4 KiB`.
pub fn point_name(names: &Names, key: &Key) -> String {
    format!("{} {}, {}", key.benchmark, names.curve(key), size::format(key.size_bytes))
}

/// The latest first.
pub fn changes(page: &mut Page, history: &History, options: &Options) {
    let names = names(history);
    let most = options.most(FEW_POINTS);
    let mut table =
        Table::new("Each level is the median of its launches. A speedup above 1 is better.");
    let mut rest = Table::new("The earlier changes");
    let changes = history.changes.iter().sorted_by(|a, b| b.started.total_cmp(&a.started));
    for (index, change) in changes.enumerate() {
        let table = if index < most { &mut table } else { &mut rest };
        table.row().text("first launch after", text::date(change.started));
        table.text("point", point_name(&names, &change.key));
        let scale = Scale::of(change.unit, [change.before, change.after]);
        table.number("before", scale.number(change.before));
        table.number("after", scale.number(change.after));
        table.text("unit", scale);
        table.number("speedup", text::significant(change.speedup, 3));
        table.shade(if change.speedup < 1.0 { "slower" } else { "faster" });
    }
    if !rest.rows.is_empty() {
        table.caption += &format!(
            " These are the last {most} of {}; `--all-rows` lists all.",
            history.changes.len()
        );
    }
    if !table.rows.is_empty() {
        page.push(Block::Heading("Changes".into()));
    }
    page.push(Block::Table(table));
    page.push(Block::Folded(rest));
}

/// Every point if they are few, or else each curve at the size where it changed the most.
fn trends(page: &mut Page, history: &History, options: &Options) {
    let names = names(history);
    let most = options.most(FEW_POINTS);
    let mut shown = Vec::from_iter(&history.series);
    let mut caption =
        "A trend runs from the first launch to the last, and up is faster.".to_owned();
    if shown.len() > most {
        let curves = group_by(shown, |series| (series.key.curve(), series.unit));
        let telling = |(_, curve): (_, Vec<_>)| curve.into_iter().max_by(by_swing);
        let ranked = curves.into_iter().filter_map(telling).sorted_by(|a, b| by_swing(b, a));
        shown = ranked.take(most).collect();
        caption += &format!(
            " These are {} of {} points; `--all-rows` shows all.",
            shown.len(),
            history.series.len()
        );
    }
    let mut table = Table::new(caption);
    for series in shown {
        let level = series.levels.last().expect("a series has a level");
        let last = series.values[level.last_launch];
        table.row().text("point", point_name(&names, &series.key));
        table.text("trend", trend(series));
        let scale = Scale::of(series.unit, [level.value]);
        table.number("level", scale.number(level.value));
        table.number("last", last.map(|last| scale.number(last)).unwrap_or_default());
        table.text("unit", scale);
    }
    page.push(Block::Heading("Trends".into()));
    page.push(Block::Table(table));
}

/// By the ratio of its highest level to its lowest.
pub fn by_swing(a: &&Series, b: &&Series) -> std::cmp::Ordering {
    let swing = |series: &Series| {
        let ends = series.levels.iter().map(|level| level.value).minmax().into_option();
        ends.map_or(1.0, |(low, high)| high / low)
    };
    swing(a).total_cmp(&swing(b))
}

/// A character for the median of each stretch of launches.
fn trend(series: &Series) -> String {
    let speed = |values: &[Option<f64>]| {
        let speeds = values.iter().flatten().map(|&value| series.unit.speed(value).ln());
        stats::median(&stats::sorted(&Vec::from_iter(speeds)))
    };
    let stretch = series.values.len().div_ceil(TREND_WIDTH);
    let speeds = Vec::from_iter(series.values.rchunks(stretch).rev().map(speed));
    let (low, high) = speeds.iter().flatten().copied().minmax().into_option().unwrap_or_default();
    let span = (high - low).max(LEAST_SPAN.ln());
    let height = |speed: f64| {
        let share = (speed - (low + high) / 2.0) / span + 0.5;
        HEIGHTS[((share * HEIGHTS.len() as f64) as usize).min(HEIGHTS.len() - 1)]
    };
    speeds.into_iter().map(|speed| speed.map_or(' ', height)).collect()
}
