//! A speedup, an interval and a verdict for each point that two sides share.

use super::estimate::{Estimate, Logs, Moments, Ratio, Rounding};
use super::grid::Grid;
use super::inference;
use super::launches::Side;
use super::outcome::{PointComparison, Verdict};
use crate::Unit;

/// A point that the baseline and a candidate both measured.
struct MatchedPoint {
    candidate: usize,
    point: usize,
    is_latency: bool,
    /// The baseline's launches and the candidate's.
    logs: [Logs; 2],
}

impl MatchedPoint {
    /// The same launches, turned so that more is better.
    fn speeds(&self) -> [Logs; 2] {
        let sign = if self.is_latency { -1.0 } else { 1.0 };
        self.logs.each_ref().map(|logs| logs.iter().map(|log| log.map(|log| sign * log)).collect())
    }
}

pub fn judge(sides: &[Side], grid: &Grid, paired: bool, threshold: f64) -> Vec<PointComparison> {
    let blocks = sides.iter().map(|side| side.launches.len()).max().filter(|_| paired);
    let match_point = |candidate: usize, point: usize| {
        let mut logs = [grid.logs(0, point)?, grid.logs(candidate, point)?];
        if let Some(blocks) = blocks {
            keep_pairs(&mut logs, blocks);
        }
        let is_latency = grid.keys[point].1 == Unit::Microseconds;
        Some(MatchedPoint { candidate, point, is_latency, logs })
    };
    let matched: Vec<MatchedPoint> = (1..sides.len())
        .flat_map(|side| (0..grid.keys.len()).filter_map(move |point| match_point(side, point)))
        .collect();
    let estimates = if paired {
        let ratios = |point: &MatchedPoint| {
            let [baseline, candidate] = point.speeds();
            baseline.into_iter().zip(candidate).map(|(a, b)| Some(b? - a?)).collect()
        };
        inference::paired(&matched.iter().map(ratios).collect::<Vec<Logs>>())
    } else {
        let against_baseline = |points: &[MatchedPoint]| {
            let speeds = Vec::from_iter(points.iter().map(MatchedPoint::speeds));
            inference::unpaired(&speeds, sides.len() - 1)
        };
        matched.chunk_by(|a, b| a.candidate == b.candidate).flat_map(against_baseline).collect()
    };
    let describe = |(point, estimate)| describe(point, estimate, sides, grid, threshold);
    matched.into_iter().zip(estimates).map(describe).collect()
}

fn describe(
    mut matched: MatchedPoint,
    estimate: Option<Estimate>,
    sides: &[Side],
    grid: &Grid,
    threshold: f64,
) -> PointComparison {
    let moments = |logs: &Logs| Moments::of(logs).expect("both sides measured it");
    // Without a single pair there is still a ratio to give.
    let mut estimate = estimate.unwrap_or_else(|| {
        let [baseline, candidate] = matched.speeds().each_ref().map(moments);
        Estimate::untested(Ratio::unpaired(baseline, candidate))
    });
    let baseline_rounding = grid.rounding(0, matched.point);
    let candidate_rounding = grid.rounding(matched.candidate, matched.point);
    estimate.rounding = match matched.is_latency {
        true => Rounding::of_ratio(baseline_rounding, candidate_rounding),
        false => Rounding::of_ratio(candidate_rounding, baseline_rounding),
    };
    if estimate.ignores_strays() {
        for &(side, launch) in &estimate.strays.left_out {
            matched.logs[side][launch] = None;
        }
    }
    let (key, unit) = grid.keys[matched.point].clone();
    let interval = estimate.interval();
    let verdict = estimate.verdict(threshold);
    PointComparison {
        key,
        unit,
        baseline: sides[0].name.clone(),
        candidate: sides[matched.candidate].name.clone(),
        baseline_level: moments(&matched.logs[0]).level(baseline_rounding),
        candidate_level: moments(&matched.logs[1]).level(candidate_rounding),
        speedup: estimate.mean().exp(),
        ci_low: interval.map(|(low, _)| low.exp()),
        ci_high: interval.map(|(_, high)| high.exp()),
        one_sided_low: estimate.one_sided_low().map(f64::exp),
        stray_launches: estimate.strays.below + estimate.strays.above,
        verdict,
        more_launches: match verdict {
            Verdict::Inconclusive => estimate.more_launches(threshold),
            _ => None,
        },
    }
}

/// Drops the values whose partner is missing, unless that would leave none.
fn keep_pairs(logs: &mut [Logs; 2], blocks: usize) {
    let [first, second] = logs;
    first.resize(blocks, None);
    second.resize(blocks, None);
    if first.iter().zip(&*second).any(|(a, b)| a.and(*b).is_some()) {
        for (a, b) in first.iter_mut().zip(second) {
            (*a, *b) = (b.and(*a), a.and(*b));
        }
    }
}
