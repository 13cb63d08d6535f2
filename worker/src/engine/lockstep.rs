//! The PEs of a point move in lock step: agree on the batch, reset, barrier, run, barrier, verify.
//! Every batch is verified, warm-up included.

use std::time::Instant;

use anyhow::Result;
use bench_defs::Request;
use results::protocol::Phase;

use super::fixture::{Batch, Fixture, Pass, Timing, Work};
use super::measurement::Measurement;
use super::participants::{Carrier, Participants, SyncState};
use super::sampler::{Lap, MAX_SINGLES, Pacing, Sample, Sampler};
use crate::heartbeat;
use crate::idle::{self, Nap};
use crate::skip::Skip;

/// Measures one point. `Ok(None)` on a PE that does not lead; `Err` holds the first fault in its group.
/// A PE that could not make its `fixture` keeps step all the same.
pub fn measure(
    participants: &Participants,
    carrier: &dyn Carrier,
    fixture: Result<&mut dyn Fixture, Skip>,
    work: Work,
    pacing: Pacing,
    request: &Request,
) -> Result<Option<Measurement>, Skip> {
    let mut point = Lockstep { participants, carrier, fixture, work, serial: 0, out: false };
    point.batch(Pass::Audit, SyncState::asking(work.audit_rounds.unwrap_or(0)), Phase::WarmUp);
    // No origin may touch a buffer while its target is still checking the audit.
    point.exchange(SyncState::default(), Wait::Idle);
    if pacing.tunes && point.issues() {
        let batch = Batch::unchecked(Pass::Tune, 1, participants.ranks);
        point.attempt(Phase::WarmUp, |fixture| fixture.run(&batch));
    }

    let mut sampler = Sampler::new(work, pacing, request);
    point.take_samples(&mut sampler);
    let singles = point.take_singles(&sampler, pacing.latency || work.times_singles);
    let samples = sampler.into_samples();
    point.finish()?;
    Ok(participants.leads.then_some(Measurement {
        work,
        latency: pacing.latency,
        samples,
        singles,
    }))
}

/// What a PE does until the others come.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// It sleeps if it has nothing to serve.
    Idle,
    /// It spins, to leave at once.
    Prompt,
    /// It goes on issuing.
    Loaded,
}

/// What came of one batch on this PE.
struct Outcome {
    timing: Timing,
    sample: Sample,
    /// Every origin had warmed up.
    all_warm: bool,
}

struct Lockstep<'a, 'b> {
    participants: &'a Participants<'a>,
    carrier: &'a dyn Carrier,
    /// Its fault takes its place.
    fixture: Result<&'b mut dyn Fixture, Skip>,
    work: Work,
    serial: u64,
    /// A member of this PE's group has failed. The PE keeps step for the sake of other groups, but does nothing.
    out: bool,
}

impl Lockstep<'_, '_> {
    fn is_leading(&self) -> bool {
        self.participants.leads && !self.out && self.fixture.is_ok()
    }

    fn issues(&self) -> bool {
        self.participants.leads || self.participants.as_one
    }

    fn take_samples(&mut self, sampler: &mut Sampler) {
        let started = Instant::now();
        loop {
            let wish = SyncState {
                more: sampler.wants_more(started.elapsed()),
                cold: !sampler.is_warm(),
                ..SyncState::asking(sampler.next_batch())
            };
            let phase = if wish.cold { Phase::WarmUp } else { Phase::Timing };
            let Some(outcome) = self.batch(Pass::Timed, wish, phase) else { return };
            if self.is_leading() {
                sampler.record(outcome.sample, outcome.all_warm);
            }
        }
    }

    fn take_singles(&mut self, sampler: &Sampler, wanted: bool) -> Timing {
        let started = Instant::now();
        let mut all = Timing::default();
        loop {
            let (rounds, more) = sampler.next_singles(all.singles.len(), started.elapsed());
            let wish = SyncState { more: more && wanted, ..SyncState::asking(rounds) };
            let Some(outcome) = self.batch(Pass::Singles, wish, Phase::Timing) else { return all };
            if self.is_leading() && outcome.timing.singles.is_empty() {
                self.fixture = Err(Skip::failed("the benchmark timed no single rounds"));
            }
            all.singles.extend(outcome.timing.singles);
            all.singles.truncate(MAX_SINGLES as usize);
            all.clock_overhead = outcome.timing.clock_overhead;
        }
    }

    fn attempt<T>(
        &mut self,
        phase: Phase,
        step: impl FnOnce(&mut dyn Fixture) -> Result<T>,
    ) -> Option<T> {
        heartbeat::enter(phase);
        let fixture = self.fixture.as_mut().ok().filter(|_| !self.out)?;
        step(*fixture).map_err(|error| self.fixture = Err(error.into())).ok()
    }

