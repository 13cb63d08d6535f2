//! Which configurations of a matrix are worth more launches.
//!
//! Screening gives no verdict. Those come from fresh launches of the finalists, which the luck that
//! made them finalists cannot reach.

use super::grid::Grid;
use super::hosts;
use super::launches::Side;
use super::outcome::{DEFAULT_THRESHOLD, MIN_LAUNCHES};
use super::scores::{Noise, Score, Scores};
use crate::stats;

/// One round says nothing of the noise.
pub const LEAST_ROUNDS: usize = 2;
/// Too few for a verdict, so that screening launches cannot be taken for one.
const MOST_ROUNDS: usize = MIN_LAUNCHES - 1;
/// The chance that a configuration seems to have plainly lost to an equal one.
const BY_CHANCE: f64 = 0.01;

/// The configurations to launch next, in their order.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Once each.
    Round(Vec<usize>),
    /// For the verdicts: the baseline, and at least one other.
    Finals(Vec<usize>),
}

/// `sides` has each configuration's screening launches so far, one for each round that it was in.
pub fn next(mut sides: Vec<Side>) -> Step {
    let rounds = sides.iter().map(|side| side.launches.len()).max().unwrap_or(0);
    let running = (0..sides.len()).filter(|&side| sides[side].launches.len() == rounds);
    let running = Vec::from_iter(running);
    if rounds == 0 {
        return Step::Round(running);
    }
    hosts::align(&mut sides);
    let scores = Scores::new(&sides, &Grid::new(&sides));
    let mut kept = survivors(&scores, &running);
    let is_stuck = rounds > LEAST_ROUNDS && kept.len() == running.len();
    let is_settled = rounds >= LEAST_ROUNDS && kept.iter().filter(|&&side| side > 0).count() <= 1;
    if !(kept.is_empty() || is_settled || is_stuck || rounds == MOST_ROUNDS) {
        return Step::Round(kept);
    }
    kept.retain(|&side| side > 0);
    if kept.is_empty() {
        let others = running.into_iter().filter(|&side| side > 0);
        kept.push(fastest(&scores.overall, others).unwrap_or(1));
    }
    kept.insert(0, 0);
    Step::Finals(kept)
}

/// Those without a fault that have not plainly lost to the leader, or that plainly beat it at a size.
fn survivors(scores: &Scores, running: &[usize]) -> Vec<usize> {
    let sound = running.iter().copied().filter(|&side| scores.faults[side].is_none());
    let Some(leader) = fastest(&scores.overall, sound.clone()) else { return sound.collect() };
    let mut specialists = Vec::new();
    for slice in &scores.slices {
        let best_here = fastest(&slice.scores, sound.clone());
        specialists.extend(best_here.filter(|&side| plainly_beats(&slice.scores, side, leader)));
    }
    let has_lost = |side: usize| plainly_beats(&scores.overall, leader, side);
    sound.filter(|side| specialists.contains(side) || !has_lost(*side)).collect()
}

fn fastest(scores: &[Score], among: impl Iterator<Item = usize>) -> Option<usize> {
    let means = among.filter_map(|side| Some((side, scores[side].mean()?)));
    means.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(side, _)| side)
}

fn plainly_beats(scores: &[Score], winner: usize, loser: usize) -> bool {
    let Some(noise) = Noise::of(scores) else { return false };
    let winner = &scores[winner];
    let loser = &scores[loser];
    let Some(lead) = winner.mean().zip(loser.mean()).map(|(a, b)| a - b) else { return false };
    let variance = 1.0 / winner.count() as f64 + 1.0 / loser.count() as f64;
    let margin = noise.margin(variance, BY_CHANCE).max(DEFAULT_THRESHOLD.ln_1p());
    // One stray launch can move a mean that far, so even the loser's best must be behind.
    let sorted =
        |score: &Score| stats::sorted(&Vec::from_iter(score.logs.iter().flatten().copied()));
    let lower_median = sorted(winner)[(winner.count() - 1) / 2];
    lead > margin && sorted(loser)[loser.count() - 1] < lower_median
}
