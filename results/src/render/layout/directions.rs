//! Each direction's own figure under `--bidir`.

use bench_defs::size;

use super::section::{Section, at_telling_size};
use super::sweep::FEW_POINTS;
use crate::render::options::Options;
use crate::render::page::{Block, Column, Page, Table};
use crate::text::{self, DIRECTIONS, directions};

/// Where many pairs have no rows of their own, those whose directions differ the most.
pub fn describe(page: &mut Page, section: &Section, options: &Options) {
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

    let mut columns = vec![Column::text("pair")];
    columns.extend(section.label_columns());
    columns.extend(["size", DIRECTIONS[0], DIRECTIONS[1]].map(Column::number));
    let rows = points.iter().take(ROWS).map(|&(point, forward, reverse)| {
        let mut row = vec![text::place(&point.key)];
        row.extend(section.cells(&point.key));
        row.push(size::format(point.key.size_bytes));
        row.extend([forward, reverse].map(text::number));
        row
    });
    let which = if points.len() > ROWS { ", where they differ the most" } else { "" };
    let caption = format!("Each direction in {}{which}:", section.unit);
    page.push(Block::Table(Table { caption, columns, rows: rows.collect() }));
}
