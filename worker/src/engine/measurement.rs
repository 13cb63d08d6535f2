//! Derives a point's figures from its samples.

use results::stats::{Summary, percentile, sorted};
use results::{Flow, Point, Singles, Status, Unit};

use super::fixture::{Timing, Work};
use super::sampler::{Lap, PRECISION, Sample};

/// Under this many seconds, starting and stopping a clock is more than a hundredth of a sample.
const SHORTEST_SAMPLE: f64 = 5e-6;

/// Verified samples of one point.
#[derive(Debug)]
pub struct Measurement {
    pub(super) work: Work,
    pub(super) samples: Vec<Sample>,
    pub(super) latency: bool,
    pub(super) singles: Timing,
}

impl Measurement {
    /// The seconds of the quickest round, as the user counts them.
    pub fn best_round(&self) -> f64 {
        let rounds = self.samples.iter().map(|sample| sample.own.seconds_per_round());
        rounds.fold(f64::INFINITY, f64::min) * self.work.parts as f64
    }

    /// The seconds of the median round.
    pub fn usual_round(&self) -> f64 {
        let rounds: Vec<f64> = self.samples.iter().map(|s| s.own.seconds_per_round()).collect();
        Summary::of(&rounds).map_or(0.0, |summary| summary.median)
    }

    /// The operations of a full batch.
    pub fn batch_operations(&self) -> u64 {
        let rounds = self.rounds().min(self.work.largest_batch());
        rounds.saturating_mul(self.work.operations.unwrap_or(1))
    }

    fn rounds(&self) -> u64 {
        self.samples[0].own.rounds
    }

    fn is_bidirectional(&self) -> bool {
        self.samples[0].reverse.rounds > 0
    }

    /// The rate or latency of one direction.
    fn figure(&self, lap: Lap) -> f64 {
        match lap.seconds_per_round() {
            round if self.latency => round * 1e6,
            round => self.work.bytes as f64 / round / 1e9,
        }
    }

    /// The rate of both directions together, or the latency of the slower one.
    fn total(&self, sample: &Sample) -> f64 {
        let own = self.figure(sample.own);
        match self.is_bidirectional() {
            false => own,
            true if self.latency => own.max(self.figure(sample.reverse)),
            true => own + self.figure(sample.reverse),
        }
    }

    /// Medians do not add up, so those of the two directions are scaled until they give `value`.
    fn directions(&self, point: &Point, value: f64) -> Vec<Flow> {
        let median = |lap: fn(&Sample) -> Lap| {
            let figures: Vec<f64> = self.samples.iter().map(|s| self.figure(lap(s))).collect();
            Summary::of(&figures).map_or(0.0, |summary| summary.median)
        };
        let own = median(|sample| sample.own);
        let reverse = median(|sample| sample.reverse);
        let scale = value / if self.latency { own.max(reverse) } else { own + reverse };
        let results::Key { origin, target, .. } = point.key;
        vec![
            Flow { origin, target, value: own * scale },
            Flow { origin: target, target: origin, value: reverse * scale },
        ]
    }

    /// `point` with its figures filled in.
    pub fn describe(&self, mut point: Point) -> Point {
        let Work { bytes, operations, .. } = self.work;
        let latency = self.latency;
        let samples: Vec<f64> = self.samples.iter().map(|sample| self.total(sample)).collect();
        let was_seen = samples.iter().all(|figure| figure.is_normal());
        let Some(summary) = Summary::of(&samples).filter(|_| was_seen) else {
            return point.failed(
                "a sample was too short for the clock to see; raise --iters or leave it out",
            );
        };
        let rounds_per_second =
            if latency { 1e6 / summary.median } else { summary.median * 1e9 / bytes as f64 };
        if self.rounds() as f64 / rounds_per_second < SHORTEST_SAMPLE
            && self.rounds() < self.work.max_rounds
        {
            let remedy = "raise --iters or leave it out";
            point.warnings.push(format!(
                "a sample is so short that the clock's own cost shows in it; {remedy}"
            ));
        }
        if self.is_bidirectional() {
            point.directions = self.directions(&point, summary.median);
        }
        Point {
            status: Status::Ok,
            reason: None,
            verified: true,
            value: Some(summary.median),
            unit: if latency { Unit::Microseconds } else { Unit::GigabytesPerSecond },
            ci_low: summary.interval.map(|(low, _)| low),
            ci_high: summary.interval.map(|(_, high)| high),
            mops: operations.map(|operations| operations as f64 * rounds_per_second / 1e6),
            noisy: !summary.is_within(PRECISION),
            rounds_per_sample: Some(self.rounds() / self.work.parts),
            samples,
            singles: singles(&self.singles),
            ..point
        }
    }
}

fn singles(timing: &Timing) -> Option<Singles> {
    // A tenth of a nanosecond is finer than a cycle, so rounding does not part p50 from the median.
    let microseconds = |seconds: f64| (seconds * 1e10).round() / 1e4;
    let samples: Vec<f64> = timing.singles.iter().copied().map(microseconds).collect();
    let sorted = sorted(&samples);
    Some(Singles {
        p50: percentile(&sorted, 50.0)?,
        p99: percentile(&sorted, 99.0).filter(|_| sorted.len() >= 100),
        clock_overhead: microseconds(timing.clock_overhead),
        samples,
    })
}
