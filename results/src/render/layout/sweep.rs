//! The sweep of one pair or PE: rows if it is short, a grid and its peaks if it is long.

use bench_defs::size;

use super::section::{Section, cell, marked, verified};
use crate::render::page::{Block, Column, Page, Table};
use crate::text;
use crate::{Point, Unit, group_by};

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
        page.push(Block::Table(rows(section)));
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
        page.push(Block::Table(in_full(section, caption, &lines)));
    }
}

pub fn rows(section: &Section) -> Table {
    let points: Vec<_> = section.by_place().iter().flat_map(Section::series).flatten().collect();
    let lines: Vec<_> = points.iter().map(|point| (*point, std::slice::from_ref(point))).collect();
    in_full(section, "", &lines)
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
fn in_full(section: &Section, caption: &str, lines: &[(&Point, &[&Point])]) -> Table {
    let first = section.points[0];
    let differ = |differs: &dyn Fn(&Point) -> bool| section.points.iter().any(|p| differs(p));
    let pairs = differ(&|point| point.key.ends() != first.key.ends());
    let paths = pairs && differ(&|point| point.path != first.path);
    let settings = section.settings().is_none();
    let timed = section.unit == Unit::Microseconds;

    let mut columns = vec![Column::text(section.kind_of_place()), Column::text("path")];
    columns.extend(section.label_columns());
    let median = section.quantity();
    columns.extend(["size", &median, "95% interval", "printed to"].map(Column::number));
    columns.extend(["time us", "algbw GB/s"].map(Column::number));
    columns.extend(text::DIRECTIONS.map(Column::number));
    columns.extend(["Mop/s", "batch", "p50", "p99"].map(Column::number));
    columns.extend(["verified", "settings"].map(Column::text));
    let row = |&(point, all): &(&Point, &[&Point])| {
        let only = |wanted: bool, text: String| if wanted { text } else { String::new() };
        let value = text::value(point);
        let figure = |figure: Option<f64>| value.and(figure).map(text::number).unwrap_or_default();
        let [forward, reverse] = text::directions(point);
        let singles = point.singles.as_ref();
        let mut row =
            vec![only(pairs, text::place(&point.key)), only(paths, point.path.to_string())];
        row.extend(section.cells(&point.key));
        row.extend([
            size::format(point.key.size_bytes),
            value.map_or("-".into(), |value| marked(point, text::number(value))),
            only(value.and(point.ci_low).is_some(), text::interval(point.ci_low, point.ci_high)),
            value.and(point.resolution).map(|step| text::significant(step, 1)).unwrap_or_default(),
            figure(point.time_us.filter(|_| !timed)),
            figure(point.algbw),
            figure(forward),
            figure(reverse),
            figure(point.mops.filter(|_| !timed)),
            only(timed, point.rounds_per_sample.map(|n| n.to_string()).unwrap_or_default()),
            figure(singles.map(|singles| singles.p50)),
            figure(singles.and_then(|singles| singles.p99)),
            verified(all),
            only(settings, text::settings(&point.settings)),
        ]);
        row
    };
    let rows = lines.iter().map(row).collect();
    Table { caption: caption.into(), columns, rows }.without_empty_columns()
}

fn grid(section: &Section, series: &[Vec<&Point>], sizes: &[u64]) -> Table {
    let mut columns = vec![Column::text("size")];
    columns.extend(series.iter().map(|points| Column::number(section.label(&points[0].key))));
    let row = |&size: &u64| {
        let cells = series.iter().map(|points| cell(at(points, size)));
        [size::format(size)].into_iter().chain(cells).collect()
    };
    let caption = format!("By size, {}:", section.quantity());
    Table { caption, columns, rows: sizes.iter().map(row).collect() }
}

/// A row for each series, with as many evenly spaced sizes as fit beside its labels.
fn some_sizes(section: &Section, series: &[Vec<&Point>], sizes: &[u64]) -> Table {
    let labels: Vec<_> = series.iter().map(|points| section.cells(&points[0].key)).collect();
    let widest = |axis: usize| labels.iter().map(|label| label[axis].len() + 2).max().unwrap_or(0);
    let room = 98usize.saturating_sub((0..section.varying.len()).map(widest).sum());
    // Where only some series have every size, those that all have say the most.
    let in_all = |size: &u64| series.iter().all(|points| at(points, *size).is_some());
    let common: Vec<u64> = sizes.iter().copied().filter(in_all).collect();
    let choice = if common.len() > 2 && common.last() == sizes.last() { &common } else { sizes };
    let stride = (choice.len() - 1).div_ceil((room / 9).max(3) - 1).max(1);
    let mut shown: Vec<u64> =
        choice.iter().rev().step_by(stride).chain(&sizes[..1]).copied().collect();
    shown.dedup();
    shown.reverse();

    let mut columns = section.label_columns();
    columns.extend(shown.iter().map(|&size| Column::number(size::format(size))));
    let row = |(mut row, points): (Vec<String>, &Vec<&Point>)| {
        row.extend(shown.iter().map(|&size| cell(at(points, size))));
        row
    };
    let caption = format!("At {} of {} sizes, {}:", shown.len(), sizes.len(), section.quantity());
    Table { caption, columns, rows: labels.into_iter().zip(series).map(row).collect() }
}

/// One figure for each series, with the axis that leaves the fewest rows and fits across the page.
fn pivot(section: &Section, series: &[Vec<&Point>]) -> Table {
    let standing = series.iter().map(|points| {
        let failed = points.iter().find(|point| text::value(point).is_none());
        (section.cells(&points[0].key), failed.copied().unwrap_or_else(|| best(section, points)))
    });
    let standing: Vec<_> = standing.collect();
    let values = |axis: usize| group_by(&standing, |(labels, _)| &labels[axis]);
    let others = |labels: &[String], axis: usize| [&labels[..axis], &labels[axis + 1..]].concat();
    let rows = |axis: usize| group_by(&standing, |(labels, _)| others(labels, axis));
    let width = |axis| values(axis).iter().map(|(value, _)| value.len().max(6) + 2).sum::<usize>();
    let fitting = (0..section.varying.len()).filter(|&axis| width(axis) <= PIVOT_WIDTH);
    let Some(across) = fitting.min_by_key(|&axis| rows(axis).len()) else {
        return some_sizes(section, series, &section.sizes());
    };

    let values = values(across);
    let mut columns = section.label_columns();
    let axis = columns.remove(across).name;
    columns.extend(values.iter().map(|(value, _)| Column::number(*value)));
    let rows = rows(across).into_iter().map(|(mut row, members)| {
        let member = |value: &String| members.iter().find(|(labels, _)| labels[across] == *value);
        row.extend(values.iter().map(|(value, _)| cell(member(value).map(|&&(_, point)| point))));
        row
    });
    let which = match section.unit {
        _ if section.sizes().len() == 1 => "",
        Unit::GigabytesPerSecond => " at the peak",
        Unit::Microseconds => " at the smallest size",
    };
    let quantity = section.quantity();
    let caption = format!("By {axis}, {quantity}{which}. `--all-rows` shows every interval.");
    Table { caption, columns, rows: rows.collect() }
}
