//! Launches that lie far from the rest, which would otherwise pass for noise and hide a difference.
//!
//! Strays are picked without looking at which side a launch belongs to. So exchanging the sides
//! picks the same ones, and a permutation test of what is left is still exact.

use std::ops::RangeInclusive;

use super::estimate::{Logs, Moments, Strays};
use super::outcome::MIN_LAUNCHES;
use crate::stats;

/// A stray lies beyond the middle values by this many times their spread, and by `LEAST_FACTOR` more.
const SPREADS: f64 = 3.0;
const LEAST_FACTOR: f64 = 1.2;

/// The range of `values` that are no strays. Under a third of `launches` can stray at each end.
fn usual_range(values: impl Iterator<Item = f64>, launches: usize) -> RangeInclusive<f64> {
    let sorted = stats::sorted(&Vec::from_iter(values));
    let outer = (launches - 1) / 3;
    let middle = &sorted[outer..sorted.len() - outer];
    let low = middle[0];
    let high = middle[middle.len() - 1];
    // The widest step may be the difference between the two sides, which is no noise.
    let widest_step = middle.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    let margin = SPREADS * (high - low - widest_step) + LEAST_FACTOR.ln();
    low - margin..=high + margin
}

/// The log ratios of blocks without the strays, which are picked by their size and not their sign.
pub fn from_pairs(ratios: &Logs) -> (Logs, Strays) {
    let mut core = ratios.clone();
    let mut strays = Strays::default();
    let sizes = || ratios.iter().flatten().map(|ratio| ratio.abs());
    let blocks = sizes().count();
    if blocks < MIN_LAUNCHES {
        return (core, strays);
    }
    let usual = usual_range(sizes(), blocks);
    let kept: Logs =
        ratios.iter().map(|ratio| ratio.filter(|r| usual.contains(&r.abs()))).collect();
    let moments = Moments::of(&kept).expect("the middle values are kept");
    let largest = kept.iter().flatten().map(|ratio| ratio.abs()).fold(0.0, f64::max);
    for (block, slot) in core.iter_mut().enumerate() {
        let Some(ratio) = slot.filter(|_| kept[block].is_none()) else { continue };
        strays.count(ratio > moments.mean);
        if moments.count >= MIN_LAUNCHES {
            *slot = None;
            strays.left_out.extend([(0, block), (1, block)]);
        } else {
            // No block can be spared, so it keeps its sign and loses its size.
            *slot = Some(ratio.clamp(-largest, largest));
        }
    }
    (core, strays)
}

/// The baseline's launches and the candidate's without the strays, which are picked from both at once.
pub fn from_sides(sides: [&Logs; 2]) -> ([Logs; 2], Strays) {
    let mut core = sides.map(Logs::clone);
    let mut strays = Strays::default();
    let [first, second] = sides.map(|logs| logs.iter().flatten().count());
    let launches = first.min(second);
    if launches < MIN_LAUNCHES {
        return (core, strays);
    }
    let usual = usual_range(sides.into_iter().flatten().flatten().copied(), launches);
    for (side, logs) in core.iter_mut().enumerate() {
        for (launch, slot) in logs.iter_mut().enumerate() {
            if let Some(log) = slot.take_if(|log| !usual.contains(log)) {
                let is_candidate = side == 1;
                strays.count((log > *usual.end()) == is_candidate);
                strays.left_out.push((side, launch));
            }
        }
    }
    (core, strays)
}
