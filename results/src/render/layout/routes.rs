//! Source by destination, for work that moves one kind of memory about within a host.

use bench_defs::size;
use itertools::Itertools;

use super::section::{Section, add_heat, at_telling_size, scale_of, speed};
use crate::axes::Axis;
use crate::group::groups;
use crate::render::page::Table;
use crate::{Point, Run};

/// With several kinds of memory the routes are only directions, and rows say it in less room.
pub fn apply_to(section: &Section) -> bool {
    let varies = |axis| section.varying.contains(&axis);
    let routed = |point: &&Point| point.key.source.is_some() && point.key.destination.is_some();
    varies(Axis::ROUTE) && !varies(Axis::MEMORY) && section.points.iter().all(routed)
}

/// `place` holds the points of one PE.
pub fn matrix(place: &Section, run: &Run) -> Table {
    let points = at_telling_size(&place.points).into_iter().unique_by(|&p| &p.key).collect_vec();
    let key = &points[0].key;
    let pe = run.pes.iter().find(|pe| pe.rank == key.origin);
    let host = pe.map(|pe| format!(" on {}", pe.host)).unwrap_or_default();
    let size = size::format(key.size_bytes);
    let scale = scale_of(place.unit, &points);
    let mut table =
        Table::new(format!("At {size}{host} (PE {}), {}:", key.origin, place.quantity(scale)));

    let best = points.iter().copied().map(speed).fold(0.0, f64::max);
    let ends = points.iter().flat_map(|point| &point.key.destination);
    let ends = ends.sorted_by_key(|&end| order(end)).dedup().collect_vec();
    let work = place.without(Axis::ROUTE);
    for mut alike in groups(points.iter().copied(), |point| work.cells(&point.key)) {
        alike.sort_by_key(|&point| point.key.source.as_deref().map(order));
        for from in alike.chunk_by(|a, b| a.key.source == b.key.source) {
            work.add_labels(table.row(), &from[0].key);
            table.text("from", from[0].key.source.as_deref().unwrap_or_default());
            for &end in &ends {
                let point = from.iter().find(|point| point.key.destination.as_ref() == Some(end));
                add_heat(&mut table, &format!("to {end}"), point.copied(), best, scale);
            }
        }
    }
    table
}

/// The host first, and gpu2 before gpu10.
fn order(end: &str) -> impl Ord {
    (end != "host", end.len(), end)
}
