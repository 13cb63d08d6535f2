//! Matches pairs that ran at once with another tool's log, which has only their total.

use super::launches::Side;
use crate::multi_pair;

const ADDED_UP: &str = "The pairs of send-bw that ran at once are added up, since a log has only \
    the total of its pairs.";

/// Returns a note if it has changed any launch.
pub(super) fn add_up(sides: &mut [Side]) -> Option<String> {
    let mut points = sides.iter().flat_map(|side| &side.launches).flat_map(|launch| &launch.points);
    points.find(|point| multi_pair::is_total(&point.key))?;
    let mut changed = false;
    for launch in sides.iter_mut().flat_map(|side| &mut side.launches) {
        changed |= multi_pair::add_up(launch);
    }
    changed.then(|| ADDED_UP.into())
}
