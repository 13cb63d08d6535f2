//! The sweep of one pair or PE: rows if it is short, a grid and its peaks if it is long.

use bench_defs::size;
use itertools::Itertools;

use super::section::{Section, cell, marked, verified};
use crate::group::groups;
use crate::render::page::{Block, Page, Table};
use crate::{HostNames, Key, Point, Unit, text};

/// Up to this many points, each gets a row.
pub const FEW_POINTS: usize = 32;
/// Series that differ on one axis are the columns of a grid, up to this many.
const GRID_COLUMNS: usize = 16;
/// Beyond this many series, one of their axes goes across the page.
pub const SERIES_ROWS: usize = 40;
/// The characters that the values of that axis may take, beside the labels of the rows.
const PIVOT_WIDTH: usize = 64;

pub fn describe(page: &mut Page, section: &Section) {
    let parts = section.parts();
    for part in &parts {
        if parts.len() > 1 {
            let kind = if part.sizes().len() > 1 { "Sweeps" } else { "One size" };
            page.push(Block::Text(format!("{kind} ({}):", part.shared())));
        }
        describe_part(page, part);
    }
}

fn describe_part(page: &mut Page, section: &Section) {
    let series = section.series();
    let sizes = section.sizes();
    let one_each = series.len() == 1 || (sizes.len() == 1 && series.len() <= SERIES_ROWS);
    if section.points.len() <= FEW_POINTS || one_each {
        page.push(Block::Table(rows(section, "", &HostNames::default())));
    } else if series.len() > SERIES_ROWS {
        page.push(Block::Table(pivot(section, &series)));
    } else {
        if section.varying.len() == 1 && series.len() <= GRID_COLUMNS {
            page.push(Block::Table(grid(section, &series, &sizes)));
        } else {
            page.push(Block::Table(some_sizes(section, &series, &sizes)));
        }
        let lines: Vec<_> =
            series.iter().map(|points| (best(section, points), &points[..])).collect();
        let caption = match section.unit {
            Unit::GigabytesPerSecond => "Each at its peak:",
            Unit::Microseconds => "Each at its smallest size:",
        };
        page.push(Block::Table(in_full(section, caption, &lines, &HostNames::default())));
    }
}

pub fn rows(section: &Section, caption: &str, hosts: &HostNames) -> Table {
    let points: Vec<_> = section.by_place().iter().flat_map(Section::series).flatten().collect();
    let lines: Vec<_> = points.iter().map(|point| (*point, std::slice::from_ref(point))).collect();
    in_full(section, caption, &lines, hosts)
}

/// The point that stands for a series.
fn best<'a>(section: &Section, points: &[&'a Point]) -> &'a Point {
    let mut good = points.iter().filter_map(|&point| Some((point, text::value(point)?)));
    let best = match section.unit {
        Unit::GigabytesPerSecond => good.max_by(|a, b| a.1.total_cmp(&b.1)),
        Unit::Microseconds => good.next(),
    };
    best.map_or(points[0], |(point, _)| point)
}

fn at<'a>(points: &[&'a Point], size: u64) -> Option<&'a Point> {
    points.binary_search_by_key(&size, |point| point.key.size_bytes).ok().map(|at| points[at])
}

