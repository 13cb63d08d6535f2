//! One member's part in one collective at one size.

use anyhow::{Result, bail, ensure};
use bench_defs::calls::Calls;
use bench_defs::collectives::Collective;
use bench_defs::numbers::Numbers;
use bench_defs::pairs::Pair;
use bench_defs::ramp::Span;
use bench_defs::request::Cache;
use bench_defs::size::MIB;
use results::Point;

use super::contents::{Contents, ramp};
use super::singles::Singles;
use super::staging::Staging;
use crate::context::Context;
use crate::engine::{Batch, Fixture, Pass, Timing, Work};
use crate::layout;
use crate::operations::GroupCalls;
use crate::skip::Skip;

/// The most output that a batch leaves to check, unless one call's is more.
const BATCH_BYTES: u64 = 32 * MIB;
const BATCH_CALLS: u64 = 1024;
/// Slots start on cache lines.
const ALIGNMENT: u64 = 64;
const AUDIT_CALLS: u64 = 3;

fn spacing(size: u64) -> u64 {
    size.max(1).next_multiple_of(ALIGNMENT)
}

fn slots(size: u64) -> u64 {
    (BATCH_BYTES / spacing(size)).clamp(1, BATCH_CALLS)
}

fn has_inputs(collective: Collective, in_place: bool) -> bool {
    !in_place && collective != Collective::Broadcast
}

fn all_slots_bytes(size: u64) -> u64 {
    layout::stride(slots(size) * spacing(size))
}

/// For the outputs, and then any inputs.
pub fn area_bytes(collective: Collective, size: u64, in_place: bool) -> u64 {
    all_slots_bytes(size) * if has_inputs(collective, in_place) { 2 } else { 1 }
}

pub struct Calling<'a> {
    cx: &'a Context<'a>,
    /// With no rounds or seed yet.
    calls: Calls,
    /// Every call after the audit has the same slot, as in OSU and nccl-tests.
    reuses_one_slot: bool,
    contents: Contents,
    staging: Staging,
    singles: Singles,
}

impl<'a> Calling<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        collective: Collective,
        size: u64,
        in_place: bool,
    ) -> Result<Self> {
        let request = &cx.session.request;
        let group = cx.set.group_comm.as_ref().expect("its scope is a group");
        let blocks = if collective.has_blocks() { group.size().into() } else { 1 };
        let grain = request.dtype.bytes() * blocks;
        let too_small = format!(
            "{collective} of {} on {} PEs needs at least {grain} B",
            request.dtype,
            group.size()
        );
        ensure!(size >= grain || collective == Collective::Barrier, Skip::waived(too_small));
        let calls = Calls {
            collective,
            dtype: request.dtype,
            size: size / grain * grain,
            ranks: group.size(),
            rank: group.rank(),
            seed: 0,
            input: has_inputs(collective, in_place)
                .then(|| cx.local_area() + all_slots_bytes(size)),
            output: cx.local_area(),
            spacing: spacing(size),
            slots: slots(size),
            rounds: 0,
            is_audit: false,
        };
        let numbers = Numbers::new(request.dtype, group.size());
        Ok(Self {
            cx,
            calls,
            // In place, a call's output would be the next one's input.
            reuses_one_slot: request.cache == Cache::Origin && !in_place,
            contents: Contents { numbers, element: request.dtype.bytes() as usize },
            staging: Staging::default(),
            singles: Singles::default(),
        })
    }

    fn calls(&self, batch: &Batch) -> Calls {
        let slots =
            if self.reuses_one_slot && batch.pass != Pass::Audit { 1 } else { self.calls.slots };
        let group = self.cx.set.own_pair().expect("only members measure");
        let seed = self.cx.seed(batch, group);
        let is_audit = batch.pass == Pass::Audit;
        Calls { seed, is_audit, rounds: batch.rounds, slots: slots.min(batch.rounds), ..self.calls }
    }

    /// The first and the last byte of the outputs' slots, as spans that hold nothing.
    fn bounds(calls: &Calls) -> [Span; 2] {
        let end = calls.output + (calls.slots - 1) * calls.spacing + calls.size;
        [calls.output, end].map(|offset| ramp(offset, 0, 0))
    }

    fn has_data(&self, batch: &Batch) -> bool {
        batch.rounds > 0 && self.calls.collective != Collective::Barrier
    }

    /// A broadcast's root leaves early, and PEs that share a core wait for their turns.
    fn could_show_a_late_member(&self) -> bool {
        self.calls.ranks > 2
            && self.calls.collective != Collective::Broadcast
            && !self.cx.set.take_turns
    }

    fn flow(&self, batch: &Batch) -> Pair {
        self.cx.outgoing(batch).expect("every member of a group issues")
    }
}

