//! Pairs that did badly although no culprit explains it, and which of them do so again.

use std::collections::{HashMap, HashSet};

use bench_defs::pairs::Pair;
use itertools::Itertools;

use super::cluster::FaultKind;
use super::confirm::TURNS;
use super::ledger::{Ledger, Trial};
use super::standard::Symptom;
use crate::group::groups;

/// The most links that get a round each.
const MOST_ALONE: usize = 8;

pub struct BadLink {
    /// The host that `symptom` is seen from, and the other.
    pub ends: [u32; 2],
    pub symptom: Symptom,
    /// The index of the last trial that showed it.
    pub trial: usize,
}

#[derive(Default)]
pub struct Links {
    pub confirmed: Vec<BadLink>,
    /// Those that did badly twice, but not alone.
    pub unconfirmed: Vec<BadLink>,
}

impl BadLink {
    pub fn has_wrong_data(&self, ledger: &Ledger) -> bool {
        ledger.trials[self.trial].reading.fault_kind() == Some(FaultKind::WrongData)
    }
}

/// `is_explained` says whether something that is known accounts for a symptom of a trial.
pub fn confirm(ledger: &mut Ledger, is_explained: impl Fn(&Trial, Symptom) -> bool) -> Links {
    let by_pair = groups(0..ledger.trials.len(), |&at| {
        let [a, b] = ledger.trials[at].ends;
        (a.min(b), a.max(b))
    });
    let doubtful = by_pair.iter().filter_map(|trials| doubt(ledger, trials, &is_explained));
    let (confirmed, doubtful): (Vec<_>, Vec<_>) =
        doubtful.partition(|link| link.has_wrong_data(ledger));
    let mut links = Links { confirmed, ..Links::default() };

    let at_once = doubtful.len().div_ceil(TURNS);
    let mut doubtful = measure_again(ledger, doubtful, at_once, &mut links);
    let rate = |link: &BadLink| {
        let directions = ledger.trials[link.trial].reading.directions;
        directions.iter().map(|way| way.bandwidth.unwrap_or(0.0)).sum::<f64>()
    };
    doubtful.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
    let rest = doubtful.split_off(doubtful.len().min(MOST_ALONE));
    links.unconfirmed.extend(rest);
    let confirmed = measure_again(ledger, doubtful, 1, &mut links);
    links.confirmed.extend(confirmed);
    links
}

/// What is wrong with the pair of `trials`, if none of them is free of it. Wrong data always counts.
fn doubt(
    ledger: &Ledger,
    trials: &[usize],
    is_explained: &impl Fn(&Trial, Symptom) -> bool,
) -> Option<BadLink> {
    let ends = ledger.trials[trials[0]].ends;
    let is_wrong = |&&at: &&usize| {
        let trial = &ledger.trials[at];
        trial.reading.fault_kind() == Some(FaultKind::WrongData)
            && !is_explained(trial, Symptom::Fault)
    };
    let wrong = trials.iter().find(is_wrong).map(|&trial| (Symptom::Fault, trial));
    let lasting = |symptom| {
        let shown = |&at: &usize| Some((at, ledger.shows(symptom, &ledger.trials[at], ends[0])?));
        let shown = trials.iter().filter_map(shown).collect_vec();
        let &(last, _) = shown.last().filter(|_| shown.iter().all(|&(_, is_bad)| is_bad))?;
        (!is_explained(&ledger.trials[last], symptom)).then_some((symptom, last))
    };
    let (symptom, trial) = wrong.or_else(|| Symptom::ALL.into_iter().find_map(lasting))?;
    Some(BadLink { ends, symptom, trial })
}

/// Gives those that did badly again, and adds to `links` those that are settled otherwise.
fn measure_again(
    ledger: &mut Ledger,
    mut due: Vec<BadLink>,
    at_once: usize,
    links: &mut Links,
) -> Vec<BadLink> {
    let mut still_bad = Vec::new();
    while !due.is_empty() {
        let mut busy = HashSet::new();
        let fits = |link: &mut BadLink| {
            let is_free = link.ends.iter().all(|end| !busy.contains(end));
            busy.extend(link.ends.into_iter().filter(|_| is_free));
            is_free
        };
        let round = due.extract_if(.., fits).take(at_once).collect_vec();
        let pair = |link: &BadLink| Pair { origin: link.ends[0], target: link.ends[1] };
        let new = ledger.measure(&round.iter().map(pair).collect_vec());
        let trials: HashMap<u32, usize> = new.map(|at| (ledger.trials[at].ends[0], at)).collect();
        for link in round {
            let Some(&trial) = trials.get(&link.ends[0]) else {
                links.unconfirmed.push(link);
                continue;
            };
            let fault = ledger.trials[trial].reading.fault_kind();
            let failed = BadLink { symptom: Symptom::Fault, trial, ends: link.ends };
            match ledger.shows(link.symptom, &ledger.trials[trial], link.ends[0]) {
                _ if fault == Some(FaultKind::WrongData) => links.confirmed.push(failed),
                Some(true) => still_bad.push(BadLink { trial, ..link }),
                Some(false) => {}
                None if fault.is_some() => still_bad.push(failed),
                None => links.unconfirmed.push(link),
            }
        }
    }
    still_bad
}

/// Takes from `links` those of each host that they have in common: one whose fault comes and goes.
pub fn take_hubs(ledger: &Ledger, links: &mut Vec<BadLink>) -> Vec<(u32, Vec<BadLink>)> {
    let counts = links.iter().flat_map(|link| link.ends).counts();
    let is_hub = |&host: &u32| {
        let own = links.iter().filter(|link| link.ends.contains(&host)).collect_vec();
        let mut others = own.iter().flat_map(|link| link.ends).filter(|&end| end != host);
        let peers = ledger.trials_of(host).map(|trial| trial.peer_of(host)).unique().count();
        let are_most = 2 * own.len() >= peers || own.iter().all(|l| l.has_wrong_data(ledger));
        own.len() >= 2 && are_most && others.all(|other| counts[&other] < own.len())
    };
    let hubs = counts.keys().copied().sorted().filter(is_hub).collect_vec();
    let take = |hub| (hub, links.extract_if(.., |link| link.ends.contains(&hub)).collect());
    hubs.into_iter().map(take).collect()
}
