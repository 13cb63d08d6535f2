//! Decides how many rounds a sample has, when warm-up is over, and when there are samples enough.

use std::time::Duration;

use bench_defs::Request;
use results::stats::{MIN_SAMPLES, Summary};

use super::fixture::Work;

/// Sampling may stop once the interval of the median is within this fraction of it.
pub const PRECISION: f64 = 0.01;
/// Fewer samples than this may agree by luck, so they must agree four times as closely.
const ENOUGH_SAMPLES: usize = 10;
const PRECISION_OF_FEW: f64 = PRECISION / 4.0;
const MAX_SAMPLES: usize = 1000;
pub const MAX_SINGLES: u64 = 1000;
/// The most that one sample grows over the last, which bounds the harm of a misleadingly quick one.
const MAX_GROWTH: u64 = 16;
/// A sample that does not fill its window lasts so many round trips, since it ends with an idle one.
const ROUND_TRIPS: f64 = 30.0;
/// The longest that a sample is made for the sake of a steady flow, and that single rounds go on.
const LONG_BUDGETS: f64 = 4.0;
/// The share of the wanted rounds that ends warm-up.
const NEAR_ENOUGH: f64 = 0.7;
/// Under this share of them, the samples were sized on a hiccup, and warm-up starts again.
const FAR_TOO_FEW: f64 = 0.2;

/// How a point is sampled, which depends on its path and not on its benchmark.
#[derive(Clone, Copy, Debug)]
pub struct Pacing {
    /// Report the time of a round rather than a rate, and end with single rounds.
    pub latency: bool,
    /// The transport tries out ways to run before the first sample.
    pub tunes: bool,
    /// How long the point may go on sampling.
    pub budget: Duration,
    /// How many samples the point's budget should hold. It sizes the sample.
    pub samples_per_budget: u32,
    /// How many windows a sample should have.
    pub windows: u64,
    /// The seconds that the path takes for one small operation.
    pub round_trip: f64,
    /// Fewer rounds than this could pass as a burst, at more than the path's lasting rate.
    pub steady_rounds: u64,
}

impl Pacing {
    /// For work that stays on a host.
    pub fn new(latency: bool, budget: Duration) -> Self {
        Self {
            latency,
            tunes: false,
            budget,
            samples_per_budget: 30,
            windows: 1,
            round_trip: 0.0,
            steady_rounds: 0,
        }
    }
}

/// Rounds of one flow, and the seconds that they took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lap {
    pub rounds: u64,
    pub seconds: f64,
}

impl Lap {
    pub fn seconds_per_round(self) -> f64 {
        self.seconds / self.rounds as f64
    }

    fn add(&mut self, other: Self) {
        self.rounds += other.rounds;
        self.seconds += other.seconds;
    }
}

/// One or more batches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub own: Lap,
    /// The other direction under `--bidir`. Otherwise it has no rounds.
    pub reverse: Lap,
    /// The seconds that it took with its resets and checks.
    pub elapsed: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// So many of the rounds that the user set for warm-up are left.
    AskedWarmUp(u64),
    Sizing,
    Sampling,
}

pub struct Sampler {
    work: Work,
    pacing: Pacing,
    budget: f64,
    /// The rounds that the user set for a sample.
    fixed: Option<u64>,
    /// With both counts given there is nothing to find out.
    sized_by_user: bool,
    state: State,
    rounds: u64,
    /// The batches so far of the sample in hand.
    partial: Sample,
    samples: Vec<Sample>,
}

impl Sampler {
    pub fn new(work: Work, pacing: Pacing, request: &Request) -> Self {
        let asked = |rounds: u64| rounds.saturating_mul(work.parts).min(work.max_rounds);
        let fixed = request.iters.map(asked);
        let sized_by_user = fixed.is_some() && request.warmup_iters.is_some();
        let first = work.rounds_per_reset.map_or(1, |rounds| rounds * work.parts);
        let state = match request.warmup_iters {
            Some(rounds @ 1..) => State::AskedWarmUp(asked(rounds)),
            _ if sized_by_user => State::Sampling,
            _ => State::Sizing,
        };
        Self {
            work,
            pacing,
            budget: pacing.budget.as_secs_f64(),
            fixed,
            sized_by_user,
            state,
            rounds: fixed.map_or(first, |all| if sized_by_user { all } else { all.min(first) }),
            partial: Sample::default(),
            samples: Vec::new(),
        }
    }

    /// The rounds of the next batch.
    pub fn next_batch(&self) -> u64 {
        let left = match self.state {
            State::AskedWarmUp(left) => left,
            _ => self.rounds - self.partial.own.rounds,
        };
        left.min(self.work.largest_batch())
    }

    pub fn is_warm(&self) -> bool {
        self.state == State::Sampling
    }