impl Fixture for Calling<'_> {
    fn work(&self) -> Work {
        let is_barrier = self.calls.collective == Collective::Barrier;
        Work {
            audit_rounds: Some(AUDIT_CALLS.min(self.calls.slots)),
            max_batch: (!self.reuses_one_slot && !is_barrier).then_some(self.calls.slots),
            times_singles: true,
            ..Work::new(self.calls.size.max(1))
        }
    }

    fn reset(&mut self, batch: &Batch) -> Result<()> {
        if !self.has_data(batch) {
            return Ok(());
        }
        let calls = self.calls(batch);
        self.cx.fill(&Self::bounds(&calls))?;
        self.staging.write(self.cx.transport()?.buffer(), &calls, |buffer| {
            for slot in 0..calls.slots {
                calls.outputs(slot).iter().try_for_each(|part| Contents::poison(buffer, part))?;
                calls.inputs(slot).iter().try_for_each(|part| self.contents.write(buffer, part))?;
            }
            Ok(())
        })
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let group = self.cx.set.group_comm.clone().expect("its scope is a group");
        let calls =
            GroupCalls { calls: self.calls(batch), flow: self.flow(batch), group: group.clone() };
        let mut timing = self.cx.issue(batch, calls)?;
        if batch.pass == Pass::Singles {
            timing.singles = self.singles.gather(&group, timing.singles);
            if self.could_show_a_late_member() {
                self.singles.time_barrier(&group);
            }
        }
        Ok(timing)
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        if !self.has_data(batch) {
            return Ok(());
        }
        let calls = self.calls(batch);
        let me = self.cx.session.rank();
        self.staging.check(self.cx.transport()?.buffer(), &calls, |buffer| {
            for slot in 0..calls.slots {
                for part in calls.outputs(slot) {
                    let Some(mut wrong) = self.contents.check(buffer, &part)? else { continue };
                    wrong.offset -= calls.output + slot * calls.spacing;
                    bail!(Skip::wrong_data(format!("PE {me}, call {slot}: wrong data at {wrong}")));
                }
            }
            Ok(())
        })?;
        self.cx.check(&Self::bounds(&calls)).map_err(|error| error.context(format!("PE {me}")))
    }

    fn annotate(&self, point: &mut Point) {
        let Calls { collective, size, ranks, .. } = self.calls;
        self.cx.mark_time_slices(point);
        if let Some((member, seconds)) = self.singles.late() {
            let late = &self.cx.session.placement(self.cx.set.own_group()[member]).pe;
            // With one digit, the sizes of a sweep share their warning.
            let digit = 10_f64.powf((seconds * 1e6).log10().floor());
            let gap = (seconds * 1e6 / digit).round() * digit;
            point.warnings.push(format!(
                "PE {} on {} is steadily late, by about {gap} us a call",
                late.rank, late.host
            ));
        }
        if collective == Collective::Barrier {
            point.time_us = point.value;
            return;
        }
        point.settings.cache =
            Some(if self.reuses_one_slot { Cache::Origin } else { Cache::Target });
        point.algbw = point.value;
        point.time_us = point.value.map(|rate| size as f64 / rate / 1e3);
        point.scale(collective.bus_factor(ranks));
    }
}
