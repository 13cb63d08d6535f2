//! Cuts each series into stretches of one level.
//!
//! The stretch that stands out the most is set against the most that any does, in any series, when the
//! launches are shuffled. That assumes nothing about the noise, and series that move together cost
//! little. What exceeds it is cut out, and the parts are searched again.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::scan::{self, Scanner};
use crate::{group_by, stats};

const SHUFFLES: usize = 199;
/// With the true order as the 200th, a steady history gets a change with a chance of 6 in 200.
const ALLOWED: usize = 5;
/// Equal statistics that were summed in another order must still count as equal.
const ROUNDING: f64 = 1e-9;
/// Neighbouring levels must differ by this many standard errors.
const LEAST_ERRORS: f64 = 3.0;

/// One point's launches in the order of time, and the logarithm of its speed in each.
pub struct Track {
    pub launches: Vec<usize>,
    pub logs: Vec<f64>,
}

/// A segment that may hold more than one level.
struct Part {
    track: usize,
    span: Range<usize>,
    scores: Vec<f64>,
    scanner: Scanner,
    strength: f64,
    strongest: Range<usize>,
    /// Its strength under each shuffle that has been needed so far.
    shuffled: Vec<f64>,
}

impl Part {
    fn new(tracks: &[Track], track: usize, span: Range<usize>) -> Option<Self> {
        let scores = scan::standardise(&tracks[track].logs[span.clone()])?;
        let scanner = Scanner::new(scores.len());
        let (strength, strongest) = scanner.strongest(&scan::running_sums(&scores));
        Some(Self { track, span, scores, scanner, strength, strongest, shuffled: Vec::new() })
    }

    /// Adds its strength with its launches in `order`.
    fn add_shuffle(&mut self, order: &[usize], sums: &mut Vec<f64>) {
        sums.resize(order.len() + 1, 0.0);
        let mut sum = 0.0;
        for (slot, &index) in sums[1..].iter_mut().zip(order) {
            sum += self.scores[index];
            *slot = sum;
        }
        self.shuffled.push(self.scanner.strongest(sums).0);
    }
}

/// For each track, the spans of its levels. Those within `least_step` of each other are one.
pub fn find(tracks: &[Track], launches: usize, least_step: f64) -> Vec<Vec<Range<usize>>> {
    let mut edges = Vec::from_iter(tracks.iter().map(|track| vec![0, track.logs.len()]));
    let whole = |track: usize| Part::new(tracks, track, 0..tracks[track].logs.len());
    let mut parts = Vec::from_iter((0..tracks.len()).filter_map(whole));
    while let Some(bound) = bound(&mut parts, tracks, launches) {
        let (changed, steady): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|p| p.strength > bound);
        parts = steady;
        for Part { track, span, strongest, .. } in changed {
            let mut cuts = vec![
                span.start,
                span.start + strongest.start,
                span.start + strongest.end,
                span.end,
            ];
            cuts.dedup();
            place(&tracks[track].logs, &mut cuts);
            edges[track].extend(&cuts[1..cuts.len() - 1]);
            parts.extend(
                cuts.windows(2).filter_map(|ends| Part::new(tracks, track, ends[0]..ends[1])),
            );
        }
    }
    let spans = |(track, mut edges): (&Track, Vec<usize>)| {
        edges.sort_unstable();
        prune(&track.logs, &mut edges, least_step);
        place(&track.logs, &mut edges);
        prune(&track.logs, &mut edges, least_step);
        edges.windows(2).map(|ends| ends[0]..ends[1]).collect()
    };
    tracks.iter().zip(edges).map(spans).collect()
}

/// The strength that a part must exceed. `None` if none does.
fn bound(parts: &mut [Part], tracks: &[Track], launches: usize) -> Option<f64> {
    let observed = parts.iter().map(|part| part.strength).reduce(f64::max)?;
    // Seeded, so that every search has the same shuffles, and the same results get the same changes.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut places = Vec::from_iter(0..launches);
    let mut groups = group_by(parts, |part| &tracks[part.track].launches[part.span.clone()]);
    let mut largest = Vec::new();
    let mut sums = Vec::new();
    for shuffle in 0..SHUFFLES {
        places.shuffle(&mut random);
        let mut most: f64 = 0.0;
        for (own, parts) in &mut groups {
            let mut order = None;
            for part in parts {
                if part.shuffled.len() == shuffle {
                    part.add_shuffle(order.get_or_insert_with(|| reorder(own, &places)), &mut sums);
                }
                most = most.max(part.shuffled[shuffle]);
            }
        }
        largest.push(most + ROUNDING);
        if largest.iter().filter(|&&most| most >= observed).count() > ALLOWED {
            return None;
        }
    }
    Some(stats::sorted(&largest)[SHUFFLES - 1 - ALLOWED])
}

/// The indices of `launches`, in the order of the `places` that a shuffle gives to all launches.
fn reorder(launches: &[usize], places: &[usize]) -> Vec<usize> {
    let mut slots = vec![usize::MAX; places.len()];
    launches.iter().enumerate().for_each(|(index, &launch)| slots[places[launch]] = index);
    slots.retain(|&index| index != usize::MAX);
    slots
}

/// Moves each inner edge to where it best divides the launches between its neighbours.
fn place(logs: &[f64], edges: &mut [usize]) {
    for index in 1..edges.len() - 1 {
        let start = edges[index - 1];
        if let Some(scores) = scan::standardise(&logs[start..edges[index + 1]]) {
            let (_, first) =
                Scanner::new(scores.len()).strongest_step(&scan::running_sums(&scores));
            edges[index] = start + first.end;
        }
    }
}

/// Takes out the edges between levels that hardly differ, the weakest first.
fn prune(logs: &[f64], edges: &mut Vec<usize>, least_step: f64) {
    let noise = scan::noise(logs);
    let median = |start, end| stats::median(&stats::sorted(&logs[start..end])).unwrap_or_default();
    let excess = |ends: &[usize]| {
        let step = (median(ends[1], ends[2]) - median(ends[0], ends[1])).abs();
        let variance = 1.0 / (ends[1] - ends[0]) as f64 + 1.0 / (ends[2] - ends[1]) as f64;
        step - least_step.max(LEAST_ERRORS * noise * variance.sqrt())
    };
    let weakest = |edges: &[usize]| {
        let weak = edges.windows(3).map(excess).enumerate().filter(|&(_, excess)| excess <= 0.0);
        weak.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index + 1)
    };
    while let Some(index) = weakest(edges) {
        edges.remove(index);
    }
}
