//! Which configuration is best over all points, and which cannot be told from it.

use std::collections::HashMap;

use itertools::Itertools;

use super::estimate::Estimate;
use super::outcome::Verdict;
use super::scores::{self, Score, Scores};
use super::tuning::Rank;

/// The configurations, with their launches for screening and then those for the verdicts.
pub struct Field<'a> {
    pub names: Vec<&'a str>,
    pub scores: &'a Scores,
    /// The first launch that is for the verdicts.
    pub rounds: usize,
    /// The configurations that have such launches. The baseline is first.
    pub finalists: &'a [usize],
    pub paired: bool,
    pub threshold: f64,
}

impl Field<'_> {
    pub fn finals(&self, scores: &[Score]) -> Vec<Score> {
        scores.iter().map(|score| score.split_at(self.rounds).1).collect()
    }

    pub fn may_win(&self, side: usize) -> bool {
        self.finalists.contains(&side) && self.scores.faults[side].is_none()
    }
}

/// The best first. Empty if the configurations share no point.
pub fn rank(field: &Field) -> Vec<Rank> {
    if field.scores.points == 0 {
        return Vec::new();
    }
    let finals = field.finals(&field.scores.overall);
    // The best is known only afterwards, so the intervals must hold for every pair.
    let pairs: Vec<(usize, usize)> = field.finalists.iter().copied().tuple_combinations().collect();
    let groups = Vec::from_iter(pairs.iter().map(|&(a, b)| vec![[&finals[a], &finals[b]]]));
    let estimates = pairs.iter().zip(scores::estimates(&groups, field.paired));
    let estimates: HashMap<(usize, usize), Estimate> =
        estimates.filter_map(|(&pair, estimate)| Some((pair, estimate?))).collect();
    let mut beaten = vec![false; finals.len()];
    for (&(first, second), estimate) in &estimates {
        match estimate.verdict(field.threshold) {
            Verdict::Faster => beaten[first] |= field.may_win(second),
            Verdict::Slower => beaten[second] |= field.may_win(first),
            Verdict::Same | Verdict::Inconclusive => {}
        }
    }
    let screened = |side: usize| field.scores.overall[side].split_at(field.rounds).0;
    let entry = |side: usize| {
        let screened_out = !field.finalists.contains(&side);
        let (own, baseline) = match screened_out {
            true => (screened(side), screened(0)),
            false => (finals[side].clone(), finals[0].clone()),
        };
        let estimate = estimates.get(&(0, side));
        let plain_ratio = own.mean().zip(baseline.mean()).map(|(own, baseline)| own - baseline);
        let ratio = estimate.map(Estimate::mean).or(plain_ratio);
        let interval = estimate.and_then(Estimate::interval);
        let rank = Rank {
            configuration: field.names[side].into(),
            speedup: ratio.map(f64::exp),
            ci_low: interval.map(|(low, _)| low.exp()),
            ci_high: interval.map(|(_, high)| high.exp()),
            best: field.may_win(side) && !beaten[side] && own.mean().is_some(),
            launches: own.count(),
            screened_out,
            fault: field.scores.faults[side].clone(),
        };
        (rank, ratio.or(own.mean()).unwrap_or(f64::NEG_INFINITY))
    };
    let class = |rank: &Rank| (rank.fault.is_some(), rank.screened_out, !rank.best);
    let entries = (0..finals.len()).map(entry);
    let sorted = entries.sorted_by(|a, b| class(&a.0).cmp(&class(&b.0)).then(b.1.total_cmp(&a.1)));
    sorted.map(|(rank, _)| rank).collect()
}
