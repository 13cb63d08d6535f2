//! How often the planner is right about simulated clusters, each with its own seed.

use linkgauge_results::qualification::Verdict;

use crate::simulated::Simulated;

/// Over clusters in which one host in 50 is a fifth slow.
#[derive(Debug, Default)]
pub struct Detection {
    pub planted: usize,
    pub named: usize,
    /// Sound hosts that were named too.
    pub wronged: usize,
    pub most_rounds: u32,
}

pub fn detection(hosts: usize, clusters: u64) -> Detection {
    let mut sum = Detection::default();
    for seed in 0..clusters {
        let mut cluster = Simulated::new(hosts, seed);
        let slow = cluster.plant();
        let bad_hosts = cluster.qualify().bad_hosts;
        let named = bad_hosts.iter().filter(|host| slow.contains(host)).count();
        sum.planted += slow.len();
        sum.named += named;
        sum.wronged += bad_hosts.len() - named;
        sum.most_rounds = sum.most_rounds.max(cluster.rounds);
    }
    sum
}

/// How many of so many healthy `clusters` had a finding of any kind, or no pass.
pub fn false_alarms(hosts: usize, clusters: u64) -> u64 {
    let judged = (0..clusters).map(|seed| Simulated::new(hosts, seed).qualify());
    judged.filter(|one| one.verdict != Verdict::Pass || !one.findings.is_empty()).count() as u64
}
