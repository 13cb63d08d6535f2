//! The first rounds, in which every host meets a few others, and the best figures that they give.

use std::collections::HashSet;

use bench_defs::pairs::{self, Pair};
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::cluster::Direction;
use super::ledger::{Ledger, Trial};
use super::standard::Symptom;
use crate::group::groups;
use crate::stats;

/// Up to this many hosts, every two of them meet.
pub const FEW_HOSTS: usize = 16;
/// In a larger cluster each meets its two neighbours, and so many hosts by chance.
const CHANCE_ROUNDS: usize = 2;
/// One of the best pairs for so many hosts is measured again, up to the most.
const HOSTS_FOR_A_BEST_PAIR: usize = 64;
const MOST_BEST_PAIRS: usize = 8;

pub fn screen(ledger: &mut Ledger, seed: u64) {
    for mut round in rounds(&ledger.hosts, seed) {
        let has_worked = |host| ledger.always_has(Symptom::Fault, host) == Some(false);
        // A sound host that has met only dead ones has failed every trial too.
        let is_dead = |host| {
            let peers = ledger.trials_of(host).map(|trial| trial.peer_of(host)).collect_vec();
            !has_worked(host) && peers.len() >= 2 && peers.into_iter().any(has_worked)
        };
        // Every round with a dead host lasts until its deadline.
        let is_wasted = |a, b| is_dead(a) && has_worked(b);
        round.retain(|&Pair { origin, target }| {
            !is_wasted(origin, target) && !is_wasted(target, origin)
        });
        ledger.measure(&round);
    }
}

fn rounds(hosts: &[u32], seed: u64) -> Vec<Vec<Pair>> {
    if hosts.len() <= FEW_HOSTS {
        let of_hosts = |pair: Pair| Pair {
            origin: hosts[pair.origin as usize],
            target: hosts[pair.target as usize],
        };
        let rounds = pairs::tournament(hosts.len() as u32);
        return rounds.map(|round| round.into_iter().map(of_hosts).collect()).collect();
    }
    let in_twos = |order: &[u32]| {
        Vec::from_iter(order.iter().tuples().map(|(&origin, &target)| Pair { origin, target }))
    };
    let mut order = hosts.to_vec();
    let mut rounds = vec![in_twos(&order)];
    order.rotate_left(1);
    rounds.push(in_twos(&order));
    let mut random = StdRng::seed_from_u64(seed);
    for _ in 0..CHANCE_ROUNDS {
        order.shuffle(&mut random);
        rounds.push(in_twos(&order));
    }
    rounds
}

/// Sets the best figures, and gives the pairs that had the best rate. The highest of many rates is
/// partly luck, so what counts is what those pairs reach again.
pub fn find_best(ledger: &mut Ledger) -> Vec<Pair> {
    let (pairs, screened) = best_pairs(ledger);
    let first_new = ledger.trials.len();
    let highest = measure_rates(ledger, &pairs).last().copied();
    let undisturbed = screened.map(|rate| rate * (1.0 - ledger.standard.expected.tolerance / 2.0));
    if highest < undisturbed {
        ledger.measure(&pairs);
    }
    // Half of a pair's rates may be low: those of one direction, or of one round.
    let upper_middle = |trials: Vec<&Trial>| {
        let directions = trials.iter().flat_map(|trial| trial.reading.directions);
        let rates = stats::sorted(&directions.filter_map(|way| way.bandwidth).collect_vec());
        rates.get(rates.len() / 2).copied()
    };
    let by_pair = groups(&ledger.trials[first_new..], |trial| trial.ends);
    let again = stats::sorted(&by_pair.into_iter().filter_map(upper_middle).collect_vec());
    // Among many slow hosts, even the best pairs may hold only one of sound hosts.
    let stands_out =
        |highest: &&f64| stats::median(&again) < Some(ledger.standard.tolerated(**highest));
    let best = again.last().filter(stands_out).copied().or(stats::median(&again));
    let usual = stats::median(&figures(ledger, |way| way.bandwidth));
    ledger.standard.best_bandwidth = best.into_iter().chain(usual).reduce(f64::max);
    ledger.standard.best_latency = stats::percentile(&figures(ledger, |way| way.quickest), 1.0);
    ledger.standard.best_atomic = stats::percentile(&figures(ledger, |way| way.atomic), 1.0);
    pairs
}

/// They share no host. With the highest rate.
fn best_pairs(ledger: &Ledger) -> (Vec<Pair>, Option<f64>) {
    let wanted = (ledger.hosts.len() / HOSTS_FOR_A_BEST_PAIR).clamp(1, MOST_BEST_PAIRS);
    let rated = ledger.trials.iter().filter_map(|trial| Some((trial.reading.bandwidth()?, trial)));
    let present = rated.filter(|(_, trial)| trial.ends.iter().all(|&end| ledger.is_present(end)));
    let ranked = present.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect_vec();
    let mut taken = HashSet::new();
    let free = ranked.iter().filter(|(_, trial)| trial.ends.iter().all(|&end| taken.insert(end)));
    let pairs = free.take(wanted).map(|(_, trial)| trial.pair()).collect();
    (pairs, ranked.first().map(|&(rate, _)| rate))
}

/// Sorted.
fn measure_rates(ledger: &mut Ledger, pairs: &[Pair]) -> Vec<f64> {
    let new = ledger.measure(pairs);
    let rates = ledger.trials[new].iter().filter_map(|trial| trial.reading.bandwidth());
    stats::sorted(&rates.collect_vec())
}

/// Of every direction of every trial, sorted.
pub fn figures(ledger: &Ledger, of: impl Fn(&Direction) -> Option<f64>) -> Vec<f64> {
    let directions = ledger.trials.iter().flat_map(|trial| &trial.reading.directions);
    stats::sorted(&directions.filter_map(of).collect_vec())
}

/// Whether the `best` pairs still have their rate. If not, all rates have changed since the screen.
pub fn holds_still(ledger: &mut Ledger, best: &[Pair]) -> bool {
    let Some(floor) = ledger.standard.best_bandwidth.map(|rate| ledger.standard.tolerated(rate))
    else {
        return true;
    };
    (0..2).any(|_| measure_rates(ledger, best).last().is_none_or(|&rate| rate >= floor))
}
