//! What the pairs that ran at once moved from one host to another, in all.

use std::cmp::Reverse;

use bench_defs::request::Traffic;
use bench_defs::{pairs, size};
use itertools::Itertools;

use super::section::{Section, at_telling_size};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::{Point, Run, Unit, group_by, text};

/// With more rows than this, there is one size.
const ROWS: usize = 32;

pub fn describe(page: &mut Page, section: &Section, run: &Run, options: &Options) {
    let is_concurrent = section.points[0].key.traffic == Traffic::Concurrent;
    let hosts = run.hosts();
    let shares_hosts = !hosts.values().all_unique();
    if !is_concurrent || !shares_hosts || section.unit != Unit::GigabytesPerSecond {
        return;
    }
    let series = section.series();
    let mut crowds = series.iter().flat_map(|points| largest_crowds(points, run)).collect_vec();
    if crowds.len() > options.most(ROWS) {
        let at_one_size = |points: &Vec<_>| largest_crowds(&at_telling_size(points), run);
        crowds = series.iter().flat_map(at_one_size).collect();
    }
    let shown = crowds.len().min(options.most(ROWS));
    let some = if shown < crowds.len() { format!(" (the first {shown})") } else { String::new() };
    let mut table =
        Table::new(format!("Totals of the pairs that ran at once between two hosts{some}:"));
    for crowd in &crowds[..shown] {
        let key = &crowd[0].key;
        section.add_labels(table.row(), key);
        table.text("from", hosts[&key.origin]);
        table.text("to", hosts[&key.target]);
        table.number("size", size::format(key.size_bytes));
        table.number("pairs", crowd.len());
        add_sums(&mut table, crowd, section.scale());
    }
    page.push(Block::Table(table.without_empty_columns()));
}

/// A sum that lacks one of `points` would pass for a slower path.
pub fn add_sums(table: &mut Table, points: &[&Point], scale: Scale) {
    let value: Option<f64> = points.iter().map(|point| text::value(point)).sum();
    let mops: Option<f64> = points.iter().map(|point| value.and(point.mops)).sum();
    table.number(format!("sum {scale}"), value.map_or("FAILED".into(), |sum| scale.number(sum)));
    table.number("sum Mop/s", mops.map(text::number).unwrap_or_default());
}

/// For each size and two hosts, the most pairs of one series that ran at once between them, if several did.
fn largest_crowds<'a>(series: &[&'a Point], run: &Run) -> Vec<Vec<&'a Point>> {
    let hosts = run.hosts();
    let measured = series.iter().map(|point| point.key.pair()).collect_vec();
    let stages = pairs::stages(&measured, run.pes.len() as u32, series[0].key.bidir);
    let ends = |point: &Point| [point.key.origin, point.key.target].map(|rank| hosts.get(&rank));
    let is_between_hosts =
        |point: &&Point| matches!(ends(point), [Some(from), Some(to)] if from != to);
    let between_hosts = series.iter().copied().filter(is_between_hosts);
    let largest = |(_, points): (_, Vec<&'a Point>)| {
        let by_stage = group_by(points, |point| stages.get(&point.key.pair()));
        let crowds = by_stage.into_iter().filter_map(|(stage, crowd)| stage.and(Some(crowd)));
        crowds.min_by_key(|crowd| Reverse(crowd.len())).filter(|crowd| crowd.len() > 1)
    };
    let groups = group_by(between_hosts, |point| (ends(point), point.key.size_bytes));
    groups.into_iter().filter_map(largest).collect()
}
