//! Keeps the rates of flows that share a link from adding up to more than they moved together.
//!
//! A flow that stalls in one sample gives the others more in that sample. Its own median overlooks
//! the stall, while theirs may keep the gain, so a sum of medians can be above the link's rate.

use std::collections::BTreeMap;

use results::stats::Summary;
use results::{Path, Point, Unit};

/// A sample in which the flows together got under this share of their usual rate was disturbed.
const UNDISTURBED: f64 = 0.8;

/// Scales down the `points` of one set that leave one host, or reach one, together.
pub fn hold_to_what_was_moved(points: &mut [Point], host_of: impl Fn(u32) -> u32) {
    let mut by_link: BTreeMap<(bool, u32), Vec<usize>> = BTreeMap::new();
    for (index, point) in points.iter().enumerate() {
        let is_a_rate = point.unit == Unit::GigabytesPerSecond && point.value.is_some();
        if is_a_rate && !point.key.is_group() && point.path == Path::Network {
            by_link.entry((false, host_of(point.key.origin))).or_default().push(index);
            by_link.entry((true, host_of(point.key.target))).or_default().push(index);
        }
    }
    for sharing in by_link.into_values().filter(|sharing| sharing.len() > 1) {
        let samples: Vec<&[f64]> = sharing.iter().map(|&i| &points[i].samples[..]).collect();
        let claimed: f64 = sharing.iter().filter_map(|&i| points[i].value).sum();
        let factor = (moved_together(&samples) / claimed).min(1.0);
        sharing.into_iter().for_each(|i| points[i].scale(factor));
    }
}

/// The sum of each flow's bytes over its time, in the samples that all have and nothing disturbed.
fn moved_together(flows: &[&[f64]]) -> f64 {
    // They all end together, but one that warmed up again has fewer.
    let count = flows.iter().map(|samples| samples.len()).min().unwrap_or(0);
    let rate = |samples: &[f64], index: usize| samples[samples.len() - count + index];
    let total = |index: usize| flows.iter().map(|samples| rate(samples, index)).sum::<f64>();
    let totals: Vec<f64> = (0..count).map(total).collect();
    let usual = Summary::of(&totals).map_or(0.0, |summary| summary.median);
    let kept: Vec<usize> = (0..count).filter(|&i| totals[i] >= UNDISTURBED * usual).collect();
    let seconds_per_byte = |samples: &[f64]| {
        kept.iter().map(|&index| 1.0 / rate(samples, index)).sum::<f64>() / kept.len() as f64
    };
    flows.iter().map(|samples| 1.0 / seconds_per_byte(samples)).sum()
}

#[cfg(test)]
mod tests {
    use results::Key;

    use super::*;

    /// The values of flows from PEs 1, 2 and so on to the PEs `targets`, each on a host of its own.
    fn held(targets: [u32; 3], samples: [[f64; 3]; 3]) -> Vec<f64> {
        let point = |(origin, (target, samples)): (u32, (u32, [f64; 3]))| Point {
            key: Key { origin, target, ..Key::default() },
            path: Path::Network,
            value: Summary::of(&samples).map(|summary| summary.median),
            samples: samples.to_vec(),
            ..Point::default()
        };
        let mut points: Vec<Point> =
            (1..).zip(targets.into_iter().zip(samples)).map(point).collect();
        hold_to_what_was_moved(&mut points, |rank| rank);
        points.iter().map(|point| point.value.unwrap()).collect()
    }

    const STALLING_IN_TURN: [[f64; 3]; 3] =
        [[20.0, 40.0, 40.0], [40.0, 20.0, 40.0], [40.0, 40.0, 20.0]];

    #[test]
    fn flows_that_stall_in_turn_do_not_add_up_to_more_than_their_link() {
        let sum: f64 = held([0; 3], STALLING_IN_TURN).iter().sum();
        assert!((89.0..=100.0).contains(&sum), "{sum}");
    }

    #[test]
    fn flows_on_links_of_their_own_and_a_stall_of_all_change_nothing() {
        assert_eq!(held([4, 5, 6], STALLING_IN_TURN), [40.0; 3]);
        assert_eq!(held([0; 3], [[32.0, 32.0, 3.0]; 3]), [32.0; 3]);
    }
}
