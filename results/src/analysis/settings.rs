//! Findings of PEs whose recorded variables differ from the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sites::Sites;
use crate::{Evidence, Finding, FindingKind, Pe, Report, group_by, text};

/// A scheduler sets these to what it has given each PE.
const ALLOTTED: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "SLURM_"];

pub fn findings(report: &Report, sites: &Sites) -> Vec<Finding> {
    let run = &report.run;
    let mut variables: BTreeSet<_> = run.pes.iter().flat_map(|pe| pe.environment.keys()).collect();
    variables.retain(|name| !ALLOTTED.iter().any(|start| name.starts_with(start)));
    // Jobs often give each local rank a device of its own, so PEs are held against their like.
    let several_hosts = sites.host_count() > 1;
    let likes = group_by(&run.pes, |pe| several_hosts.then(|| sites.local_rank(pe.rank)));

    // By the odd host. `None` gathers the PEs that are split with no majority.
    let mut odd: BTreeMap<Option<u32>, (BTreeSet<u32>, Vec<Evidence>)> = BTreeMap::new();
    for variable in variables {
        let value = |pe: &&Pe| run.variable(pe, variable).cloned();
        for (_, pes) in &likes {
            let mut camps = group_by(pes.iter().copied(), value);
            camps.sort_by_key(|(_, members)| Reverse(members.len()));
            let (usual, most) = &camps[0];
            let is_majority = most.len() * 2 > pes.len();
            let each_its_own = camps.len() == pes.len() && pes.len() > 2;
            if !is_majority && (each_its_own || !several_hosts) {
                continue;
            }
            for (setting, members) in &camps[1..] {
                let evidence = Evidence::Setting {
                    variable: variable.clone(),
                    setting: setting.clone(),
                    usual: usual.clone(),
                };
                for pe in members.iter().chain(most.iter().filter(|_| !is_majority)) {
                    let host = is_majority.then(|| sites.host(pe.rank));
                    let (ranks, all) = odd.entry(host).or_default();
                    ranks.insert(pe.rank);
                    if !all.contains(&evidence) {
                        all.push(evidence.clone());
                    }
                }
            }
        }
    }
    if odd.is_empty() {
        return Vec::new();
    }

    // A PE's first point stands for it.
    let mut first_points = BTreeMap::new();
    for (index, point) in report.points.iter().enumerate().rev() {
        first_points.extend([(point.key.origin, index), (point.key.target, index)]);
    }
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
        let points = ranks.iter().filter_map(|rank| first_points.get(rank)).copied().collect();
        let finding = sites.finding(FindingKind::OddHost, &ranks, host.is_some(), text);
        Finding { evidence, points, ..finding }
    };
    odd.into_iter().map(finding).collect()
}

fn difference(evidence: &Evidence) -> Option<String> {
    let Evidence::Setting { variable, setting, usual } = evidence else { return None };
    let [setting, usual] = [setting, usual].map(|value| value.as_deref().unwrap_or("unset"));
    Some(format!("{variable} is {setting} against {usual}"))
}
