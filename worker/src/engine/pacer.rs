//! Decides how many rounds a batch has, when warm-up is over, and when there are samples enough.

use std::time::Duration;

use bench_defs::Request;
use results::stats::{MIN_SAMPLES, Summary};

use super::Work;

/// Sampling may stop once the interval of the median is within this fraction of it.
pub const PRECISION: f64 = 0.01;
/// Fewer samples than this may agree by luck, so they end a point only when its time is up.
const ENOUGH_SAMPLES: usize = 10;
const MAX_SAMPLES: usize = 1000;
pub const MAX_SINGLES: u64 = 1000;
/// The most that one batch grows over the last, which bounds the harm of a misleadingly quick one.
const MAX_GROWTH: f64 = 16.0;

pub struct Pacer {
    budget: Duration,
    /// The seconds that a sample should last.
    aim: f64,
    /// The rounds that the user set for a sample.
    fixed: Option<u64>,
    /// The rounds that the user set for warm-up, until they have run.
    warm_up: Option<u64>,
    max_rounds: u64,
    rounds: u64,
    warm: bool,
    seconds: Vec<f64>,
}

impl Pacer {
    pub fn new(work: &Work, request: &Request) -> Self {
        let capped = |rounds: u64| rounds.min(work.max_rounds);
        let fixed = request.iters.map(capped);
        // With both counts given there is nothing to find out.
        let known = fixed.filter(|_| request.warmup_iters.is_some());
        Self {
            budget: request.budget,
            aim: request.budget.as_secs_f64() / f64::from(work.samples_per_budget),
            fixed,
            warm_up: request.warmup_iters.filter(|&rounds| rounds > 0).map(capped),
            max_rounds: fixed.unwrap_or(work.max_rounds),
            rounds: known.unwrap_or(1),
            warm: known.is_some(),
            seconds: Vec::new(),
        }
    }

    /// The rounds of the next batch.
    pub fn rounds(&self) -> u64 {
        self.warm_up.unwrap_or(self.rounds)
    }

    pub fn is_warm(&self) -> bool {
        self.warm && self.warm_up.is_none()
    }

    pub fn wants_more(&self, elapsed: Duration) -> bool {
        let precise =
            || Summary::of(&self.seconds).is_some_and(|summary| summary.is_within(PRECISION));
        match self.seconds.len() {
            ..MIN_SAMPLES => true,
            MAX_SAMPLES.. => false,
            taken => elapsed < self.budget && !(taken >= ENOUGH_SAMPLES && precise()),
        }
    }

    /// Takes the time of the batch that [`Self::rounds`] asked for. It is a sample only if `all_warm`.
    pub fn record(&mut self, seconds: f64, all_warm: bool) {
        if self.warm_up.take().is_some() {
            return;
        }
        // A batch that was sized on a hiccup proves too short later. All that came before it was warm-up.
        let least = self.aim * if self.warm { 0.2 } else { 0.7 };
        if self.rounds < self.max_rounds && (self.fixed.is_some() || seconds < least) {
            let growth = if self.fixed.is_some() {
                MAX_GROWTH
            } else {
                (self.aim / seconds).min(MAX_GROWTH)
            };
            self.rounds = ((self.rounds as f64 * growth).ceil() as u64).min(self.max_rounds);
            self.warm = false;
            self.seconds.clear();
        } else if std::mem::replace(&mut self.warm, true) && all_warm {
            self.seconds.push(seconds);
        }
    }

    /// How many rounds to time one by one: as many as may be, unless that would take several budgets.
    pub fn singles(&self) -> u64 {
        let round = Summary::of(&self.seconds)
            .map_or(f64::INFINITY, |summary| summary.median / self.rounds as f64);
        ((4.0 * self.budget.as_secs_f64() / round) as u64).clamp(MIN_SAMPLES as u64, MAX_SINGLES)
    }

    /// The rounds in a sample, and each sample's seconds.
    pub fn into_samples(self) -> (u64, Vec<f64>) {
        (self.rounds, self.seconds)
    }
}
