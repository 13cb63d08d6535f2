//! Saying so when a result covers only some of the job's hosts.

use std::collections::BTreeSet;

use results::{Key, Report, Status, text};

/// The most hosts that the note names.
const NAMED: usize = 8;

/// `allocated` is the number of hosts that the scheduler gave.
pub fn note(report: &Report, allocated: u32) -> Option<String> {
    let hosts = report.run.hosts();
    let ranks = measured_ranks(report);
    let measured = BTreeSet::from_iter(ranks.iter().filter_map(|rank| hosts.get(rank)));
    let in_job = BTreeSet::from_iter(hosts.values()).len().max(allocated as usize);
    (1..in_job).contains(&measured.len()).then(|| {
        let names = text::some_of(&measured, NAMED);
        format!("this measured {} of the job's {in_job} hosts: {names}", measured.len())
    })
}

fn measured_ranks(report: &Report) -> BTreeSet<u32> {
    let points = report.points.iter().filter(|point| point.status != Status::Waived);
    let keys = points.map(|point| &point.key);
    let members = |key: &Key| match key.is_group() {
        true => (key.origin..=key.target).collect(),
        false => vec![key.origin, key.target],
    };
    // What a PE measures within itself says nothing of the paths to it.
    let between_pes: BTreeSet<u32> =
        keys.clone().filter(|key| key.origin != key.target).flat_map(members).collect();
    if !between_pes.is_empty() {
        return between_pes;
    }
    let cases = report.cases.iter().filter(|case| case.status != Status::Waived);
    keys.map(|key| key.origin).chain(cases.map(|case| case.rank)).collect()
}
