//! Source by destination, for work that moves one kind of memory about within a host.

use bench_defs::size;

use super::section::{Section, at_telling_size};
use crate::axes::Axis;
use crate::render::page::{Column, Matrix};
use crate::{Point, Run, group_by};

/// With several kinds of memory the routes are only directions, and rows say it in less room.
pub fn apply_to(section: &Section) -> bool {
    let varies = |axis| section.varying.contains(&axis);
    let routed = |point: &&Point| point.key.source.is_some() && point.key.destination.is_some();
    varies(Axis::ROUTE) && !varies(Axis::MEMORY) && section.points.iter().all(routed)
}

/// `place` holds the points of one PE.
pub fn matrix(place: &Section, run: &Run) -> Matrix {
    let points = at_telling_size(&place.points);
    let key = &points[0].key;
    let others = place.varying.iter().copied().filter(|&axis| axis != Axis::ROUTE).collect();
    let work = Section { points: Vec::new(), unit: place.unit, varying: others };
    // The host first, and gpu2 before gpu10.
    let order = |end: &Option<String>| end.clone().map(|end| (end != "host", end.len(), end));
    let mut ends: Vec<_> = points.iter().map(|point| &point.key.destination).collect();
    ends.sort_by_cached_key(|end| order(end));
    ends.dedup();

    let mut columns = work.label_columns();
    columns.push(Column::text("from"));
    columns.extend(
        ends.iter().flat_map(|end| end.iter()).map(|end| Column::number(format!("to {end}"))),
    );
    let mut rows = Vec::new();
    for (labels, mut points) in group_by(points.iter().copied(), |point| work.cells(&point.key)) {
        points.sort_by_cached_key(|point| order(&point.key.source));
        for from in points.chunk_by(|a, b| a.key.source == b.key.source) {
            let labels = labels.iter().chain(&from[0].key.source).cloned().collect();
            let to =
                |&end: &&Option<String>| from.iter().copied().find(|p| p.key.destination == *end);
            rows.push((labels, ends.iter().map(to).collect()));
        }
    }
    let pe = run.pes.iter().find(|pe| pe.rank == key.origin);
    let host = pe.map(|pe| format!(" on {}", pe.host)).unwrap_or_default();
    let quantity = place.quantity();
    let size = size::format(key.size_bytes);
    place.matrix(format!("At {size}{host} (PE {}), {quantity}:", key.origin), columns, rows)
}
