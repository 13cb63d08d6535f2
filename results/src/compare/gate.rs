//! `--fail-if-slower`: a candidate passes only by showing all the baseline's work, and none of it slower.

use std::collections::HashMap;

use super::{Comparison, Configuration, Lack, MIN_LAUNCHES, Verdict, sentences};
use crate::render::text::count;

impl Comparison {
    /// Whether any launch crashed, was cut short or got a wrong answer.
    pub fn has_failures(&self) -> bool {
        self.configurations.iter().any(|configuration| configuration.broken_launches > 0)
            || self.gaps.iter().any(|gap| gap.status == Lack::Failed)
    }

    /// Why the gate stays shut, a sentence for each reason. Empty if every candidate passes.
    pub fn objections(&self) -> Vec<String> {
        let Some((baseline, candidates)) = self.configurations.split_first() else {
            return Vec::new();
        };
        candidates.iter().flat_map(|candidate| self.objections_to(candidate, baseline)).collect()
    }

    fn objections_to(&self, candidate: &Configuration, baseline: &Configuration) -> Vec<String> {
        let name = &candidate.name;
        let compared = || self.comparisons.iter().filter(|point| point.candidate == *name);
        let own_gaps = self.gaps.iter().filter(|gap| gap.configuration == *name);
        let measured: HashMap<_, _> =
            candidate.points.iter().map(|p| ((&p.key, p.unit), p.samples.len())).collect();
        let lacking = baseline.points.iter().filter(|point| {
            let launches = measured.get(&(&point.key, point.unit)).copied().unwrap_or(0);
            launches * baseline.launches < point.samples.len() * candidate.launches.max(1)
        });
        let few = format!("has under {MIN_LAUNCHES} launches a side, too few to show anything,");
        let faults = [
            ("is slower", compared().filter(|point| point.verdict == Verdict::Slower).count()),
            ("failed", own_gaps.filter(|gap| gap.status == Lack::Failed).count()),
            ("lacks a value in more launches than the baseline", lacking.count()),
            (&few, compared().filter(|point| point.ci_low.is_none()).count()),
        ];
        let found = faults.into_iter().filter(|&(_, points)| points > 0);
        let say = |(what, points)| format!("{name} {what} at {}.", count(points, "point"));
        let mut objections: Vec<_> = found.map(say).collect();
        objections.extend(sentences::broken(candidate));
        if compared().next().is_none() {
            objections.push(format!("{name} has no point in common with {}.", baseline.name));
        }
        objections
    }
}
