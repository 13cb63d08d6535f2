//! Loads a rail as a whole: one half of its sound hosts sends to the other.

use std::collections::HashMap;

use bench_defs::pairs::Pair;
use itertools::Itertools;

use super::cluster::{Host, Reading};
use super::cuts::{self, Flow};
use super::ledger::{Ledger, Trial};
use super::screen::FEW_HOSTS;
use crate::group::groups;

/// With fewer hosts there are no two flows to meet.
pub const FEWEST_HOSTS: usize = 4;
/// Flows that run together vary more, so they get this multiple of the tolerance.
const TOLERANCES: f64 = 2.0;
/// A link that gets under this share of the loaded rate is slow for a reason of its own.
const EXPLAINED_SHARE: f64 = 0.5;

pub struct Load {
    /// The sound hosts, in their groups.
    pub groups: Vec<Vec<u32>>,
    /// In GB/s, of the worse direction. `None` if a flow gave no rate.
    pub bisection: Option<f64>,
    pub bottleneck: Option<Bottleneck>,
}

pub struct Bottleneck {
    /// Those that it lies between. Empty if they are not known.
    pub groups: Vec<Vec<u32>>,
    /// How many flows it slowed down at once, and the rate of the slowest.
    pub flows: usize,
    pub rate: f64,
    group_of: HashMap<u32, usize>,
}

/// One direction under load.
struct Loaded {
    slow: Vec<Pair>,
    slowest: f64,
    sum: f64,
    /// No flow failed.
    is_whole: bool,
}

impl Bottleneck {
    /// Whether it is why `trial` was slow.
    pub fn explains(&self, trial: &Trial) -> bool {
        let [one, other] = trial.ends.map(|end| self.group_of.get(&end));
        let mut rates = trial.reading.directions.iter().filter_map(|way| way.bandwidth);
        (self.groups.is_empty() || one != other)
            && rates.all(|rate| rate >= self.rate * EXPLAINED_SHARE)
    }
}

/// The first `screened` trials are those of the screen.
pub fn load(ledger: &mut Ledger, sound: &[u32], hosts: &[Host], screened: usize) -> Option<Load> {
    let best = ledger.standard.best_bandwidth.filter(|_| sound.len() >= FEWEST_HOSTS)?;
    let own_floor = best * (1.0 - TOLERANCES * ledger.standard.expected.tolerance);
    let mut groups = groups(sound.iter().copied(), |&host| &hosts[host as usize].switch);
    if groups.len() == 1 && ledger.hosts.len() <= FEW_HOSTS {
        groups = found_groups(&ledger.trials[..screened], sound, own_floor);
    }
    let users_floor = ledger.standard.expected.bandwidth.map(|bw| ledger.standard.tolerated(bw));
    let floor = users_floor.filter(|&floor| floor <= best).map_or(own_floor, |f| f.max(own_floor));

    let order = groups.concat();
    let halves = order.iter().zip(&order[order.len().div_ceil(2)..]);
    let has_failed = |flow: &Pair| {
        let mut trials = ledger.trials_of(flow.origin);
        trials.any(|trial| trial.ends.contains(&flow.target) && trial.reading.fault.is_some())
    };
    let out = halves.map(|(&origin, &target)| Pair { origin, target });
    let out = out.filter(|flow| !has_failed(flow)).collect_vec();
    let back = out.iter().map(|flow| flow.reversed()).collect_vec();
    let both = [out, back].map(|flows| better_of_two(ledger, &flows, best, floor));
    let is_whole = both.iter().all(|one| one.as_ref().is_some_and(|loaded| loaded.is_whole));
    let worse = both.into_iter().flatten().min_by(|a, b| a.sum.total_cmp(&b.sum));
    let bisection = worse.as_ref().filter(|_| is_whole).map(|loaded| loaded.sum);
    let shared = worse.filter(|loaded| loaded.slow.len() >= 2);
    let bottleneck = shared.map(|loaded| locate(&loaded, &groups));
    Some(Load { groups, bisection, bottleneck })
}

fn found_groups(trials: &[Trial], sound: &[u32], floor: f64) -> Vec<Vec<u32>> {
    let flow = |(trial, end): (&Trial, usize)| {
        let place = |host| sound.iter().position(|&other| other == host);
        let rate = trial.reading.directions[end].bandwidth?;
        Some(Flow {
            from: place(trial.ends[end])?,
            to: place(trial.ends[1 - end])?,
            moment: 2 * trial.round + end as u32,
            rate,
            is_slow: rate < floor,
        })
    };
    let flows = trials.iter().cartesian_product(0..2).filter_map(flow).collect_vec();
    let places = cuts::find_groups(sound.len(), &flows);
    places.iter().map(|group| group.iter().map(|&place| sound[place]).collect()).collect()
}

/// A load under which flows are slow, or fail, is tried once more.
fn better_of_two(ledger: &mut Ledger, flows: &[Pair], best: f64, floor: f64) -> Option<Loaded> {
    match once(ledger, flows, best, floor) {
        Some(loaded) if loaded.is_whole && loaded.slow.is_empty() => Some(loaded),
        first => {
            let both = first.into_iter().chain(once(ledger, flows, best, floor));
            both.max_by(|a, b| a.is_whole.cmp(&b.is_whole).then(a.sum.total_cmp(&b.sum)))
        }
    }
}

fn once(ledger: &mut Ledger, flows: &[Pair], best: f64, floor: f64) -> Option<Loaded> {
    let is_there = |flow: &&Pair| ledger.is_present(flow.origin) && ledger.is_present(flow.target);
    let flows = flows.iter().filter(is_there).copied().collect_vec();
    if flows.is_empty() || ledger.cluster.is_stopped() {
        return None;
    }
    ledger.rounds += 1;
    let mut rated = Vec::new();
    let mut is_whole = true;
    for (&flow, outcome) in flows.iter().zip(ledger.cluster.load(ledger.rail, &flows, best)) {
        match outcome {
            Ok(rate) => rated.push((flow, rate)),
            Err(None) => {}
            Err(fault) => {
                is_whole = false;
                ledger.record([flow.origin, flow.target], Reading { fault, ..Reading::default() });
            }
        }
    }
    let slowest = rated.iter().map(|&(_, rate)| rate).reduce(f64::min)?;
    // Of the flows that share a link, the last to end has seen all their bytes go through it. The
    // others' own rates would add up to more than it carries.
    let sum = rated.iter().map(|&(_, rate)| if rate < floor { slowest } else { rate }).sum();
    let slow = rated.iter().filter(|&&(_, rate)| rate < floor).map(|&(flow, _)| flow).collect();
    Some(Loaded { slow, slowest, sum, is_whole })
}

fn locate(loaded: &Loaded, all: &[Vec<u32>]) -> Bottleneck {
    let members = all.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |&h| (h, at)));
    let group_of: HashMap<u32, usize> = members.collect();
    let ends = loaded.slow.iter().map(|flow| [group_of[&flow.origin], group_of[&flow.target]]);
    let crossing = ends.filter(|[from, to]| from != to).collect_vec();
    let touched = crossing.iter().flatten().unique().sorted().filter(|_| crossing.len() >= 2);
    let groups = touched.map(|&at| all[at].clone()).collect();
    Bottleneck { groups, flows: loaded.slow.len(), rate: loaded.slowest, group_of }
}
