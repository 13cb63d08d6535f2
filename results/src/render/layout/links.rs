//! Many pairs or groups, or many PEs that each work alone: the matrix and the spread.

use std::collections::{BTreeSet, HashMap};

use bench_defs::request::Traffic;
use bench_defs::size;

use super::section::{Section, at_telling_size, verified};
use crate::render::options::Options;
use crate::render::page::{Block, Column, Matrix, Page, Table};
use crate::{Path, Point, Run, Unit, group_by, stats, text};

/// With more PEs than this, a cell of the matrix stands for a block of them.
const MATRIX_SIDE: usize = 16;
const MATRICES: usize = 2;
const SPREAD_ROWS: usize = 16;

pub fn describe(page: &mut Page, section: &Section, run: &Run, options: &Options) {
    let series = section.series();
    let series: Vec<_> = series.iter().map(|points| at_telling_size(points)).collect();
    let between_pes = section.is_between_pes();
    let hosts = run.hosts();
    if between_pes {
        let matrices =
            series.iter().take(options.most(MATRICES)).map(|points| matrix(section, points));
        page.blocks.extend(matrices.map(Block::Matrix));
    }
    if between_pes || series.len() <= SPREAD_ROWS {
        page.push(Block::Table(spread(section, &series, &hosts)));
    }
    if section.unit == Unit::GigabytesPerSecond {
        page.push(Block::Table(incast_sums(section, &series)));
    }
}

/// `points` are one series at one size.
pub fn matrix(section: &Section, points: &[&Point]) -> Matrix {
    let ranks: BTreeSet<u32> = points.iter().flat_map(|p| [p.key.origin, p.key.target]).collect();
    let ranks: Vec<u32> = ranks.into_iter().collect();
    let block = ranks.len().div_ceil(MATRIX_SIDE).next_power_of_two();
    let block_of = |rank: u32| ranks.partition_point(|&other| other < rank) / block;
    // A failed link is worse than any slow one.
    let merit = |point: &Point| text::value(point).map_or(0.0, |value| section.unit.speed(value));
    let mut cells = HashMap::new();
    for &point in points {
        let worst =
            cells.entry((block_of(point.key.origin), block_of(point.key.target))).or_insert(point);
        if merit(point) < merit(worst) {
            *worst = point;
        }
    }
    let name = |at: usize| match ranks.chunks(block).nth(at).unwrap_or_default() {
        [first, .., last] => format!("{first}-{last}"),
        only => text::words(only.iter().map(u32::to_string)),
    };
    let (origins, targets): (BTreeSet<usize>, BTreeSet<usize>) = cells.keys().copied().unzip();
    let mut columns = vec![Column::text("PE")];
    columns.extend(targets.iter().map(|&target| Column::number(name(target))));
    let row = |&origin: &usize| {
        (vec![name(origin)], targets.iter().map(|&to| cells.get(&(origin, to)).copied()).collect())
    };
    let key = &points[0].key;
    let what = text::words([section.label(key), size::format(key.size_bytes)]);
    let blocks = if block == 1 { "" } else { " of each block's slowest link" };
    let caption =
        format!("{what}: {}{blocks}, origins down and targets across", section.quantity());
    section.matrix(caption, columns, origins.iter().map(row).collect())
}

/// Groups by path. Where one path is both within and between hosts, each has a group.
fn by_path<'a>(points: &[&'a Point], hosts: &HashMap<u32, &str>) -> Vec<(String, Vec<&'a Point>)> {
    let groups = group_by(points.iter().copied(), |point| {
        (point.path, hosts.get(&point.key.origin) == hosts.get(&point.key.target))
    });
    let keys: Vec<_> = groups.iter().map(|(key, _)| *key).collect();
    let name = |(path, within): (Path, bool)| match (keys.contains(&(path, !within)), within) {
        (false, _) => path.to_string(),
        (true, true) => format!("{path} (within a host)"),
        (true, false) => format!("{path} (between hosts)"),
    };
    groups.into_iter().map(|(key, points)| (name(key), points)).collect()
}

fn spread(section: &Section, series: &[Vec<&Point>], hosts: &HashMap<u32, &str>) -> Table {
    let mut columns = section.label_columns();
    columns.push(Column::text("path"));
    let places = format!("{}s", section.kind_of_place());
    columns.extend(["size", &places, "lowest", "median", "highest"].map(Column::number));
    columns.push(Column::text("verified"));
    let mut rows = Vec::new();
    for (kind, points) in series.iter().flat_map(|points| by_path(points, hosts)) {
        let values: Vec<f64> = points.iter().filter_map(|point| text::value(point)).collect();
        let sorted = stats::sorted(&values);
        let middle = stats::median(&sorted);
        let mut row = section.cells(&points[0].key);
        row.extend([kind, size::format(points[0].key.size_bytes), points.len().to_string()]);
        let figures = [sorted.first().copied(), middle, sorted.last().copied()];
        row.extend(figures.map(|figure| figure.map_or("-".into(), text::number)));
        row.push(verified(&points));
        rows.push(row);
    }
    Table { caption: format!("{} over all {places}:", section.unit), columns, rows }
}

fn incast_sums(section: &Section, series: &[Vec<&Point>]) -> Table {
    let mut columns = section.label_columns();
    columns.extend(["size", "origins", "sum GB/s", "sum Mop/s"].map(Column::number));
    let row = |points: &Vec<&Point>| {
        let mut row = section.cells(&points[0].key);
        row.extend([size::format(points[0].key.size_bytes), points.len().to_string()]);
        // A sum that lacks an origin would pass for a slower target.
        let value: Option<f64> = points.iter().map(|point| text::value(point)).sum();
        let mops: Option<f64> = points.iter().map(|point| value.and(point.mops)).sum();
        row.push(value.map_or("FAILED".into(), text::number));
        row.push(mops.map(text::number).unwrap_or_default());
        row
    };
    let incasts = series.iter().filter(|points| points[0].key.traffic == Traffic::Incast);
    let caption = "Into the target, as the sum of the origins' medians:".into();
    Table { caption, columns, rows: incasts.map(row).collect() }.without_empty_columns()
}
