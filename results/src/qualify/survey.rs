//! One rail from start to end: screen, confirm hosts, load, confirm links, and say what came of it.

use std::collections::HashSet;

use itertools::Itertools;

use super::bottleneck::{self, FEWEST_HOSTS, Load};
use super::cluster::{FaultKind, Host};
use super::confirm::{self, Culprit};
use super::judged::Judged;
use super::ledger::{Ledger, Trial};
use super::links::{self, BadLink, Links};
use super::standard::Symptom;
use super::words::{NAMED, Words};
use super::{screen, summary};
use crate::qualification::Verdict;
use crate::text;

pub fn survey(mut ledger: Ledger, hosts: &[Host], seed: u64, judged: &mut Judged) {
    screen::screen(&mut ledger, seed);
    let screened = ledger.trials.len();
    let best = screen::find_best(&mut ledger);
    let common = ledger.common_symptoms();
    let culprits = confirm::confirm(&mut ledger, &common);
    let sound = ledger.hosts.iter().copied().filter(|&host| ledger.is_sound(host, &common));
    let sound = sound.collect_vec();
    let load = bottleneck::load(&mut ledger, &sound, hosts, screened);
    let links = confirm_links(&mut ledger, &common, &culprits, load.as_ref());

    let of_hosts = culprits.iter().map(|culprit| culprit.symptoms[0]);
    let mut symptoms = of_hosts.chain(links.confirmed.iter().map(|link| link.symptom));
    let is_steady = !symptoms.any(Symptom::is_of_speed) || screen::holds_still(&mut ledger, &best);

    let words = Words { hosts, rail: ledger.rail, standard: ledger.standard };
    let mut conclusions = Conclusions { ledger: &ledger, words, is_steady, judged };
    conclusions.of_all(&common);
    culprits.iter().for_each(|culprit| conclusions.of_culprit(culprit));
    let mut settled = HashSet::from_iter(culprits.iter().map(|culprit| culprit.host));
    settled.extend(links.confirmed.iter().flat_map(|link| link.ends));
    let doubted = links.confirmed.iter().chain(&links.unconfirmed).map(|link| link.ends);
    let doubted = HashSet::from_iter(doubted.flat_map(|[a, b]| [[a, b], [b, a]]));
    conclusions.of_links(links, &common);
    conclusions.of_lapses(&doubted, &common);
    conclusions.of_load(load.as_ref(), sound.len());
    settled.extend(ledger.hosts.iter().filter(|&&host| ledger.is_sound(host, &common)));
    if !common.contains(&Symptom::Fault) {
        conclusions.of_the_rest(&settled);
    }
    summary::add(&ledger, &conclusions.words, load.as_ref(), conclusions.judged);
}

fn confirm_links(
    ledger: &mut Ledger,
    common: &[Symptom],
    culprits: &[Culprit],
    load: Option<&Load>,
) -> Links {
    let lost = ledger.hosts.iter().copied().filter(|&host| !ledger.is_present(host));
    let bad: HashSet<u32> = culprits.iter().map(|culprit| culprit.host).chain(lost).collect();
    let corrupts = |culprit: &&Culprit| {
        let mut faults = culprit.trials.iter().map(|&at| ledger.trials[at].reading.fault_kind());
        faults.contains(&Some(FaultKind::WrongData))
    };
    let corrupt: HashSet<u32> = culprits.iter().filter(corrupts).map(|one| one.host).collect();
    let bottleneck = load.and_then(|load| load.bottleneck.as_ref());
    links::confirm(ledger, |trial, symptom| {
        let has_one_of = |hosts: &HashSet<u32>| trial.ends.iter().any(|end| hosts.contains(end));
        let is_wrong = trial.reading.fault_kind() == Some(FaultKind::WrongData);
        match symptom {
            _ if common.contains(&symptom) => true,
            Symptom::Fault if is_wrong => has_one_of(&corrupt),
            Symptom::Slow(_) if bottleneck.is_some_and(|known| known.explains(trial)) => true,
            _ => has_one_of(&bad),
        }
    })
}

struct Conclusions<'a, 'b> {
    ledger: &'a Ledger<'b>,
    words: Words<'a>,
    /// The best pairs had the same rate at the end, so a slow figure is the measured hosts' own.
    is_steady: bool,
    judged: &'a mut Judged,
}

impl Conclusions<'_, '_> {
    fn gap(&mut self, hosts: impl IntoIterator<Item = u32>, why: &str) {
        let names = self.words.names(hosts.into_iter().unique());
        let text = format!("{} on {}: {why}", text::some_of(&names, NAMED), self.ledger.rail.name);
        self.judged.gap(text, names);
    }

    /// Whether `trials` that show `symptom` prove anything against `hosts`. If not, says why.
    fn prove(&mut self, symptom: Symptom, trials: &[&Trial], hosts: &[u32]) -> bool {
        let faults = trials.iter().filter_map(|trial| trial.reading.fault.as_ref());
        let gravest = faults.min_by_key(|fault| fault.kind).filter(|_| symptom == Symptom::Fault);
        let why = match gravest {
            Some(fault) if fault.kind == FaultKind::Unavailable => format!("{}.", fault.reason),
            _ if symptom.is_of_speed() && !self.is_steady => {
                "it was slow, but so were the best pairs when they were measured again.".into()
            }
            _ => return true,
        };
        self.gap(hosts.iter().copied(), &why);
        false
    }