/// A row for each line's point. Its verification is that of all the points that it stands for.
fn in_full(
    section: &Section,
    caption: &str,
    lines: &[(&Point, &[&Point])],
    hosts: &HostNames,
) -> Table {
    let pairs = !section.keys().map(Key::ends).all_equal();
    let paths = pairs && !section.points.iter().map(|point| point.path).all_equal();
    let settings = section.settings().is_none();
    let timed = section.unit == Unit::Microseconds;
    let kind_of_place = section.kind_of_place();
    let scale = section.scale();
    let quantity = section.quantity(scale);
    let scaled = |value: Option<f64>| value.map(|value| value * scale.factor);
    let in_us = |name: &str| if timed { name.into() } else { format!("{name} us") };
    let mut table = Table::new(caption);
    for &(point, all) in lines {
        let only = |wanted: bool, text: String| if wanted { text } else { String::new() };
        let value = text::value(point);
        let figure = |figure: Option<f64>| value.and(figure).map(text::number).unwrap_or_default();
        table.row().text(kind_of_place, only(pairs, text::place(&point.key)));
        table.text("hosts", only(pairs, hosts.ends(&point.key)));
        table.text("path", only(paths, point.path.to_string()));
        section.add_labels(&mut table, &point.key);
        table.number("size", size::format(point.key.size_bytes));
        table.number(&quantity, value.map_or("-".into(), |v| marked(point, scale.number(v))));
        let interval = text::interval(scaled(point.ci_low), scaled(point.ci_high));
        table.number("95% interval", only(value.and(point.ci_low).is_some(), interval));
        let step = value.and(scaled(point.resolution)).map(|step| text::significant(step, 1));
        table.number("printed to", step.unwrap_or_default());
        table.number("time us", figure(point.time_us.filter(|_| !timed)));
        table.number(format!("algbw {scale}"), figure(scaled(point.algbw)));
        for (name, value) in text::DIRECTIONS.into_iter().zip(text::directions(point)) {
            table.number(name, figure(scaled(value)));
        }
        table.number("Mop/s", figure(point.mops.filter(|_| !timed)));
        let batch = point.rounds_per_sample.map(|rounds| rounds.to_string());
        table.number("batch", only(timed, batch.unwrap_or_default()));
        table.number(in_us("p50"), figure(point.singles.as_ref().map(|singles| singles.p50)));
        table.number(in_us("p99"), figure(point.singles.as_ref().and_then(|singles| singles.p99)));
        table.text("verified", verified(all));
        table.text("settings", only(settings, text::settings(&point.settings)));
    }
    table.without_empty_columns()
}

fn grid(section: &Section, series: &[Vec<&Point>], sizes: &[u64]) -> Table {
    let scale = section.scale();
    let quantity = section.quantity(scale);
    let mut table = Table::new(format!("By size, {quantity}:"));
    for &size in sizes {
        table.row().text("size", size::format(size));
        for points in series {
            table.number(section.label(&points[0].key), cell(at(points, size), scale));
        }
    }
    table
}

/// A row for each series, with as many evenly spaced sizes as fit beside its labels.
fn some_sizes(section: &Section, series: &[Vec<&Point>], sizes: &[u64]) -> Table {
    let widest = |&axis| section.values(axis).iter().map(|value| value.len() + 2).max();
    let room = 98usize.saturating_sub(section.varying.iter().filter_map(widest).sum());
    // Where only some series have every size, those that all have say the most.
    let in_all = |size: &u64| series.iter().all(|points| at(points, *size).is_some());
    let common: Vec<u64> = sizes.iter().copied().filter(in_all).collect();
    let choice = if common.len() > 2 && common.last() == sizes.last() { &common } else { sizes };
    let stride = (choice.len() - 1).div_ceil((room / 9).max(3) - 1).max(1);
    let shown = choice.iter().rev().step_by(stride).chain(&sizes[..1]).dedup().collect_vec();

    let scale = section.scale();
    let quantity = section.quantity(scale);
    let mut table = Table::new(format!("At {} of {} sizes, {quantity}:", shown.len(), sizes.len()));
    for points in series {
        section.add_labels(table.row(), &points[0].key);
        for &&size in shown.iter().rev() {
            table.number(size::format(size), cell(at(points, size), scale));
        }
    }
    table
}

/// One figure for each series, with the axis that leaves the fewest rows and fits across the page.
fn pivot(section: &Section, series: &[Vec<&Point>]) -> Table {
    let width = |values: &[String]| values.iter().map(|v| v.len().max(6) + 2).sum::<usize>();
    let Some(across) = section.axis_across(|values| width(values) <= PIVOT_WIDTH) else {
        return some_sizes(section, series, &section.sizes());
    };
    let which = match section.unit {
        _ if section.sizes().len() == 1 => "",
        Unit::GigabytesPerSecond => " at the peak",
        Unit::Microseconds => " at the smallest size",
    };
    let scale = section.scale();
    let quantity = section.quantity(scale);
    let axis = across.name();
    let mut table =
        Table::new(format!("By {axis}, {quantity}{which}. `--all-rows` shows every interval."));
    let standing = series.iter().map(|points| {
        let failed = points.iter().find(|point| text::value(point).is_none());
        failed.copied().unwrap_or_else(|| best(section, points))
    });
    let rest = section.without(across);
    let values = section.values(across);
    for points in groups(standing, |point| rest.cells(&point.key)) {
        rest.add_labels(table.row(), &points[0].key);
        for value in &values {
            let point = points.iter().find(|point| across.cell(&point.key) == *value);
            table.number(value, cell(point.copied(), scale));
        }
    }
    table
}
