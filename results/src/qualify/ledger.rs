//! Every pair that has been measured on one rail, and what that says of each host.

use bench_defs::pairs::Pair;

use super::cluster::{Cluster, Rail, Reading};
use super::standard::{Expectations, Standard, Symptom};

/// One measurement of one pair.
pub struct Trial {
    pub ends: [u32; 2],
    pub reading: Reading,
    pub round: u32,
}

impl Trial {
    /// The index of `host` among the ends.
    pub fn end_of(&self, host: u32) -> usize {
        usize::from(self.ends[1] == host)
    }

    pub fn peer_of(&self, host: u32) -> u32 {
        self.ends[1 - self.end_of(host)]
    }

    pub fn pair(&self) -> Pair {
        Pair { origin: self.ends[0], target: self.ends[1] }
    }
}

pub struct Ledger<'a> {
    pub cluster: &'a mut dyn Cluster,
    pub rail: &'a Rail,
    /// Those of the rail, with the ones that are likely to share a switch next to each other.
    pub hosts: Vec<u32>,
    pub standard: Standard,
    pub trials: Vec<Trial>,
    pub rounds: u32,
    /// By host, the indices of its trials.
    by_host: Vec<Vec<usize>>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        cluster: &'a mut dyn Cluster,
        rail: &'a Rail,
        hosts: Vec<u32>,
        expectations: Expectations,
    ) -> Self {
        let by_host = vec![Vec::new(); hosts.iter().max().map_or(0, |&last| last as usize + 1)];
        let standard = Standard::new(rail, expectations);
        Self { cluster, rail, hosts, standard, trials: Vec::new(), rounds: 0, by_host }
    }

    /// One round, of those `pairs` whose hosts still answer. Gives the indices of the new trials.
    pub fn measure(&mut self, pairs: &[Pair]) -> std::ops::Range<usize> {
        let is_there = |pair: &&Pair| self.is_present(pair.origin) && self.is_present(pair.target);
        let pairs = Vec::from_iter(pairs.iter().filter(is_there).copied());
        let first = self.trials.len();
        if pairs.is_empty() || self.cluster.is_stopped() {
            return first..first;
        }
        self.rounds += 1;
        for (pair, reading) in pairs.iter().zip(self.cluster.measure(self.rail, &pairs)) {
            let ends = [pair.origin, pair.target];
            reading.into_iter().for_each(|reading| self.record(ends, reading));
        }
        first..self.trials.len()
    }

    pub fn record(&mut self, ends: [u32; 2], reading: Reading) {
        ends.iter().for_each(|&host| self.by_host[host as usize].push(self.trials.len()));
        self.trials.push(Trial { ends, reading, round: self.rounds });
    }

    pub fn is_present(&self, host: u32) -> bool {
        self.cluster.loss_of(host).is_none()
    }

    pub fn trials_of(&self, host: u32) -> impl Iterator<Item = &Trial> {
        self.by_host[host as usize].iter().map(|&index| &self.trials[index])
    }

    pub fn shows(&self, symptom: Symptom, trial: &Trial, host: u32) -> Option<bool> {
        self.standard.shows(symptom, &trial.reading, trial.end_of(host))
    }

    /// Whether `host` has had `symptom` with every peer. One trial without it clears the host, since
    /// a fault of its own would show in all. `None` if none tells.
    pub fn always_has(&self, symptom: Symptom, host: u32) -> Option<bool> {
        let shown = self.trials_of(host).filter_map(|trial| self.shows(symptom, trial, host));
        shown.reduce(|a, b| a && b)
    }

    /// The symptoms that no host is free of.
    pub fn common_symptoms(&self) -> Vec<Symptom> {
        let is_common = |&symptom: &Symptom| {
            let states = self.hosts.iter().filter_map(|&host| self.always_has(symptom, host));
            let states = Vec::from_iter(states);
            // Two hosts are one link, which says nothing of what hosts have in common.
            states.len() > 2 && !states.contains(&false)
        };
        Symptom::ALL.into_iter().filter(is_common).collect()
    }

    /// What `host` has had with every peer, apart from the `common` symptoms.
    pub fn own_symptoms(&self, host: u32, common: &[Symptom]) -> Vec<Symptom> {
        let own = Symptom::ALL.into_iter().filter(|symptom| !common.contains(symptom));
        own.filter(|&symptom| self.always_has(symptom, host) == Some(true)).collect()
    }

    /// It has been measured, still answers, and has no symptom of its own.
    pub fn is_sound(&self, host: u32, common: &[Symptom]) -> bool {
        self.always_has(Symptom::Fault, host) == Some(false)
            && self.is_present(host)
            && self.own_symptoms(host, common).is_empty()
    }
}
