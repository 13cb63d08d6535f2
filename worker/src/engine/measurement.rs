//! Derives a point's figures from its samples.

use results::stats::{Summary, percentile, sorted};
use results::{Point, Singles, Status, Unit};

use super::pacer::PRECISION;
use super::{Timing, Work};

/// Under this many seconds, starting and stopping a clock is more than a hundredth of a sample.
const SHORTEST_SAMPLE: f64 = 5e-6;

/// Verified samples of one point.
#[derive(Debug)]
pub struct Measurement {
    pub(super) work: Work,
    pub(super) rounds: u64,
    pub(super) seconds: Vec<f64>,
    pub(super) singles: Option<Timing>,
}

impl Measurement {
    /// The seconds of the quickest round.
    pub fn best_round(&self) -> f64 {
        self.seconds.iter().copied().fold(f64::INFINITY, f64::min) / self.rounds as f64
    }

    /// `point` with its figures filled in.
    pub fn describe(&self, mut point: Point) -> Point {
        let Work { bytes, operations, latency, .. } = self.work;
        let figure = |&seconds: &f64| match seconds / self.rounds as f64 {
            round if latency => round * 1e6,
            round => bytes as f64 / round / 1e9,
        };
        let samples: Vec<f64> = self.seconds.iter().map(figure).collect();
        let summary =
            Summary::of(&samples).filter(|_| self.seconds.iter().all(|&seconds| seconds > 0.0));
        let Some(summary) = summary else {
            return point.failed(
                "a sample was too short for the clock to see; raise --iters or leave it out",
            );
        };
        let rounds_per_second =
            if latency { 1e6 / summary.median } else { summary.median * 1e9 / bytes as f64 };
        if self.rounds as f64 / rounds_per_second < SHORTEST_SAMPLE
            && self.rounds < self.work.max_rounds
        {
            let remedy = "raise --iters or leave it out";
            point.warnings.push(format!(
                "a sample is so short that the clock's own cost shows in it; {remedy}"
            ));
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
            rounds_per_sample: Some(self.rounds),
            samples,
            singles: self.singles.as_ref().and_then(singles),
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
