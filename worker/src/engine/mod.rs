//! Turns a benchmark's reset, run and verify into a verified measurement.
//!
//! The PEs of a point move in lock step: agree on the batch, reset, barrier, run, barrier, verify.
//! Every batch is verified, warm-up included.

mod crew;
mod measurement;
mod pacer;

use std::time::{Duration, Instant};

use anyhow::Result;
use bench_defs::Request;
use results::protocol::Phase;

pub use self::crew::Crew;
use self::crew::Signal;
pub use self::measurement::Measurement;
pub use self::pacer::MAX_SINGLES;
use self::pacer::Pacer;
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
    /// The most rounds in a batch, whatever the user asks: 1 where a round uses up what the reset prepared.
    pub max_rounds: u64,
    /// How many samples the point's budget should hold. It sizes the batch.
    pub samples_per_budget: u32,
}

impl Work {
    pub fn bandwidth(bytes: u64) -> Self {
        let (operations, audit_rounds) = (None, None);
        Self {
            bytes,
            operations,
            latency: false,
            audit_rounds,
            max_rounds: 1 << 40,
            samples_per_budget: 30,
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
    point.exchange(Signal::default(), false);
    if crew.issues {
        point.attempt(Phase::WarmUp, |trial| trial.tune());
    }

    let started = Instant::now();
    let mut pacer = Pacer::new(&work, request);
    loop {
        let wish = Signal {
            more: pacer.wants_more(started.elapsed()),
            cold: !pacer.is_warm(),
            ..Signal::asking(pacer.rounds())
        };
        let phase = if wish.cold { Phase::WarmUp } else { Phase::Timing };
        let Some((timing, all_warm)) = point.batch(Pass::Timed, wish, phase) else { break };
        if point.is_issuing() {
            pacer.record(timing.seconds, all_warm);
        }
    }

    let singles = Signal::asking(pacer.singles());
    let singles =
        work.latency.then(|| point.batch(Pass::Singles, singles, Phase::Timing)).flatten();
    let (rounds, seconds) = pacer.into_samples();
    let singles = singles.map(|(timing, _)| timing);
    point.finish().map(|()| crew.issues.then_some(Measurement { work, rounds, seconds, singles }))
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

    fn exchange(&mut self, signal: Signal, prompt: bool) -> Vec<Signal> {
        let signal = if self.is_issuing() { signal } else { Signal::default() };
        let all = self.crew.exchange(
            Signal { failed: self.fault.is_some(), ..signal },
            prompt,
            self.trial,
        );
        self.out = self.crew.group.iter().any(|&member| all[member].failed);
        all
    }

    /// Runs a batch if any member wants one. Gives its timing, and whether every origin had warmed up.
    fn batch(&mut self, pass: Pass, wish: Signal, phase: Phase) -> Option<(Timing, bool)> {
        let wishes = self.exchange(wish, false);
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
        self.exchange(Signal::default(), self.crew.issues);
        let started = Instant::now();
        let mut timing = self
            .attempt(
                phase,
                |trial| if rounds > 0 { trial.run(&batch) } else { Ok(Timing::default()) },
            )
            .unwrap_or_default();
        let ran = self.exchange(
            Signal { seconds: timing.seconds, checksum: timing.checksum, ..Signal::default() },
            self.crew.take_turns,
        );
        timing.seconds = self.seconds(&ran, started.elapsed());

        batch.checksums = ran.iter().map(|signal| signal.checksum).collect();
        self.attempt(Phase::Verification, |trial| trial.verify(&batch));
        Some((timing, wishes.iter().all(|wish| !wish.cold)))
    }

    /// The time that counts for this PE's rounds.
    fn seconds(&mut self, ran: &[Signal], until_all_were_done: Duration) -> f64 {
        let longest = |signals: &mut dyn Iterator<Item = &Signal>| {
            signals.fold(0.0, |most, s| s.seconds.max(most))
        };
        if !self.crew.take_turns {
            return longest(&mut self.crew.clock.iter().map(|&member| &ran[member]));
        }
        // Origins that take turns on a core or a GPU would each time only their own turn, and seem to add up.
        let mine = Signal { seconds: until_all_were_done.as_secs_f64(), ..Signal::default() };
        longest(&mut self.exchange(mine, false).iter())
    }

    fn finish(mut self) -> Result<(), String> {
        pulse::enter(Phase::Gathering);
        if !self.exchange(Signal::default(), false).iter().any(|signal| signal.failed) {
            return Ok(());
        }
        let mut faults = self.crew.share(self.fault);
        self.crew.group.iter().find_map(|&member| faults[member].take()).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests;
