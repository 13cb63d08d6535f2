//! Each direction's own figure under `--bidir`.

use bench_defs::size;

use super::section::{Section, at_telling_size};
use super::sweep::FEW_POINTS;
use crate::HostNames;
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::scale::Scale;
use crate::text::{self, DIRECTIONS, directions};

/// Where many pairs have no rows of their own, those whose directions differ the most.
pub fn describe(page: &mut Page, section: &Section, hosts: &HostNames, options: &Options) {
    const ROWS: usize = 8;
    let has_directions = section.points.iter().any(|point| !point.directions.is_empty());
    if !has_directions || options.all_rows || section.points.len() <= FEW_POINTS {
        return;
    }
    let points = section.series().into_iter().flat_map(|points| at_telling_size(&points));
    let both = |point| Some((point, directions(point)[0]?, directions(point)[1]?));
    let mut points: Vec<_> = points.filter_map(both).collect();
    let evenness =
        |&(_, forward, reverse): &(_, f64, f64)| forward.min(reverse) / forward.max(reverse);
    points.sort_by(|a, b| evenness(a).total_cmp(&evenness(b)));

    let which = if points.len() > ROWS { ", where they differ the most" } else { "" };
    points.truncate(ROWS);
    let scale = Scale::of(section.unit, points.iter().flat_map(|&(_, a, b)| [a, b]));
    let mut table = Table::new(format!("Each direction in {scale}{which}:"));
    for (point, forward, reverse) in points {
        table.row().text("pair", text::place(&point.key));
        table.text("hosts", hosts.ends(&point.key));
        section.add_labels(&mut table, &point.key);
        table.number("size", size::format(point.key.size_bytes));
        table.number(DIRECTIONS[0], scale.number(forward));
        table.number(DIRECTIONS[1], scale.number(reverse));
    }
    page.push(Block::Table(table.without_empty_columns()));
}
