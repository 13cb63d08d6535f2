//! What one pass has concluded so far.

use std::collections::BTreeSet;

use crate::qualification::{RailSummary, Verdict};
use crate::{Finding, Point};

#[derive(Clone, Debug, Default)]
pub struct Judged {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub compared: Vec<String>,
    /// What should have been judged and was not. Each rules out a pass.
    pub gaps: Vec<String>,
    /// What no such run can judge.
    pub limits: Vec<String>,
    pub unjudged_hosts: BTreeSet<String>,
    /// The hosts of each pair that failed, and worked at another time.
    pub lapses: Vec<[String; 2]>,
    /// Some GPU or rail has given a rate.
    pub has_measured: bool,
    pub rails: Vec<RailSummary>,
    /// The best rate of each link. Its PEs are hosts.
    pub points: Vec<Point>,
}

impl Judged {
    pub fn fail(&mut self, finding: Finding) {
        self.add(finding, Verdict::Fail);
    }

    /// `finding` allows no better verdict than `verdict`.
    pub fn add(&mut self, finding: Finding, verdict: Verdict) {
        self.verdict = self.verdict.max(verdict);
        self.unjudged_hosts.extend(finding.suspects.iter().cloned());
        self.findings.push(finding);
    }

    pub fn gap(&mut self, text: String, hosts: impl IntoIterator<Item = String>) {
        self.verdict = self.verdict.max(Verdict::Unknown);
        self.unjudged_hosts.extend(hosts);
        self.gaps.push(text);
    }
}
