//! The verdict of one pass or of many, in memory that does not grow with their number.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::judged::Judged;
use super::lapses::Lapses;
use crate::group::groups;
use crate::qualification::{Episode, Qualification, Verdict};
use crate::{Finding, FindingKind, Point, text};

const MOST_EPISODES: usize = 1000;
const MOST_GAPS: usize = 100;
/// Findings without a culprit can be as many as there are pairs.
const MOST_OTHER_FINDINGS: usize = 1000;
const MOST_EVIDENCE: usize = 8;

#[derive(Default)]
pub struct Tally {
    verdict: Verdict,
    passes: u64,
    /// By title, as the last pass that had it saw it.
    findings: IndexMap<String, Finding>,
    bad_hosts: BTreeSet<String>,
    unjudged_hosts: BTreeSet<String>,
    gaps: IndexSet<String>,
    lapses: Lapses,
    episodes: Vec<Episode>,
    /// By title, the index of the episode that has not ended.
    current: HashMap<String, usize>,
    /// Some limit above was reached.
    is_abridged: bool,
    /// The last pass that ran to its end, or else the only one.
    last: Judged,
}

impl Tally {
    /// Takes a pass that began at `began` seconds. Gives a line for each finding that came or went.
    pub fn add(&mut self, mut pass: Judged, began: f64, is_whole: bool) -> Vec<String> {
        self.verdict = self.verdict.max(pass.verdict);
        self.passes += 1;
        self.unjudged_hosts.append(&mut pass.unjudged_hosts);
        pass.lapses.drain(..).for_each(|ends| self.lapses.add(ends));
        self.gaps.extend(pass.gaps.drain(..));
        self.is_abridged |= self.gaps.len() > MOST_GAPS;
        self.gaps.truncate(MOST_GAPS);

        let findings = merged(std::mem::take(&mut pass.findings));
        let titles: HashSet<String> = findings.iter().map(Finding::title).collect();
        let mut news = Vec::new();
        let is_over = |title: &String, _: &mut usize| is_whole && !titles.contains(title);
        for (title, index) in self.current.extract_if(is_over).sorted() {
            self.episodes[index].went = Some(began);
            news.push(format!("gone: {title}"));
        }
        for finding in findings {
            let title = finding.title();
            if !self.current.contains_key(&title) {
                news.push(format!("new: {title}"));
                self.begin_episode(&title, began);
            }
            self.keep(title, finding);
        }
        if is_whole || self.passes == 1 {
            self.last = pass;
        }
        news
    }

    fn begin_episode(&mut self, title: &str, came: f64) {
        if self.episodes.len() == MOST_EPISODES {
            self.is_abridged = true;
            return;
        }
        self.current.insert(title.into(), self.episodes.len());
        self.episodes.push(Episode { title: title.into(), came, went: None });
    }

    fn keep(&mut self, title: String, finding: Finding) {
        // The hosts of a link are its ends, and draining either would not mend it.
        if finding.kind != FindingKind::SlowLink {
            self.bad_hosts.extend(finding.hosts.iter().cloned());
        }
        let room = MOST_OTHER_FINDINGS + 4 * self.bad_hosts.len();
        if self.findings.len() < room || self.findings.contains_key(&title) {
            self.findings.insert(title, finding);
        } else {
            self.is_abridged = true;
        }
    }

    /// With the points of the last whole pass.
    pub fn finish(mut self) -> (Qualification, Vec<Point>) {
        for finding in self.lapses.culprits().collect_vec() {
            self.verdict = Verdict::Fail;
            if !self.findings.contains_key(&finding.title()) {
                self.keep(finding.title(), finding);
            }
        }
        let Judged { compared, limits, rails, points, .. } = self.last;
        let abridged = self.is_abridged.then(|| "There was more than this report holds.".into());
        let qualification = Qualification {
            verdict: self.verdict,
            unjudged_hosts: self.unjudged_hosts.difference(&self.bad_hosts).cloned().collect(),
            bad_hosts: self.bad_hosts.into_iter().collect(),
            findings: self.findings.into_values().sorted_by_key(|finding| finding.kind).collect(),
            compared,
            not_compared: self.gaps.into_iter().chain(abridged).chain(limits).collect(),
            rails,
            passes: self.passes,
            episodes: if self.passes > 1 { self.episodes } else { Vec::new() },
        };
        (qualification, points)
    }
}

/// One finding for those that have one title, as a host's on several rails do.
fn merged(findings: Vec<Finding>) -> Vec<Finding> {
    let merge = |mut alike: Vec<Finding>| {
        alike.dedup_by(|a, b| a.text == b.text);
        let mut first = alike.remove(0);
        match &alike[..] {
            [] => {}
            [second] => first.text += &format!(" {}", second.text),
            more => {
                first.text += &format!(" It has {} too.", text::count(more.len(), "like fault"))
            }
        }
        first.evidence.extend(alike.into_iter().flat_map(|finding| finding.evidence));
        first.evidence.truncate(MOST_EVIDENCE);
        first
    };
    groups(findings, Finding::title).into_iter().map(merge).collect()
}
