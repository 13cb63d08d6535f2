//! Numbers the PEs of launches on the same hosts alike, so that pairs match by host and not by rank.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::launches::Side;
use crate::{Key, Report, multi_pair};

/// A PE's host, and its place among that host's PEs in the order of their ranks.
type Seat = (String, usize);

/// Gives each PE the rank that its seat has in the first launch on those hosts. True if any changed.
pub fn align(sides: &mut [Side]) -> bool {
    let mut numberings: HashMap<BTreeSet<String>, HashMap<Seat, u32>> = HashMap::new();
    let mut changed = false;
    for side in sides.iter_mut() {
        let Some(hosts) = steady_hosts(side) else { continue };
        let numbering = numberings.entry(hosts).or_default();
        for launch in &mut side.launches {
            changed |= renumber(launch, numbering);
        }
    }
    if changed {
        // Both directions at once are the same work, whichever PE is named first.
        let launches = sides.iter_mut().flat_map(|side| &mut side.launches);
        for key in launches.flat_map(|launch| &mut launch.points).map(|point| &mut point.key) {
            if key.bidir && key.origin > key.target {
                std::mem::swap(&mut key.origin, &mut key.target);
            }
        }
    }
    changed
}

/// The side's hosts, if there are several and every launch has the same ones.
fn steady_hosts(side: &Side) -> Option<BTreeSet<String>> {
    let described = side.launches.iter().filter(|launch| !launch.run.pes.is_empty());
    let hosts = |launch: &Report| launch.run.pes.iter().map(|pe| pe.host.clone()).collect();
    described.map(hosts).all_equal_value().ok().filter(|hosts: &BTreeSet<_>| hosts.len() > 1)
}

fn renumber(launch: &mut Report, numbering: &mut HashMap<Seat, u32>) -> bool {
    let mut seats_taken: HashMap<String, usize> = HashMap::new();
    let mut ranks = HashMap::new();
    for pe in launch.run.pes.iter_mut().sorted_by_key(|pe| pe.rank) {
        let taken = seats_taken.entry(pe.host.clone()).or_default();
        let unused = numbering.len() as u32;
        let rank = *numbering.entry((pe.host.clone(), *taken)).or_insert(unused);
        *taken += 1;
        ranks.insert(pe.rank, rank);
        pe.rank = rank;
    }
    // A group or a total has the same members in whatever order they are numbered.
    let is_of_many = |key: &Key| key.is_group() || multi_pair::is_total(key);
    for point in launch.points.iter_mut().filter(|point| !is_of_many(&point.key)) {
        for rank in [&mut point.key.origin, &mut point.key.target] {
            *rank = ranks.get(rank).copied().unwrap_or(*rank);
        }
    }
    ranks.iter().any(|(old, new)| old != new)
}
