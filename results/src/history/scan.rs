//! The stretch of a series that stands out the most from the rest, and by how much.

use std::ops::Range;

use crate::stats;

/// A level lasts at least this many launches. Fewer are strays.
pub const SHORTEST: usize = 3;
/// No value within this many deviations of the median is pulled in.
const CLIP: f64 = 3.5;
/// There are more stretches inside a series than at its ends, so they count for less.
const INSIDE: f64 = 0.85;

/// The deviation of one launch, from the steps between neighbours, which a few changes of level or
/// strays hardly move.
pub fn noise(logs: &[f64]) -> f64 {
    /// The median step between two normal values, in deviations.
    const MEDIAN_STEP: f64 = 0.954;
    let steps = Vec::from_iter(logs.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    stats::median(&stats::sorted(&steps)).unwrap_or(0.0) / MEDIAN_STEP
}

/// `logs` with strays pulled in, and scaled to a mean of 0 and a variance of 1. `None` if they are too
/// few for two levels, or all alike.
pub fn standardise(logs: &[f64]) -> Option<Vec<f64>> {
    let count = Some(logs.len()).filter(|&count| count >= 2 * SHORTEST)?;
    let sorted = stats::sorted(logs);
    let median = stats::median(&sorted)?;
    let reach = CLIP * noise(logs);
    // Values that are as many as a level has may be one, so they keep their distance.
    let outer = SHORTEST.max(count / 20);
    let low = sorted[outer - 1].min(median - reach);
    let high = sorted[count - outer].max(median + reach);
    let clipped = || logs.iter().map(|log| log.clamp(low, high) - median);
    let mean = clipped().sum::<f64>() / count as f64;
    let deviation = (clipped().map(|log| (log - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
    (deviation > 0.0).then(|| clipped().map(|log| (log - mean) / deviation).collect())
}

/// The sums of the first 0, 1, 2 and so on of `scores`.
pub fn running_sums(scores: &[f64]) -> Vec<f64> {
    let mut sum = 0.0;
    let sums = scores.iter().map(|score| {
        sum += score;
        sum
    });
    [0.0].into_iter().chain(sums).collect()
}

/// What turns the sum of a stretch into deviations, for a series of one length.
pub struct Scanner {
    /// By the stretch's length.
    weights: Vec<f64>,
}

impl Scanner {
    pub fn new(count: usize) -> Self {
        let weight =
            |length: usize| (count as f64 / (length * (count - length)).max(1) as f64).sqrt();
        Self { weights: (0..=count).map(weight).collect() }
    }

    /// Of the stretches from the start and a ladder of those inside, the one that is the most
    /// deviations from the rest. `sums` are the running sums of standardised values.
    pub fn strongest(&self, sums: &[f64]) -> (f64, Range<usize>) {
        let count = sums.len() - 1;
        let mut best = self.strongest_step(sums);
        let mut length = SHORTEST + 1;
        while length + 2 * SHORTEST <= count {
            let weight = self.weights[length] * INSIDE;
            let mut start = SHORTEST;
            while start + length + SHORTEST <= count {
                let strength = (sums[start + length] - sums[start]).abs() * weight;
                if strength > best.0 {
                    best = (strength, start..start + length);
                }
                start += length / 2;
            }
            length += length / 2;
        }
        best
    }

    /// The same of the stretches from the start alone.
    pub fn strongest_step(&self, sums: &[f64]) -> (f64, Range<usize>) {
        let mut best = (0.0, 0..SHORTEST);
        let ends = SHORTEST..sums.len() - SHORTEST;
        for (end, sum) in ends.clone().zip(&sums[ends]) {
            let strength = sum.abs() * self.weights[end];
            if strength > best.0 {
                best = (strength, 0..end);
            }
        }
        best
    }
}
