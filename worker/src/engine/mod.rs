//! Turns a benchmark's reset, run and verify into a verified measurement.
//!
//! The PEs of a point move in lock step: agree on the batch, reset, barrier, run, barrier, verify.
//! Every batch is verified, warm-up included.

mod crew;
mod measurement;
mod sampler;

use std::time::Instant;

use anyhow::Result;
use bench_defs::Request;
use results::protocol::Phase;

pub use self::crew::Crew;
use self::crew::{Signal, Wait};
pub use self::measurement::Measurement;
pub use self::sampler::MAX_SINGLES;
use self::sampler::{Lap, Sample, Sampler};
use crate::pulse;

/// One PE's part in one point.
pub trait Trial {
    /// Tries out ways to run, and keeps the best. What it leaves in memory is neither timed nor checked.
    fn tune(&mut self) -> Result<()> {
        Ok(())
    }

    /// Puts fresh data, which depends on `batch.serial`, in place. Not timed.
    fn reset(&mut self, batch: &Batch) -> Result<()>;

    /// Does `batch.rounds` rounds, and times them up to their completion.
    fn run(&mut self, batch: &Batch) -> Result<Timing>;

    /// Checks what the batch left behind. Not timed.
    fn verify(&mut self, batch: &Batch) -> Result<()>;

    /// Issues a little more work like the last batch's, which is neither timed nor checked.
    fn keep_loaded(&mut self) {}

    /// Serves other PEs' operations while this one waits. False if they need no help, so that it may sleep.
    fn serve(&mut self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// A short batch in which every single operation leaves a trace of its own. Its time is not used.
    Audit,
    /// Warm-up or a sample.
    Timed,
    /// Each round is timed alone, into [`Timing::singles`].
    Singles,
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub pass: Pass,
    /// Counts the batches of a point.
    pub serial: u64,
    /// This PE's rounds; 0 on a PE that only is a target.
    pub rounds: u64,
    /// The rounds of every member of the crew.
    pub all_rounds: Vec<u64>,
    /// Their checksums, once the batch has run.
    pub checksums: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Timing {
    pub seconds: f64,
    /// The fetched values, folded.
    pub checksum: u64,
    /// For [`Pass::Singles`], the seconds of each round.
    pub singles: Vec<f64>,
    /// For [`Pass::Singles`], the seconds that reading the clock adds to each.
    pub clock_overhead: f64,
}

/// What one round amounts to. The engine derives every reported figure from this.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub bytes: u64,
    /// `None` where a rate of operations would mean nothing.
    pub operations: Option<u64>,
    /// Report the time of a round rather than a rate, and end with a [`Pass::Singles`].
    pub latency: bool,
    /// The rounds of the [`Pass::Audit`] that comes first, if there is one.
    pub audit_rounds: Option<u64>,
    /// The most rounds in a sample, whatever the user asks.
    pub max_rounds: u64,
    /// The rounds that one reset prepares, if they use it up. A sample is then several batches.
    pub rounds_per_reset: Option<u64>,
    /// So many of these rounds make one of those that the user counts.
    pub parts: u64,
    /// How many samples the point's budget should hold. It sizes the sample.
    pub samples_per_budget: u32,
    /// The fewest rounds that fill a whole number of windows.
    pub window_rounds: u64,
    /// How many windows a sample should have.
    pub windows: u64,
    /// The seconds that the path takes for one small operation.
    pub round_trip: f64,
    /// Fewer rounds than this could pass as a burst, at more than the path's lasting rate.
    pub steady_rounds: u64,
}

impl Work {
    pub fn bandwidth(bytes: u64) -> Self {
        Self {
            bytes,
            operations: None,
            latency: false,
            audit_rounds: None,
            max_rounds: 1 << 40,
            rounds_per_reset: None,
            parts: 1,
            samples_per_budget: 30,
            window_rounds: 1,
            windows: 1,
            round_trip: 0.0,
            steady_rounds: 0,
        }
    }
}

/// Measures one point. `Ok(None)` on a PE that only is a target; `Err` holds the first fault in its group.
pub fn measure(
    crew: &Crew,
    trial: &mut dyn Trial,
    work: Work,
    request: &Request,
) -> Result<Option<Measurement>, String> {
    let mut point = Lockstep { crew, trial, serial: 0, fault: None, out: false };
    if let Some(rounds) = work.audit_rounds {
        point.batch(Pass::Audit, Signal::asking(rounds), Phase::WarmUp);
    }
    // No origin may touch a buffer while its target is still checking the audit.
    point.exchange(Signal::default(), Wait::Idle);
    if crew.issues {
        point.attempt(Phase::WarmUp, |trial| trial.tune());
    }

    let mut sampler = Sampler::new(work, request);
    point.take_samples(&mut sampler);
    let singles = work.latency.then(|| point.take_singles(&sampler));
    let samples = sampler.into_samples();
    point.finish().map(|()| crew.issues.then_some(Measurement { work, samples, singles }))
}

/// What came of one batch on this PE.
struct Outcome {
    timing: Timing,
    sample: Sample,
    /// Every origin had warmed up.
    all_warm: bool,
}

struct Lockstep<'a> {
    crew: &'a Crew<'a>,
    trial: &'a mut dyn Trial,
    serial: u64,
    fault: Option<String>,
    /// A member of this PE's group has failed. The PE keeps step for the sake of other groups, but does nothing.
    out: bool,
}

