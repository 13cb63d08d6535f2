//! Many pairs or groups, or many PEs that each work alone: the matrix and the spread.

use std::collections::BTreeSet;

use bench_defs::request::Traffic;
use bench_defs::size;
use itertools::Itertools;

use super::section::{Section, add_heat, at_telling_size, scale_of, speed, verified};
use super::totals;
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::{HostNames, Path, Point, Unit, group_by, stats, text};

/// With more PEs than this, a cell of the matrix stands for a block of them.
const MATRIX_SIDE: usize = 16;
const HOSTS_OF_A_BLOCK: usize = 1;
const MATRICES: usize = 2;
const SPREAD_ROWS: usize = 16;

pub fn describe(page: &mut Page, section: &Section, hosts: &HostNames, options: &Options) {
    let series = section.series();
    let series: Vec<_> = series.iter().map(|points| at_telling_size(points)).collect();
    let between_pes = section.is_between_pes();
    if between_pes {
        let shown = series.iter().take(options.most(MATRICES));
        let quantity = |scale| section.quantity(scale);
        shown
            .for_each(|points| page.push(Block::HeatMap(matrix(section, points, hosts, quantity))));
    }
    if between_pes || series.len() <= SPREAD_ROWS {
        page.push(Block::Table(spread(section, &series, hosts)));
    }
    if section.unit == Unit::GigabytesPerSecond {
        page.push(Block::Table(incast_sums(section, &series)));
    }
}

/// `points` are one series at one size, and `quantity` says what their values are.
pub fn matrix(
    section: &Section,
    points: &[&Point],
    hosts: &HostNames,
    quantity: impl Fn(Scale) -> String,
) -> Table {
    let ranks =
        points.iter().flat_map(|p| [p.key.origin, p.key.target]).unique().sorted().collect_vec();
    let block = ranks.len().div_ceil(MATRIX_SIDE).next_power_of_two();
    let block_of = |rank: u32| ranks.partition_point(|&other| other < rank) / block;
    let blocks = |point: &&Point| (block_of(point.key.origin), block_of(point.key.target));
    let cells = points.iter().copied().into_grouping_map_by(blocks);
    let slowest = cells.min_by(|_, a, b| speed(a).total_cmp(&speed(b)));
    let best = slowest.values().copied().map(speed).fold(0.0, f64::max);
    let members = |at: usize| ranks.chunks(block).nth(at).unwrap_or_default();
    let hosts_of = |at: usize| hosts.some_of(members(at).iter().copied(), HOSTS_OF_A_BLOCK);
    let name = |at: usize| match members(at) {
        [first, .., last] => format!("{first}-{last}"),
        only => only.iter().join(", "),
    };
    let what = section.label_with_size(&points[0].key);
    let scale = scale_of(section.unit, points);
    let quantity = quantity(scale);
    let of_blocks = if block == 1 { "" } else { " of each block's slowest link" };
    let caption = format!("{what}: {quantity}{of_blocks}, origins down and targets across");
    let mut table = Table::new(caption);
    let (origins, targets): (BTreeSet<usize>, BTreeSet<usize>) = slowest.keys().copied().unzip();
    // A row names the hosts of its PEs, so only a target without a row needs to.
    let header = |target: &usize| match origins.contains(target) {
        true => name(*target),
        false => text::with_remark(name(*target), hosts_of(*target)),
    };
    let headers = targets.iter().map(header).collect_vec();
    let has_hosts = origins.iter().any(|&origin| !hosts_of(origin).is_empty());
    for &origin in &origins {
        table.row().text("PE", name(origin));
        if has_hosts {
            table.text("host", hosts_of(origin));
        }
        for (&target, header) in targets.iter().zip(&headers) {
            add_heat(&mut table, header, slowest.get(&(origin, target)).copied(), best, scale);
        }
    }
    table
}

/// Groups by path. Where one path is both within and between hosts, each has a group.
fn by_path<'a>(points: &[&'a Point], hosts: &HostNames) -> Vec<(String, Vec<&'a Point>)> {
    let groups = group_by(points.iter().copied(), |point| {
        (point.path, hosts.host(point.key.origin) == hosts.host(point.key.target))
    });
    let keys: Vec<_> = groups.iter().map(|(key, _)| *key).collect();
    let name = |(path, within): (Path, bool)| match (keys.contains(&(path, !within)), within) {
        (false, _) => path.to_string(),
        (true, true) => format!("{path} (within a host)"),
        (true, false) => format!("{path} (between hosts)"),
    };
    groups.into_iter().map(|(key, points)| (name(key), points)).collect()
}

fn spread(section: &Section, series: &[Vec<&Point>], hosts: &HostNames) -> Table {
    let places = format!("{}s", section.kind_of_place());
    let scale = scale_of(section.unit, &series.concat());
    let mut table = Table::new(format!("{scale} over all {places}:"));
    let figure = |figure: Option<f64>| figure.map_or("-".into(), |value| scale.number(value));
    for (path, points) in series.iter().flat_map(|points| by_path(points, hosts)) {
        let sorted = stats::sorted(&points.iter().copied().filter_map(text::value).collect_vec());
        section.add_labels(table.row(), &points[0].key);
        table.text("path", path);
        table.number("size", size::format(points[0].key.size_bytes));
        table.number(&places, points.len());
        table.number("lowest", figure(sorted.first().copied()));
        table.number("median", figure(stats::median(&sorted)));
        table.number("highest", figure(sorted.last().copied()));
        table.text("verified", verified(&points));
    }
    table
}

fn incast_sums(section: &Section, series: &[Vec<&Point>]) -> Table {
    let mut table = Table::new("Into the target, as the sum of the origins' medians:");
    for points in series.iter().filter(|points| points[0].key.traffic == Traffic::Incast) {
        section.add_labels(table.row(), &points[0].key);
        table.number("size", size::format(points[0].key.size_bytes));
        table.number("origins", points.len());
        totals::add_sums(&mut table, points, section.scale());
    }
    table.without_empty_columns()
}
