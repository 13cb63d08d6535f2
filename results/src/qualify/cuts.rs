//! Finds the groups on either side of a bottleneck among a few hosts, from which flows slowed each other.
//!
//! A cut divides the hosts in two. The most that ever crossed it one way in a round is its capacity.
//! It explains a slow flow if the flows that crossed it with that one came near to its capacity.

use itertools::Itertools;

use crate::group::groups;

/// Flows that reach this share of a cut's capacity have filled it.
const FULL: f64 = 0.7;
/// A cut must explain this share of all the slow flows, and at least two.
const WORTHWHILE: f64 = 0.2;

/// One direction of a trial. Its hosts are numbered from 0, and are at most 16.
#[derive(Clone, Copy)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    /// Flows with the same number ran at the same time.
    pub moment: u32,
    pub rate: f64,
    pub is_slow: bool,
}

/// The hosts in groups, or in one if no cut explains the slow `flows`.
pub fn find_groups(hosts: usize, flows: &[Flow]) -> Vec<Vec<usize>> {
    let mut moments = groups(flows.iter().copied(), |flow| flow.moment);
    let slow = flows.iter().filter(|flow| flow.is_slow).count();
    let enough = ((slow as f64 * WORTHWHILE) as usize).max(2);
    // A cut has a bit for each host. The last host's is 0, so that no cut comes twice.
    let has_two_sides = |cut: &u32| (2..=hosts - 2).contains(&(cut.count_ones() as usize));
    let mut cuts = Vec::new();
    while moments.iter().flatten().filter(|flow| flow.is_slow).count() >= enough {
        let merit = |cut: u32| {
            let capacity = capacity(cut, &moments);
            let side = cut.count_ones().min(hosts as u32 - cut.count_ones());
            let explained = moments.iter().map(|flows| explained(cut, capacity, flows).count());
            (explained.sum::<usize>(), f64::from(side) / capacity, cut)
        };
        let merits = (0..1 << (hosts - 1)).filter(has_two_sides).map(merit);
        let best = merits.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let Some((_, _, cut)) = best.filter(|&(count, ..)| count >= enough) else { break };
        let capacity = capacity(cut, &moments);
        for flows in &mut moments {
            for index in explained(cut, capacity, flows).collect_vec() {
                flows[index].is_slow = false;
            }
        }
        cuts.push(cut);
    }
    groups(0..hosts, |host| cuts.iter().map(|cut| cut >> host & 1).collect_vec())
}

/// Which of the two ways `flow` crosses `cut`, if it does.
fn way(cut: u32, flow: &Flow) -> Option<usize> {
    let [from, to] = [flow.from, flow.to].map(|host| cut >> host & 1);
    (from != to).then_some(from as usize)
}

fn crossing(cut: u32, flows: &[Flow]) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for flow in flows {
        way(cut, flow).into_iter().for_each(|way| sums[way] += flow.rate);
    }
    sums
}

fn capacity(cut: u32, moments: &[Vec<Flow>]) -> f64 {
    moments.iter().flat_map(|flows| crossing(cut, flows)).fold(0.0, f64::max)
}

/// The indices of those of one moment's `flows` that `cut` explains.
fn explained(cut: u32, capacity: f64, flows: &[Flow]) -> impl Iterator<Item = usize> {
    let is_full = crossing(cut, flows).map(|sum| sum >= FULL * capacity);
    flows
        .iter()
        .positions(move |flow| flow.is_slow && way(cut, flow).is_some_and(|way| is_full[way]))
}
