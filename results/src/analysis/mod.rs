//! What a result of several pairs shows about its hosts, and what it could not show.
//!
//! [`links`] turns points into directed links, [`kinds`] says which are alike, [`judge`] holds each
//! against the best of its kind, and [`blame`] explains the bad ones by the fewest hosts.

mod blame;
mod coverage;
mod crowding;
mod groups;
mod hardware;
mod judge;
mod kinds;
mod links;
mod settings;
mod sites;
mod slow;
mod wrong_data;

use self::coverage::Coverage;
use self::groups::Groups;
pub use self::hardware::coverage as setups_compared;
pub use self::settings::odd_hosts;
use self::sites::Sites;
use crate::{Finding, Report};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    pub findings: Vec<Finding>,
    /// What was compared with what, in sentences. No finding says nothing beyond these.
    pub compared: Vec<String>,
    /// What could not be compared, in sentences.
    pub not_compared: Vec<String>,
}

/// Empty for a result that has one PE, one group, or one direction of one pair within a host. A result of
/// `qualify` has brought its own.
pub fn analyse(report: &Report) -> Analysis {
    if let Some(stored) = &report.qualification {
        return Analysis {
            findings: stored.findings.clone(),
            compared: stored.compared.clone(),
            not_compared: stored.not_compared.clone(),
        };
    }
    let setups_compared = setups_compared(&report.run);
    let sites = Sites::of(report);
    let groups = Groups::of(report, &sites);
    if !links::are_several(&report.points) && groups.points.is_empty() {
        let Some(sentence) = setups_compared else { return Analysis::default() };
        return Analysis {
            findings: settings::findings(report),
            compared: vec![sentence],
            not_compared: vec!["Speeds, since there is nothing to hold them against.".into()],
        };
    }
    let mut coverage = Coverage::default();
    let mut slow = Vec::new();
    let points = links::candidates(&report.points).chain(groups.points.iter().copied());
    for mut series in links::series(points, &sites) {
        let standards = judge::judge(&mut series, &sites);
        coverage.add(&series, &standards);
        let explanations = match series.first.key.is_group() {
            true => groups.explain(&series.links),
            false => blame::explain(&series.links, &sites),
        };
        slow.extend(explanations.into_iter().map(|found| slow::finding(found, &sites)));
    }
    let mut findings = wrong_data::findings(&report.points, &groups, &sites);
    findings.extend(slow::merged(slow));
    findings.extend(settings::findings(report));
    findings.sort_by_key(|finding| finding.kind);
    let not_compared = coverage.gaps(report, &groups, &sites, &findings);
    let compared = coverage.sentences().into_iter().chain(setups_compared).collect();
    Analysis { findings, compared, not_compared }
}