impl Lockstep<'_> {
    fn is_issuing(&self) -> bool {
        self.crew.issues && !self.out
    }

    fn take_samples(&mut self, sampler: &mut Sampler) {
        let started = Instant::now();
        loop {
            let wish = Signal {
                more: sampler.wants_more(started.elapsed()),
                cold: !sampler.is_warm(),
                ..Signal::asking(sampler.next_batch())
            };
            let phase = if wish.cold { Phase::WarmUp } else { Phase::Timing };
            let Some(outcome) = self.batch(Pass::Timed, wish, phase) else { return };
            if self.is_issuing() {
                sampler.record(outcome.sample, outcome.all_warm);
            }
        }
    }

    fn take_singles(&mut self, sampler: &Sampler) -> Timing {
        let started = Instant::now();
        let mut all = Timing::default();
        loop {
            let (rounds, more) = sampler.next_singles(all.singles.len(), started.elapsed());
            let wish = Signal { more, ..Signal::asking(rounds) };
            let Some(outcome) = self.batch(Pass::Singles, wish, Phase::Timing) else { return all };
            all.singles.extend(outcome.timing.singles);
            all.singles.truncate(MAX_SINGLES as usize);
            all.clock_overhead = outcome.timing.clock_overhead;
        }
    }

    fn attempt<T>(
        &mut self,
        phase: Phase,
        step: impl FnOnce(&mut dyn Trial) -> Result<T>,
    ) -> Option<T> {
        pulse::enter(phase);
        if self.out {
            return None;
        }
        step(self.trial)
            .inspect_err(|error| (self.fault, self.out) = (Some(format!("{error:#}")), true))
            .ok()
    }

    fn exchange(&mut self, signal: Signal, wait: Wait) -> Vec<Signal> {
        let signal = if self.is_issuing() { signal } else { Signal::default() };
        let signal = Signal { failed: self.fault.is_some(), ..signal };
        let all = self.crew.exchange(signal, wait, self.trial);
        self.out = self.crew.group.iter().any(|&member| all[member].failed);
        all
    }

    /// Runs a batch if any member wants one.
    fn batch(&mut self, pass: Pass, wish: Signal, phase: Phase) -> Option<Outcome> {
        let began = Instant::now();
        let wishes = self.exchange(wish, Wait::Idle);
        if !wishes.iter().any(|wish| wish.more) {
            return None;
        }
        self.serial += 1;
        let all_rounds: Vec<u64> = wishes.iter().map(|wish| wish.rounds).collect();
        let rounds = all_rounds[self.crew.seat()];
        let mut batch =
            Batch { pass, serial: self.serial, rounds, all_rounds, checksums: Vec::new() };

        self.attempt(Phase::Reset, |trial| trial.reset(&batch));
        // Origins must leave this barrier together.
        self.exchange(Signal::default(), if self.crew.issues { Wait::Prompt } else { Wait::Idle });
        let started = Instant::now();
        let run = |trial: &mut dyn Trial| (rounds > 0).then(|| trial.run(&batch)).transpose();
        let timing = self.attempt(phase, run).flatten().unwrap_or_default();
        let ran = self.wait_for_all(&timing, pass, started);

        batch.checksums = ran.iter().map(|signal| signal.checksum).collect();
        self.attempt(Phase::Verification, |trial| trial.verify(&batch));
        let lap =
            |member: usize| Lap { rounds: batch.all_rounds[member], seconds: ran[member].seconds };
        let sample = Sample {
            own: lap(self.crew.seat()),
            reverse: self.crew.reverse.map(lap).unwrap_or_default(),
            elapsed: began.elapsed().as_secs_f64(),
        };
        Some(Outcome { timing, sample, all_warm: wishes.iter().all(|wish| !wish.cold) })
    }

    /// Every member's checksum, and the seconds that count for its rounds.
    fn wait_for_all(&mut self, timing: &Timing, pass: Pass, started: Instant) -> Vec<Signal> {
        let mine =
            Signal { seconds: timing.seconds, checksum: timing.checksum, ..Signal::default() };
        if !self.crew.take_turns {
            let loads = self.crew.together && self.is_issuing() && pass != Pass::Audit;
            return self.exchange(mine, if loads { Wait::Loaded } else { Wait::Idle });
        }
        // Origins that take turns on a core or a GPU would each time only their own turn, and seem to add up.
        self.exchange(Signal::default(), Wait::Prompt);
        let mine = Signal { seconds: started.elapsed().as_secs_f64(), ..mine };
        let all = self.exchange(mine, Wait::Idle);
        let seconds = all.iter().map(|signal| signal.seconds).fold(0.0, f64::max);
        all.into_iter().map(|signal| Signal { seconds, ..signal }).collect()
    }

    fn finish(mut self) -> Result<(), String> {
        pulse::enter(Phase::Gathering);
        if !self.exchange(Signal::default(), Wait::Idle).iter().any(|signal| signal.failed) {
            return Ok(());
        }
        let mut faults = self.crew.share(self.fault);
        self.crew.group.iter().find_map(|&member| faults[member].take()).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests;
