//! Findings of hosts whose set-up, and PEs whose recorded variables, differ from the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use super::hardware;
use super::sites::Sites;
use crate::{Evidence, Finding, FindingKind, Report, Run, group_by, text};

/// A scheduler sets these to what it has given each PE.
const ALLOTTED: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "SLURM_"];

/// By the odd host, its odd PEs and how they differ. `None` gathers those that are split with no majority.
type Odd = BTreeMap<Option<u32>, (BTreeSet<u32>, Vec<Evidence>)>;

/// An `odd-host` finding for each host that differs from most, and one that has only suspects for
/// whatever has no majority.
pub fn odd_hosts(run: &Run) -> Vec<Finding> {
    let sites = Sites::of_run(run);
    let mut odd = Odd::new();
    in_hardware(run, &sites, &mut odd);
    in_variables(run, &sites, &mut odd);
    let finding = |(host, (ranks, evidence)): (Option<u32>, (BTreeSet<u32>, Vec<Evidence>))| {
        let ranks = Vec::from_iter(ranks);
        let who = sites.name(&ranks);
        let differences = text::some_of(evidence.iter().filter_map(difference), 4);
        let text = match host {
            Some(_) => format!("{who} is set up unlike the rest: {differences}."),
            None => {
                format!("{who} are not set up alike, and no way is the usual one: {differences}.")
            }
        };
        Finding { evidence, ..sites.finding(FindingKind::OddHost, &ranks, host.is_some(), text) }
    };
    odd.into_iter().map(finding).collect()
}

/// As [`odd_hosts`], with the points that they rest on. A PE's first point stands for it.
pub fn findings(report: &Report) -> Vec<Finding> {
    let mut findings = odd_hosts(&report.run);
    if findings.is_empty() {
        return findings;
    }
    let mut first_points = HashMap::new();
    for (index, point) in report.points.iter().enumerate().rev() {
        first_points.extend([(point.key.origin, index), (point.key.target, index)]);
    }
    let by_host = ranks_by_host(&report.run);
    for finding in &mut findings {
        let hosts = finding.hosts.iter().chain(&finding.suspects);
        let whole = hosts.flat_map(|host| &by_host[host.as_str()]);
        let ranks = whole.filter(|rank| finding.pes.is_empty() || finding.pes.contains(rank));
        finding.points = ranks.filter_map(|rank| first_points.get(rank)).copied().collect();
    }
    findings
}

fn ranks_by_host(run: &Run) -> HashMap<&str, Vec<u32>> {
    let mut ranks: HashMap<&str, Vec<u32>> = HashMap::new();
    run.pes.iter().for_each(|pe| ranks.entry(&pe.host).or_default().push(pe.rank));
    ranks
}

fn in_hardware(run: &Run, sites: &Sites, odd: &mut Odd) {
    let by_host = ranks_by_host(run);
    for (fact, values) in hardware::facts(run) {
        let voters = values.iter().filter_map(|(host, value)| Some((&**by_host.get(host)?, value)));
        Vote::among(voters).record(sites, odd, |value, usual| Evidence::Setup {
            fact: fact.clone(),
            value: value.to_string(),
            usual: usual.to_string(),
        });
    }
}

fn in_variables(run: &Run, sites: &Sites, odd: &mut Odd) {
    let mut variables: BTreeSet<_> = run.pes.iter().flat_map(|pe| pe.environment.keys()).collect();
    variables.retain(|name| !ALLOTTED.iter().any(|start| name.starts_with(start)));
    // Jobs often give each local rank a device of its own, so PEs are held against their like.
    let several_hosts = sites.host_count() > 1;
    let likes = group_by(&run.pes, |pe| several_hosts.then(|| sites.local_rank(pe.rank)));
    for variable in variables {
        for (_, pes) in &likes {
            let vote = Vote::among(
                pes.iter().map(|pe| (std::slice::from_ref(&pe.rank), run.variable(pe, variable))),
            );
            let each_its_own = vote.camps.len() == pes.len() && pes.len() > 2;
            if vote.has_majority || (several_hosts && !each_its_own) {
                vote.record(sites, odd, |setting, usual| Evidence::Setting {
                    variable: variable.clone(),
                    setting: setting.cloned(),
                    usual: usual.cloned(),
                });
            }
        }
    }
}

/// A host or a PE, by its ranks, and the value that it has.
type Voter<'a, T> = (&'a [u32], T);

struct Vote<'a, T> {
    /// The largest first.
    camps: Vec<(T, Vec<Voter<'a, T>>)>,
    has_majority: bool,
}

impl<'a, T: Copy + Eq + Hash> Vote<'a, T> {
    fn among(voters: impl Iterator<Item = Voter<'a, T>>) -> Self {
        let mut camps = group_by(voters, |(_, value)| *value);
        camps.sort_by_key(|(_, members)| Reverse(members.len()));
        let all: usize = camps.iter().map(|(_, members)| members.len()).sum();
        let has_majority = camps.first().is_some_and(|(_, most)| most.len() * 2 > all);
        Self { camps, has_majority }
    }

    /// `evidence` gets an odd value and the usual one.
    fn record(&self, sites: &Sites, odd: &mut Odd, evidence: impl Fn(T, T) -> Evidence) {
        let Some(((usual, most), others)) = self.camps.split_first() else { return };
        let also_suspects = if self.has_majority { &[][..] } else { most };
        for (value, members) in others {
            let evidence = evidence(*value, *usual);
            for (ranks, _) in members.iter().chain(also_suspects) {
                let host = self.has_majority.then(|| sites.host(ranks[0]));
                let (all_ranks, all_evidence) = odd.entry(host).or_default();
                all_ranks.extend(*ranks);
                if !all_evidence.contains(&evidence) {
                    all_evidence.push(evidence.clone());
                }
            }
        }
    }
}

fn difference(evidence: &Evidence) -> Option<String> {
    let (what, [value, usual]) = match evidence {
        Evidence::Setting { variable, setting, usual } => {
            (variable, [setting, usual].map(|value| value.as_deref().unwrap_or("unset")))
        }
        Evidence::Setup { fact, value, usual } => (fact, [value, usual].map(String::as_str)),
        _ => return None,
    };
    Some(format!("{what} is {value} against {usual}"))
}