    pub fn wants_more(&self, elapsed: Duration) -> bool {
        let within = if self.samples.len() < ENOUGH_SAMPLES { PRECISION_OF_FEW } else { PRECISION };
        let precise = || self.summary().is_some_and(|summary| summary.is_within(within));
        match self.samples.len() {
            ..MIN_SAMPLES => true,
            MAX_SAMPLES.. => false,
            _ if self.partial.own.rounds > 0 => elapsed.as_secs_f64() < self.budget,
            _ => elapsed.as_secs_f64() < self.budget && !precise(),
        }
    }

    /// Takes the batch that [`Self::next_batch`] asked for. It counts only if every origin was warm.
    pub fn record(&mut self, batch: Sample, all_warm: bool) {
        if let State::AskedWarmUp(left) = self.state {
            self.state = match left - batch.own.rounds {
                0 if self.sized_by_user => State::Sampling,
                0 => State::Sizing,
                left => State::AskedWarmUp(left),
            };
            return;
        }
        if self.is_warm() && !all_warm {
            self.partial = Sample::default();
            return;
        }
        self.partial.own.add(batch.own);
        self.partial.reverse.add(batch.reverse);
        self.partial.elapsed += batch.elapsed;
        if self.partial.own.rounds < self.rounds {
            return;
        }

        let sample = std::mem::take(&mut self.partial);
        if let Some(rounds) = self.more_rounds(sample) {
            self.rounds = rounds;
            self.state = State::Sizing;
            self.samples.clear();
        } else if self.is_warm() {
            self.samples.push(sample);
        } else {
            self.state = State::Sampling;
        }
    }

    /// The rounds to go on with, if `sample` was too short.
    fn more_rounds(&self, sample: Sample) -> Option<u64> {
        let most = self.rounds.saturating_mul(MAX_GROWTH);
        let rounds = match self.fixed {
            Some(fixed) => fixed.min(most),
            None => self.in_whole_windows(self.wanted_rounds(sample)?.min(most)),
        };
        Some(rounds.min(self.work.max_rounds)).filter(|&rounds| rounds > self.rounds)
    }

    /// The rounds that a sample should have, unless `sample` is near enough to that.
    fn wanted_rounds(&self, sample: Sample) -> Option<u64> {
        // Batches that each need a reset are short, and most of their time goes on that.
        let seconds =
            if self.work.rounds_per_reset.is_some() { sample.elapsed } else { sample.own.seconds };
        let rounds = self.rounds as f64;
        let rounds_in = |duration: f64| rounds * duration / seconds;

        let for_the_clock = rounds_in(self.budget / f64::from(self.pacing.samples_per_budget));
        let for_a_steady_flow =
            rounds_in(LONG_BUDGETS * self.budget).min(self.pacing.steady_rounds as f64);
        let windows = self.pacing.windows as f64;
        let for_the_windows = rounds_in(windows * LONG_BUDGETS * self.budget).min(windows);
        let wanted = for_the_clock.max(for_a_steady_flow).max(for_the_windows);
        let too_short = rounds < wanted * if self.is_warm() { FAR_TOO_FEW } else { NEAR_ENOUGH };

        let window = windows * self.work.window_rounds as f64;
        let for_the_round_trip = rounds_in(windows * ROUND_TRIPS * self.pacing.round_trip);
        let mostly_idle = rounds < window.min(NEAR_ENOUGH * for_the_round_trip);
        let wanted = wanted.max(window.min(for_the_round_trip));
        (too_short || mostly_idle).then_some(wanted.ceil() as u64)
    }

    /// A last window that is partly filled would take as long as a full one.
    fn in_whole_windows(&self, rounds: u64) -> u64 {
        match self.work.rounds_per_reset {
            Some(batch) => rounds.next_multiple_of(batch * self.work.parts),
            None if rounds < self.work.window_rounds => rounds,
            None => rounds.next_multiple_of(self.work.window_rounds),
        }
    }

    /// Of the seconds of a round.
    fn summary(&self) -> Option<Summary> {
        let rounds = self.samples.iter().map(|sample| sample.own.seconds_per_round());
        Summary::of(&rounds.collect::<Vec<_>>())
    }

    /// The rounds of the next batch in which each is timed alone, and whether it is wanted: there
    /// are as many such rounds as may be, unless that takes several budgets.
    pub fn next_singles(&self, taken: usize, elapsed: Duration) -> (u64, bool) {
        let patience = LONG_BUDGETS * self.budget;
        let has_time = taken < MIN_SAMPLES || elapsed.as_secs_f64() < patience;
        if let Some(batch) = self.work.rounds_per_reset {
            return (batch, taken < MAX_SINGLES as usize && has_time);
        }
        let round = self.summary().map_or(f64::INFINITY, |summary| summary.median);
        let wanted = ((patience / round) as u64).clamp(MIN_SAMPLES as u64, MAX_SINGLES);
        let left = wanted.saturating_sub(taken as u64);
        (left.min(self.work.largest_batch()), left > 0 && has_time)
    }

    pub fn into_samples(self) -> Vec<Sample> {
        self.samples
    }
}