    /// A barrier that carries everyone's state.
    fn exchange(&mut self, state: SyncState, wait: Wait) -> Vec<SyncState> {
        let state = SyncState { failed: self.fixture.is_err(), ..state };
        let Some(peers) = self.participants.peers else { return vec![state] };
        let nap = Nap::start();
        let all = peers.synchronize(state, &mut || {
            if wait == Wait::Loaded
                && self.fixture.is_ok()
                && let Err(error) = self.carrier.keep_loaded()
            {
                self.fixture = Err(error.into());
            }
            if self.carrier.progress() || wait != Wait::Idle { idle::spin() } else { nap.take() }
        });
        self.out = self.participants.group.iter().any(|&member| all[member].failed);
        all
    }

    /// Runs a batch if any member wants one.
    fn batch(&mut self, pass: Pass, wish: SyncState, phase: Phase) -> Option<Outcome> {
        let Participants { ranks, own, group, reverse, as_one, .. } = self.participants;
        let carrier = self.carrier;
        let began = Instant::now();
        let wish = if self.is_leading() { wish } else { SyncState::default() };
        let wishes = self.exchange(wish, Wait::Idle);
        if !wishes.iter().any(|wish| wish.more) {
            return None;
        }
        self.serial += 1;
        let mut all_rounds: Vec<u64> = wishes.iter().map(|wish| wish.rounds).collect();
        if *as_one {
            group.iter().for_each(|&member| all_rounds[member] = wishes[group[0]].rounds);
        }
        if self.work.in_step {
            let origins = group.iter().filter(|&&member| wishes[member].rounds > 0);
            let fewest = origins.clone().map(|&member| wishes[member].rounds).min().unwrap_or(0);
            origins.for_each(|&member| all_rounds[member] = fewest);
        }
        let rounds = all_rounds[*own];
        let is_needed = self.work.target_takes_part && group.iter().any(|&m| all_rounds[m] > 0);
        let mut batch =
            Batch { pass, serial: self.serial, rounds, ranks, all_rounds, checksums: Vec::new() };

        self.attempt(Phase::Reset, |fixture| {
            fixture.reset(&batch)?;
            carrier.synchronize()
        });
        // Those that run must leave this barrier together.
        let runs = rounds > 0 || is_needed;
        self.exchange(SyncState::default(), if runs { Wait::Prompt } else { Wait::Idle });
        let started = Instant::now();
        let timing = self.attempt(phase, |fixture| runs.then(|| fixture.run(&batch)).transpose());
        let timing = timing.flatten().unwrap_or_default();
        let ran = self.wait_for_all(&timing, pass, started);

        batch.checksums = ran.iter().map(|state| state.checksum).collect();
        self.attempt(Phase::Verification, |fixture| {
            carrier.synchronize()?;
            fixture.verify(&batch)
        });
        let lap =
            |member: usize| Lap { rounds: batch.all_rounds[member], seconds: ran[member].seconds };
        let sample = Sample {
            own: lap(*own),
            reverse: reverse.map(lap).unwrap_or_default(),
            elapsed: began.elapsed().as_secs_f64(),
        };
        Some(Outcome { timing, sample, all_warm: wishes.iter().all(|wish| !wish.cold) })
    }

    /// Every member's checksum, and the seconds that count for its rounds.
    fn wait_for_all(&mut self, timing: &Timing, pass: Pass, started: Instant) -> Vec<SyncState> {
        let Participants { group, together, take_turns, as_one, .. } = self.participants;
        let mut seconds = timing.seconds;
        let mut wait = Wait::Idle;
        if *take_turns {
            // Origins that take turns on a core or a GPU would each time only their own turn, and seem to add up.
            self.exchange(SyncState::default(), Wait::Prompt);
            seconds = if self.issues() { started.elapsed().as_secs_f64() } else { 0.0 };
        } else if *together && self.is_leading() && pass != Pass::Audit {
            wait = Wait::Loaded;
        }
        let mine = SyncState { seconds, checksum: timing.checksum, ..SyncState::default() };
        let mut all = self.exchange(mine, wait);
        let counts = |member: &usize| *take_turns || (*as_one && group.contains(member));
        let slowest = (0..all.len()).filter(counts).map(|m| all[m].seconds).fold(0.0, f64::max);
        all.iter_mut().for_each(|state| state.seconds = state.seconds.max(slowest));
        all
    }

    fn finish(mut self) -> Result<(), Skip> {
        heartbeat::enter(Phase::Gathering);
        if !self.exchange(SyncState::default(), Wait::Idle).iter().any(|state| state.failed) {
            return Ok(());
        }
        let Some(peers) = self.participants.peers else { return self.fixture.map(drop) };
        let mut faults = peers.share_faults(self.fixture.err());
        self.participants.group.iter().find_map(|&member| faults[member].take()).map_or(Ok(()), Err)
    }
}
