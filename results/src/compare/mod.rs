//! Whether one configuration really beats another, judged across repeated launches.

mod differences;
mod estimate;
mod gate;
mod grid;
mod inference;
mod launches;
pub(crate) mod names;
mod outcome;
mod remarks;
mod sentences;
#[cfg(test)]
mod simulations;
mod subsets;
#[cfg(test)]
mod tests;

use self::estimate::{Estimate, Moments};
use self::grid::Grid;
use self::inference::Logs;
pub use self::launches::{Order, Side, join};
pub use self::outcome::{
    Comparison, Configuration, Difference, Gap, Lack, Level, PointComparison, Verdict,
};
use crate::Unit;

/// With fewer launches a side, even winning every one of them is no 5% event.
pub const MIN_LAUNCHES: usize = 6;
pub const DEFAULT_THRESHOLD: f64 = 0.03;

/// Sets each later side against the first. The sides' names must differ.
pub fn compare(mut sides: Vec<Side>, order: Order, threshold: f64) -> Comparison {
    assert!(sides.len() >= 2, "a comparison needs a baseline and a candidate");
    let mut warnings = Vec::new();
    let paired = order == Order::Blocks || launches::arrange(&mut sides, &mut warnings);
    let grid = Grid::new(&sides);
    let configurations: Vec<_> = (0..sides.len()).map(|side| grid.configuration(side)).collect();
    let (differences, mut doubts) = differences::find(&sides, &grid);
    warnings.append(&mut doubts);
    warnings.extend(remarks::warnings(&sides, &grid));
    let mut comparison = Comparison {
        summary: Vec::new(),
        warnings,
        notes: remarks::notes(&sides),
        threshold,
        paired,
        configurations,
        differences,
        comparisons: judge(&sides, &grid, paired, threshold),
        gaps: (0..sides.len()).flat_map(|side| grid.gaps(side)).collect(),
    };
    comparison.summary = sentences::summary(&comparison);
    comparison
}

/// A point that the baseline and a candidate both measured.
struct Meeting {
    candidate: usize,
    point: usize,
    /// The baseline's launches and the candidate's.
    logs: [Logs; 2],
}

fn judge(sides: &[Side], grid: &Grid, paired: bool, threshold: f64) -> Vec<PointComparison> {
    let blocks = sides.iter().map(|side| side.launches.len()).max().filter(|_| paired);
    let meet = |candidate: usize, point: usize| {
        let mut logs = [grid.logs(0, point)?, grid.logs(candidate, point)?];
        if let Some(blocks) = blocks {
            keep_pairs(&mut logs, blocks);
        }
        Some(Meeting { candidate, point, logs })
    };
    let meetings: Vec<Meeting> = (1..sides.len())
        .flat_map(|side| (0..grid.keys.len()).filter_map(move |point| meet(side, point)))
        .collect();
    let estimates = if paired {
        let ratios = |Meeting { logs: [a, b], .. }: &Meeting| {
            a.iter().zip(b).map(|(&a, &b)| Some(b? - a?)).collect()
        };
        inference::paired(&meetings.iter().map(ratios).collect::<Vec<Logs>>())
    } else {
        let against_baseline = |meetings: &[Meeting]| {
            let points: Vec<_> = meetings.iter().map(|m| (&m.logs[0], &m.logs[1])).collect();
            inference::unpaired(&points, sides.len() - 1)
        };
        meetings.chunk_by(|a, b| a.candidate == b.candidate).flat_map(against_baseline).collect()
    };
    let describe = |(meeting, estimate): (&Meeting, Option<Estimate>)| {
        let (key, unit) = grid.keys[meeting.point].clone();
        let [baseline, candidate] =
            meeting.logs.each_ref().map(|logs| Moments::of(logs).expect("both sides measured it"));
        // Without a single pair there is still a ratio to give.
        let mut estimate = estimate.unwrap_or_else(|| Estimate::unpaired(baseline, candidate));
        if unit == Unit::Microseconds {
            estimate.mean = -estimate.mean;
        }
        let verdict = estimate.verdict(threshold);
        PointComparison {
            key,
            unit,
            baseline: sides[0].name.clone(),
            candidate: sides[meeting.candidate].name.clone(),
            baseline_level: baseline.level(),
            candidate_level: candidate.level(),
            speedup: estimate.mean.exp(),
            ci_low: estimate.interval().map(|(low, _)| low.exp()),
            ci_high: estimate.interval().map(|(_, high)| high.exp()),
            verdict,
            more_launches: (verdict == Verdict::Inconclusive)
                .then(|| estimate.more_launches(threshold)),
        }
    };
    meetings.iter().zip(estimates).map(describe).collect()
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
