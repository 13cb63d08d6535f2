//! `--fail-if-slower`: a candidate passes only if it did all the baseline's work, none of it is shown
//! to be slower, and none of it could be much slower.

use std::collections::HashMap;

use super::names::factor;
use super::outcome::{Comparison, Configuration, GapKind, MIN_LAUNCHES, PointComparison, Verdict};
use super::sentences;
use super::tuning::Rank;
use crate::text::{self, count};

/// The gate vouches for a point only if it can rule out that it is this many times slower.
pub const GATE_FACTOR: f64 = 1.5;

impl Comparison {
    /// Whether any launch crashed, was cut short or got a wrong answer.
    pub fn has_failures(&self) -> bool {
        self.configurations.iter().any(|configuration| configuration.broken_launches > 0)
            || self.gaps.iter().any(|gap| gap.status == GapKind::Failed)
            || self.tuning.screening_failed
    }

    /// How the candidates are shown to be worse than the baseline, a sentence for each reason.
    pub fn objections(&self) -> Vec<String> {
        let found = self.configurations[1..].iter().flat_map(|other| self.objections_to(other));
        let candidates = self.tuning.ranking.iter().filter(|rank| rank.screened_out);
        let fault = |rank: &Rank| Some(format!("{} {}.", rank.configuration, rank.fault.as_ref()?));
        found.chain(candidates.filter_map(fault)).collect()
    }

    /// What keeps the gate from vouching for the candidates, a sentence for each reason.
    pub fn doubts(&self) -> Vec<String> {
        let found = self.configurations[1..].iter().flat_map(|other| self.doubts_about(other));
        let dropped = self.tuning.ranking.iter().filter(|rank| rank.screened_out).count();
        let unjudged = format!(
            "The screening left {} without a verdict; `screen = false` judges all.",
            count(dropped, "configuration")
        );
        let failed = self.tuning.screening_failed.then(|| "A screening launch failed.".into());
        found.chain((dropped > 0).then_some(unjudged)).chain(failed).collect()
    }

    fn objections_to(&self, candidate: &Configuration) -> Vec<String> {
        let name = &candidate.name;
        let baseline = &self.configurations[0];
        let points = self.points_of(candidate);
        let measured: HashMap<_, _> =
            candidate.points.iter().map(|p| ((&p.key, p.unit), p.samples.len())).collect();
        // Other work altogether, such as the other direction, shows nothing either way.
        let unrelated = !measured.is_empty() && points.is_empty();
        let lacking = baseline.points.iter().filter(|_| !unrelated).filter(|point| {
            let launches = measured.get(&(&point.key, point.unit)).copied().unwrap_or(0);
            launches * baseline.launches < point.samples.len() * candidate.launches.max(1)
        });
        let faults = [
            ("is slower", points.iter().filter(|p| p.verdict == Verdict::Slower).count()),
            ("failed", self.gaps_of(candidate).filter(|gap| gap.status == GapKind::Failed).count()),
            ("lacks a value in more launches than the baseline", lacking.count()),
        ];
        at_points(name, &faults).chain(sentences::broken(candidate)).collect()
    }

    fn doubts_about(&self, candidate: &Configuration) -> Vec<String> {
        let name = &candidate.name;
        let baseline = &self.configurations[0].name;
        let points = self.points_of(candidate);
        if points.is_empty() {
            return vec![format!("{name} has no point in common with {baseline}.")];
        }
        let few = format!("has under {MIN_LAUNCHES} launches a side, too few to show anything,");
        let faults = [
            (&*few, points.iter().filter(|point| point.ci_low.is_none()).count()),
            ("did not keep to one transport, path and set-up", candidate.mixed_points),
            (
                "was measured with another --cache than the baseline",
                candidate.points_by_other_method,
            ),
        ];
        at_points(name, &faults).chain(may_be_much_slower(name, points)).collect()
    }
}

fn may_be_much_slower(name: &str, points: &[PointComparison]) -> Option<String> {
    let open = points.iter().filter(|point| point.verdict == Verdict::Inconclusive);
    let bounds = open.filter_map(|point| Some((point.one_sided_low?, point)));
    let doubtful = Vec::from_iter(bounds.filter(|(low, _)| low * GATE_FACTOR <= 1.0));
    let (low, worst) = doubtful.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!(
        "{name} is not shown to be slower, but may be {GATE_FACTOR} times slower or more at {}. \
         In {} its speedup is {}, and it may be {} slower.",
        count(doubtful.len(), "point"),
        text::key(&worst.key),
        text::significant(worst.speedup, 3),
        factor(*low)
    ))
}

/// A sentence for each fault that some points have.
fn at_points(name: &str, faults: &[(&str, usize)]) -> impl Iterator<Item = String> {
    let found = faults.iter().filter(|(_, points)| *points > 0);
    found.map(move |(what, points)| format!("{name} {what} at {}.", count(*points, "point")))
}
