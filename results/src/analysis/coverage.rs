//! Says what was compared with what, and what could not be.

use std::collections::HashSet;

use bench_defs::size;
use indexmap::IndexMap;

use super::groups::Groups;
use super::judge::{Basis, Standard};
use super::kinds::Kind;
use super::links::{Series, State};
use super::sites::Sites;
use crate::{Finding, Report, Status, Unit, text};

#[derive(PartialEq, Eq, Hash)]
struct Topic {
    benchmark: String,
    unit: Unit,
    noun: &'static str,
    kind: String,
    basis: Basis,
}

#[derive(Default)]
struct Tally {
    sizes: Vec<u64>,
    standards: Vec<f64>,
    limits: Vec<f64>,
    all: usize,
    slow: usize,
    noisy: usize,
}

#[derive(Default)]
pub struct Coverage {
    tallies: IndexMap<Topic, Tally>,
    /// Some link between hosts was measured.
    between_hosts: bool,
    /// The PEs with a link to another host that was judged and is not slow.
    vouched_for: HashSet<u32>,
}

impl Coverage {
    pub fn add(&mut self, series: &Series, standards: &[Standard]) {
        let first = series.first;
        for Standard { kind, members, basis, speed, limit, .. } in standards {
            let topic = Topic {
                benchmark: first.key.benchmark.clone(),
                unit: first.unit,
                noun: match kind {
                    _ if first.key.is_group() => "group",
                    Kind::Alone { .. } => "point",
                    _ => "link",
                },
                kind: kind.to_string(),
                basis: *basis,
            };
            let links = || members.iter().map(|&at| &series.links[at]);
            let tally = self.tallies.entry(topic).or_default();
            tally.sizes.push(first.key.size_bytes);
            tally.standards.push(first.unit.speed(*speed));
            tally.limits.push(limit * 100.0);
            tally.all += members.len();
            tally.slow += links().filter(|link| link.state == State::Bad).count();
            tally.noisy += links().filter(|link| link.state == State::Noisy).count();
            let crosses = matches!(kind, Kind::BetweenHosts | Kind::NvlinkBetweenHosts);
            if crosses && !first.key.is_group() {
                self.between_hosts = true;
                let sound = links().filter(|l| matches!(l.state, State::Good | State::Middling));
                self.vouched_for.extend(sound.flat_map(|link| [link.from, link.to]));
            }
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        let sentence = |(topic, tally): (&Topic, &Tally)| {
            let basis = match topic.basis {
                Basis::Best => "the best of them",
                Basis::Median => "their median",
                Basis::Direct => "the direct links within a host",
                Basis::Nothing => return None,
            };
            Some(format!(
                "{} at {}: {} against {basis}, {} {}; {} under {}% of that speed.",
                topic.benchmark,
                text::range(tally.sizes.iter().copied(), size::format),
                topic.counted(tally.all),
                text::range(tally.standards.iter().copied(), text::number),
                topic.unit,
                tally.slow + tally.noisy,
                text::range(tally.limits.iter().copied(), |limit| format!("{limit:.0}")),
            ))
        };
        self.tallies.iter().filter_map(sentence).collect()
    }

    pub fn gaps(
        &self,
        report: &Report,
        groups: &Groups,
        sites: &Sites,
        findings: &[Finding],
    ) -> Vec<String> {
        let mut gaps = Vec::new();
        for (topic, tally) in &self.tallies {
            let benchmark = &topic.benchmark;
            if topic.basis == Basis::Nothing {
                gaps.push(format!("{benchmark}: {}, with no like.", topic.counted(tally.all)));
            }
            if tally.noisy > 0 {
                let links = topic.counted(tally.noisy);
                gaps.push(format!(
                    "{benchmark}: {links}, under the limit but too noisy to call slow."
                ));
            }
        }
        let failed = report.points.iter().filter(|point| point.status == Status::Failed).count();
        if failed > 0 {
            gaps.push(format!("{} that failed.", text::count(failed, "point")));
        }
        let of_groups = report.points.iter().filter(|point| point.key.is_group()).count();
        let left = of_groups.saturating_sub(groups.points.len());
        if left > 0 {
            gaps.push(format!("{} of groups, which are no links.", text::count(left, "point")));
        }
        if self.between_hosts {
            let vouched: HashSet<u32> = self.vouched_for.iter().map(|&pe| sites.host(pe)).collect();
            let named = findings.iter().flat_map(|f| f.hosts.iter().chain(&f.suspects));
            let named: HashSet<&str> = named.map(String::as_str).collect();
            let unseen = (0..sites.host_count()).filter(|host| !vouched.contains(host));
            let unseen = unseen.map(|host| sites.host_name(host)).filter(|h| !named.contains(h));
            let unseen = text::some_of(unseen, 8);
            if !unseen.is_empty() {
                gaps.push(format!("{unseen}: no link to a host that is not slow could be judged."));
            }
        }
        gaps.push(match sites.host_count() {
            2 if self.between_hosts => {
                "With two hosts, one that is slow in both directions does not show.".into()
            }
            _ => {
                "A fault that slows all of a kind alike, or only other sizes, does not show.".into()
            }
        });
        gaps
    }
}

impl Topic {
    fn counted(&self, number: usize) -> String {
        format!("{} {}", text::count(number, self.noun), self.kind)
    }
}