    fn of_all(&mut self, common: &[Symptom]) {
        let Some(&symptom) = common.first() else { return };
        let ledger = self.ledger;
        let has_it = |&host: &u32| ledger.always_has(symptom, host).is_some();
        let hosts = ledger.hosts.iter().copied().filter(has_it).collect_vec();
        let trials = ledger.trials.iter().collect_vec();
        // No best pair is the yardstick of a symptom that all have.
        if symptom.is_of_speed() || self.prove(symptom, &trials, &hosts) {
            let views = trials.iter().flat_map(|&trial| trial.ends.map(|end| (trial, end)));
            self.judged.fail(self.words.all(hosts, common, &views.collect_vec()));
        }
    }

    fn of_culprit(&mut self, Culprit { host, symptoms, trials }: &Culprit) {
        let trials = trials.iter().map(|&at| &self.ledger.trials[at]);
        let shows_it = |trial: &&Trial| self.ledger.shows(symptoms[0], trial, *host) == Some(true);
        let trials = trials.filter(shows_it).collect_vec();
        if self.prove(symptoms[0], &trials, &[*host]) {
            self.judged.fail(self.words.culprit(*host, symptoms, &trials));
        }
    }

    fn of_links(&mut self, links: Links, common: &[Symptom]) {
        let Links { mut confirmed, mut unconfirmed } = links;
        let ledger = self.ledger;
        let is_there = |link: &BadLink| link.ends.iter().all(|&end| ledger.is_present(end));
        confirmed.retain(|link| is_there(link) || link.has_wrong_data(ledger));
        unconfirmed.retain(is_there);
        let is_congestion = confirmed.is_empty() && !ledger.cluster.is_stopped();

        for (host, own) in links::take_hubs(ledger, &mut confirmed) {
            let trials = own.iter().map(|link| link.trial).collect_vec();
            let is_shown = |&symptom: &Symptom| {
                let mut all = trials.iter().map(|&at| &ledger.trials[at]);
                all.any(|trial| ledger.shows(symptom, trial, host) == Some(true))
            };
            let symptoms = Symptom::ALL.into_iter().filter(|symptom| !common.contains(symptom));
            let symptoms = symptoms.filter(is_shown).collect();
            self.of_culprit(&Culprit { host, symptoms, trials });
        }
        for BadLink { ends, symptom, trial } in confirmed {
            let trial = &ledger.trials[trial];
            let are_sound = ends.iter().all(|&end| ledger.is_sound(end, common));
            if self.prove(symptom, &[trial], &ends) {
                self.judged.fail(self.words.link((trial, ends[0]), symptom, are_sound));
            }
        }
        let rail = &ledger.rail.name;
        let pairs = |links: &[BadLink]| {
            let pairs = links.iter().map(|link| self.words.names(link.ends).join(" with "));
            format!("{} on {rail} ({})", text::count(links.len(), "pair"), text::some_of(pairs, 3))
        };
        if !unconfirmed.is_empty() {
            let text = format!("{} did badly, and were not measured alone.", pairs(&unconfirmed));
            match is_congestion && unconfirmed.iter().all(|link| link.symptom.is_of_speed()) {
                true => self.judged.limits.push(text + " The slowest such pairs did well alone."),
                false => self.judged.gap(text, []),
            }
        }
    }

    /// The trials that failed between sound hosts, on links other than the `doubted` ones.
    fn of_lapses(&mut self, doubted: &HashSet<[u32; 2]>, common: &[Symptom]) {
        let ledger = self.ledger;
        let is_lapse = |trial: &&Trial| {
            trial.reading.fault.is_some()
                && !doubted.contains(&trial.ends)
                && trial.ends.iter().all(|&end| ledger.is_sound(end, common))
        };
        for trial in ledger.trials.iter().filter(is_lapse) {
            if trial.reading.fault_kind() == Some(FaultKind::WrongData) {
                self.judged.fail(self.words.link((trial, trial.ends[0]), Symptom::Fault, true));
            } else if self.prove(Symptom::Fault, &[trial], &trial.ends) {
                self.judged.add(self.words.lapse(trial), Verdict::Unknown);
                let ends = trial.ends.map(|end| self.words.hosts[end as usize].name.clone());
                self.judged.lapses.push(ends);
            }
        }
    }

    fn of_load(&mut self, load: Option<&Load>, sound: usize) {
        let rail = &self.ledger.rail.name;
        if sound < FEWEST_HOSTS {
            let text = format!("{rail} under load, which takes {FEWEST_HOSTS} sound hosts.");
            self.judged.limits.push(text);
        } else if load.is_none_or(|load| load.bisection.is_none()) {
            self.judged
                .gap(format!("{rail} under load, since some flows did not get through."), []);
        }
        let Some(bottleneck) = load.and_then(|load| load.bottleneck.as_ref()) else { return };
        let standard = self.ledger.standard;
        let floor = standard.expected.bandwidth.map(|expected| standard.tolerated(expected));
        let fails = floor.is_some_and(|floor| bottleneck.rate < floor);
        let verdict = if fails { Verdict::Fail } else { Verdict::Pass };
        self.judged.add(self.words.bottleneck(bottleneck, fails), verdict);
    }

    /// The hosts that are neither sound nor in a finding.
    fn of_the_rest(&mut self, settled: &HashSet<u32>) {
        let is_open = |host: &u32| !settled.contains(host) && self.ledger.is_present(*host);
        let open = self.ledger.hosts.iter().copied().filter(is_open).collect_vec();
        if !open.is_empty() {
            self.gap(open, "there were too few trials with a sound host to tell.");
        }
    }
}
