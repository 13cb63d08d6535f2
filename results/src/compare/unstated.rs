//! What another tool's log leaves unsaid about a collective, taken from the other launches.

use std::collections::{BTreeSet, HashMap};

use bench_defs::collectives::Collective;
use itertools::Itertools;

use super::launches::Side;
use crate::logs::collective::assume_ranks;
use crate::{Point, text};

/// What the points of one benchmark say, over all sides.
#[derive(Default)]
struct Stated {
    ranks: BTreeSet<u32>,
    dtypes: BTreeSet<String>,
}

/// Where all others agree, gives their ranks to a point that has none, and their type to one that
/// only moves bytes. Returns a warning for each assumption about ranks.
pub(super) fn fill_in(sides: &mut [Side]) -> Vec<String> {
    let mut stated: HashMap<String, Stated> = HashMap::new();
    for (point, _) in sides.iter_mut().flat_map(collectives) {
        let stated = stated.entry(point.key.benchmark.clone()).or_default();
        stated.ranks.extend(point.key.ranks);
        stated.dtypes.extend(point.key.dtype.clone());
    }
    let mut warnings = Vec::new();
    for side in sides {
        let mut assumed = BTreeSet::new();
        for (point, collective) in collectives(side) {
            let Stated { ranks, dtypes } = &stated[&point.key.benchmark];
            if point.key.dtype.is_none() && !collective.reduces() {
                point.key.dtype = dtypes.iter().exactly_one().ok().cloned();
            }
            if let Ok(&ranks) = ranks.iter().exactly_one()
                && point.key.ranks.is_none()
                && assume_ranks(point, collective, ranks)
            {
                assumed.insert(ranks);
            }
        }
        warnings.extend(assumed.into_iter().map(|ranks| {
            format!(
                "{} does not say how many ranks ran, and is taken to have had {}, as the others \
                 did. If it had another number, its collectives cannot be compared.",
                side.name,
                text::count(ranks as usize, "rank")
            )
        }));
    }
    warnings
}

fn collectives(side: &mut Side) -> impl Iterator<Item = (&mut Point, Collective)> {
    let points = side.launches.iter_mut().flat_map(|launch| &mut launch.points);
    points
        .filter_map(|point| point.key.benchmark.parse().ok().map(|collective| (point, collective)))
}
