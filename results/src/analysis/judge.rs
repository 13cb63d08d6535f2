//! Holds each link against the best of its kind.

use std::collections::HashMap;

use itertools::Itertools;

use super::crowding::{self, Crowd};
use super::kinds::Kind;
use super::links::{Link, Series, State};
use super::sites::Sites;
use crate::{group_by, stats};

/// Links within this share of the best count among the best.
const NEAR: f64 = 0.75;
/// The best must be one link in this many, so that a few freaks do not condemn the rest.
const RAREST_BEST: usize = 20;
/// The limit for flows that share a port, and the lowest to which scatter can move a limit.
const LENIENT_LIMIT: f64 = 0.45;
/// The most that is put down to a PE's place in its host, such as a NUMA node far from the port.
const WORST_PLACE: f64 = 0.5;

/// What some links of one kind were held against.
pub struct Standard<'a> {
    pub kind: Kind<'a>,
    /// Indices into the series' links.
    pub members: Vec<usize>,
    pub basis: Basis,
    pub speed: f64,
    /// The share of `speed` under which a link is slow.
    pub limit: f64,
    flows: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    Best,
    Median,
    /// The slowest kind of direct link within a host.
    Direct,
    /// The link has no like.
    Nothing,
}

/// Gives each link its `expected` and `state`.
pub fn judge<'a>(series: &mut Series<'a>, sites: &Sites<'a>) -> Vec<Standard<'a>> {
    let crowds = crowding::crowds(series, sites);
    let alike = group_by(0..series.links.len(), |&at| {
        (Kind::of(&series.links[at], sites), crowds[at].flows)
    });
    let own = |((kind, flows), members)| own_standard(series, &crowds, kind, flows, members);
    let mut standards: Vec<_> = alike.into_iter().map(own).collect();
    borrow_between_crowds(&mut standards);
    borrow_for_detours(&mut standards);

    for standard in standards.iter().filter(|standard| standard.basis != Basis::Nothing) {
        let places = places(standard, &series.links, sites);
        let place = |rank: u32| places.get(&sites.local_rank(rank)).copied().unwrap_or(1.0);
        for &at in &standard.members {
            let link = &mut series.links[at];
            link.expected = standard.speed * place(link.from).min(place(link.to));
            link.state = state(link, standard.limit);
        }
    }
    standards
}

fn state(link: &Link, limit: f64) -> State {
    if link.at_best < link.expected * limit {
        State::Bad
    } else if link.share() < limit {
        State::Noisy
    } else if link.share() < (limit + 1.0) / 2.0 {
        State::Middling
    } else {
        State::Good
    }
}

fn own_standard<'a>(
    series: &Series,
    crowds: &[Crowd],
    kind: Kind<'a>,
    flows: u32,
    members: Vec<usize>,
) -> Standard<'a> {
    let fair_speeds = members.iter().map(|&at| crowds[at].fair_speed);
    let speeds = stats::sorted(&fair_speeds.collect_vec());
    let mut limit = kind.limit(series.first);
    let (mut basis, speed) = if kind.is_held_against_median() {
        (Basis::Median, middle(&speeds))
    } else {
        let assured =
            members.iter().map(|&at| series.links[at].at_worst.min(crowds[at].fair_speed));
        let best = best_links(&speeds, &stats::sorted(&assured.collect_vec()));
        limit = limit.min(reach_of_scatter(best).max(LENIENT_LIMIT));
        (Basis::Best, middle(best))
    };
    if flows > 1 {
        limit = limit.min(LENIENT_LIMIT);
    }
    let one_point = members.iter().map(|&at| series.links[at].index).all_equal();
    if one_point && series.links[members[0]].point.directions.is_empty() {
        basis = Basis::Nothing;
    }
    Standard { kind, members, basis, speed, limit, flows }
}

fn middle(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2]
}

/// The top cluster of the sorted `speeds`. The very best is partly luck, so the cluster grows from
/// there until it holds all that are near its own middle. `assured` has the intervals' slow ends.
fn best_links<'a>(speeds: &'a [f64], assured: &[f64]) -> &'a [f64] {
    let witnesses = if speeds.len() < 6 { 1 } else { (speeds.len() / RAREST_BEST).max(2) };
    let near = |speed: f64| &speeds[speeds.partition_point(|&other| other < speed * NEAR)..];
    let mut best = near(assured[assured.len() - witnesses]);
    while near(middle(best)).len() > best.len() {
        best = near(middle(best));
    }
    best
}

/// The share of their middle that the worst of so many equal links might show by chance.
fn reach_of_scatter(best: &[f64]) -> f64 {
    const DEVIATIONS_IN_MAD: f64 = 1.4826;
    let distances: Vec<f64> = best.iter().map(|speed| (speed / middle(best)).ln().abs()).collect();
    let deviation = middle(&stats::sorted(&distances)) * DEVIATIONS_IN_MAD;
    // The extreme of n normal values lies near sqrt(2 ln n) deviations out.
    let extreme = (2.0 * (best.len() as f64).ln()).sqrt();
    (-deviation * (extreme + 2.0)).exp()
}

/// A smaller crowd is no slower than a larger one, and a larger one loses at most in proportion.
fn borrow_between_crowds(standards: &mut [Standard]) {
    let own: Vec<_> = standards.iter().map(|s| (s.kind, s.flows, s.speed)).collect();
    for standard in standards {
        for &(kind, flows, speed) in &own {
            if kind == standard.kind && flows != standard.flows {
                let scale = (f64::from(flows) / f64::from(standard.flows)).min(1.0);
                standard.speed = standard.speed.max(speed * scale);
                standard.basis = Basis::Best;
            }
        }
    }
}

/// A link that took a detour within a host is held against those that did not.
fn borrow_for_detours(standards: &mut [Standard]) {
    let direct = standards.iter().filter(|standard| standard.kind.is_direct());
    let Some(speed) = direct.map(|standard| standard.speed).reduce(f64::min) else { return };
    for standard in standards {
        if let Kind::Detour { seen } = standard.kind {
            standard.basis = Basis::Direct;
            standard.speed = speed;
            standard.limit = if seen { NEAR } else { standard.limit };
        }
    }
}

/// Between hosts, the share of the standard that each local rank reaches at its best. What one
/// lacks on every host comes from how the hosts are built, and is no fault of any.
fn places(standard: &Standard, links: &[Link], sites: &Sites) -> HashMap<usize, f64> {
    // A rail is one place on every host, so it would be its own standard.
    let are_rails = links[0].point.key.is_group();
    if standard.kind != Kind::BetweenHosts || standard.flows > 1 || are_rails {
        return HashMap::new();
    }
    let members = standard.members.iter().map(|&at| &links[at]);
    let ends = members.flat_map(|link| [(link.from, link.speed), (link.to, link.speed)]);
    let best_of_pe = ends.into_grouping_map().max_by(|_, a, b| a.total_cmp(b));
    let places = best_of_pe.into_iter().map(|(rank, speed)| (sites.local_rank(rank), speed));
    let mut by_place = places.into_group_map();
    by_place.retain(|_, speeds| speeds.len() > 1);
    // Both sides of the ratio are extremes, so that their luck cancels.
    let best = by_place.values().flatten().copied().fold(0.0, f64::max);
    let share =
        |speeds: Vec<f64>| speeds.iter().map(|speed| speed / best).fold(WORST_PLACE, f64::max);
    by_place.into_iter().map(|(place, speeds)| (place, share(speeds))).collect()
}
