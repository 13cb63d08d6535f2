//! Measures each suspect again, against hosts that passed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use bench_defs::pairs::Pair;
use itertools::Itertools;

use super::ledger::{Ledger, Trial};
use super::standard::Symptom;

/// The trials that a suspect must fail. A fault is plainer than a figure, and takes a deadline to show.
const ATTEMPTS: usize = 3;
const ATTEMPTS_AT_A_FAULT: usize = 2;
/// Up to this many suspects are measured one at a time. More share as many rounds.
pub const TURNS: usize = 3;

pub struct Culprit {
    pub host: u32,
    /// The gravest first.
    pub symptoms: Vec<Symptom>,
    /// The indices of its trials against sound hosts.
    pub trials: Vec<usize>,
}

/// The suspects that had a symptom in all their attempts.
pub fn confirm(ledger: &mut Ledger, common: &[Symptom]) -> Vec<Culprit> {
    let mut attempts: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    let needed = |symptoms: &[Symptom]| match symptoms {
        [] => 0,
        [Symptom::Fault, ..] => ATTEMPTS_AT_A_FAULT,
        _ => ATTEMPTS,
    };
    for attempt in 0..ATTEMPTS {
        let is_due = |&host: &u32| {
            ledger.is_present(host) && attempt < needed(&ledger.own_symptoms(host, common))
        };
        let suspects = ledger.hosts.iter().copied().filter(is_due).collect();
        one_attempt(ledger, suspects, common, &mut attempts);
    }
    let culprit = |(host, trials): (u32, Vec<usize>)| {
        let mut symptoms = ledger.own_symptoms(host, common);
        symptoms.retain(|&symptom| {
            let shown = trials.iter().map(|&at| ledger.shows(symptom, &ledger.trials[at], host));
            shown.flatten().count() >= needed(&[symptom])
        });
        let is_confirmed = !symptoms.is_empty() && ledger.is_present(host);
        is_confirmed.then_some(Culprit { host, symptoms, trials })
    };
    attempts.into_iter().filter_map(culprit).collect()
}

fn one_attempt(
    ledger: &mut Ledger,
    mut suspects: VecDeque<u32>,
    common: &[Symptom],
    attempts: &mut BTreeMap<u32, Vec<usize>>,
) {
    let at_once = suspects.len().div_ceil(TURNS);
    let places: HashMap<u32, usize> = ledger.hosts.iter().copied().zip(0..).collect();
    let is_sound = |&place: &usize| ledger.is_sound(ledger.hosts[place], common);
    let mut sound = BTreeSet::from_iter((0..ledger.hosts.len()).filter(is_sound));
    while !suspects.is_empty() && !sound.is_empty() {
        let mut pairs = Vec::new();
        for origin in suspects.drain(..at_once.min(sound.len()).min(suspects.len())) {
            let earlier = attempts.get(&origin).into_iter().flatten();
            let met = earlier.map(|&at| places[&ledger.trials[at].peer_of(origin)]).collect();
            let place = partner(ledger, origin, &places, &sound, &met);
            sound.remove(&place);
            pairs.push(Pair { origin, target: ledger.hosts[place] });
        }
        for index in ledger.measure(&pairs) {
            attempts.entry(ledger.trials[index].ends[0]).or_default().push(index);
        }
        let ends = pairs.iter().flat_map(|pair| [pair.origin, pair.target]);
        sound.extend(ends.filter(|&host| ledger.is_sound(host, common)).map(|host| places[&host]));
    }
}

/// The place of a `sound` host that is likely to share a switch with `suspect`: the one that it did
/// best with, or else the nearest. One that it has not `met` in an attempt goes before those.
fn partner(
    ledger: &Ledger,
    suspect: u32,
    places: &HashMap<u32, usize>,
    sound: &BTreeSet<usize>,
    met: &HashSet<usize>,
) -> usize {
    let place_of = |trial: &Trial| places[&trial.peer_of(suspect)];
    let with_sound = ledger.trials_of(suspect).filter(|trial| sound.contains(&place_of(trial)));
    let rated = with_sound.filter_map(|trial| Some((trial.reading.bandwidth()?, place_of(trial))));
    let best = rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place);
    let own = places[&suspect];
    let nearest = sound.range(own..).interleave(sound.range(..own).rev()).copied();
    let candidates = best.into_iter().chain(nearest);
    candidates.find_or_first(|place| !met.contains(place)).expect("some host is sound")
}
