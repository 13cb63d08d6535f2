//! The timed loops of the CPU transports.

use std::ops::Range;

use anyhow::Result;
use bench_defs::atomics::{self, AtomicModel, Layout, Operands};
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Op, Width, cache};
use strum::VariantArray;

use super::rma::{HostRma, Slot, Word};
use crate::engine::Timing;
use crate::engine::clock::{singly, together};
use crate::heartbeat;
use crate::transport::api::IssueMode;

/// Operations between signs of progress, where an operation is too quick to give one each.
const TICK_EVERY: u64 = 4096;

/// # Safety
/// `rma` must be connected and support the operation, and the batch must fit the target's buffer.
pub unsafe fn atomics<R: HostRma>(
    rma: &mut R,
    batch: &AtomicModel,
    rounds: Range<u64>,
    window: usize,
    mode: IssueMode,
) -> Result<Timing> {
    macro_rules! dispatch {
        ($($index:literal)*) => {
            match (batch.op as usize, batch.width) {
                $(($index, Width::Bits32) => Issuer::<R, u32, $index>::new(rma, batch).run(rounds, window, mode),
                  ($index, Width::Bits64) => Issuer::<R, u64, $index>::new(rma, batch).run(rounds, window, mode),)*
                _ => unreachable!("there are {} operations", Op::VARIANTS.len()),
            }
        };
    }
    dispatch!(0 1 2 3 4 5 6 7 8 9 10 11 12)
}

/// Issues the operation numbered `OP` on words of type `W`.
struct Issuer<'a, R, W, const OP: usize> {
    rma: &'a mut R,
    batch: AtomicModel,
    chained: bool,
    checksum: u64,
    slots: Vec<Slot<W>>,
}

impl<'a, R: HostRma, W: Word, const OP: usize> Issuer<'a, R, W, OP> {
    const OP: Op = Op::VARIANTS[OP];

    fn new(rma: &'a mut R, batch: &AtomicModel) -> Self {
        Self { rma, batch: *batch, chained: batch.is_chained(), checksum: 0, slots: Vec::new() }
    }

    #[inline(never)]
    fn run(mut self, rounds: Range<u64>, window: usize, mode: IssueMode) -> Result<Timing> {
        self.slots = vec![Slot::default(); window];
        let sets = Visits::new(self.batch.sets, self.batch.seed, mode);
        let timing = match mode {
            IssueMode::Singles => {
                let each = sets.order.iter().flat_map(|set| rounds.clone().map(move |r| (set, r)));
                singly(each, |(set, round)| {
                    self.one_by_one(std::slice::from_ref(set), round..round + 1, sets.apart)
                })
            }
            _ if window == 1 => together(|| self.one_by_one(&sets.order, rounds, sets.apart)),
            _ => together(|| self.windowed(&sets.order, rounds)),
        };
        if timing.is_err() {
            // Operations may still be in flight, and write their answers there.
            self.slots.leak();
        }
        Ok(Timing { checksum: self.checksum, ..timing? })
    }

    /// Calls `issue` with the offset and operands of each operation, and whether it may meet one in flight.
    #[inline(always)]
    fn each(
        batch: AtomicModel,
        sets: &[u64],
        rounds: Range<u64>,
        mut issue: impl FnMut(u64, Slot<W>, bool) -> Result<()>,
    ) -> Result<()> {
        let strides = batch.strides();
        let words_per_set = batch.words_per_set();
        for set in sets {
            for round in rounds.clone() {
                let mut word = set * words_per_set + round * strides.word_per_round;
                let mut step = round * strides.step_per_round;
                let revisits = round > rounds.start;
                let mut done = 0;
                while done < batch.ops_per_round {
                    let end = batch.ops_per_round.min(done + TICK_EVERY);
                    for i in done..end {
                        let Operands { value, compare } =
                            atomics::operands(Self::OP, W::WIDTH, batch.seed, word, step);
                        let slot = Slot {
                            value: W::cut(value),
                            compare: W::cut(compare),
                            fetched: W::default(),
                        };
                        let may_meet =
                            if i == 0 { revisits } else { batch.layout == Layout::OneWord };
                        issue(batch.offset + word * batch.spacing, slot, may_meet)?;
                        word += strides.word_per_op;
                        step += strides.step_per_op;
                    }
                    done = end;
                    heartbeat::tick();
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn folded(slot: &Slot<W>, chained: bool) -> u64 {
        let operands = Operands { value: slot.value.into(), compare: slot.compare.into() };
        match Self::OP {
            op if !op.fetches() => 0,
            op if atomics::depends_on_order(op) && chained => {
                atomics::link(op, W::WIDTH, slot.fetched.into(), operands)
            }
            _ => slot.fetched.into(),
        }
    }

    #[inline(always)]
    fn one_by_one(&mut self, sets: &[u64], rounds: Range<u64>, apart: bool) -> Result<()> {
        let Self { chained, mut checksum, .. } = *self;
        let rma = &mut *self.rma;
        let kept = self.slots.as_mut_ptr();
        Self::each(
            self.batch,
            sets,
            rounds,
            #[inline(always)]
            |offset, mut local, _| {
                // A slot that no library sees can stay in registers.
                let slot = if R::IMMEDIATE { &raw mut local } else { kept };
                // SAFETY: every offset is inside the buffer, and the slot rests until completion.
                unsafe {
                    slot.write(local);
                    rma.atomic(Self::OP, offset, slot)?;
                    if !R::IMMEDIATE {
                        rma.complete()?;
                        heartbeat::tick();
                    }
                    checksum = checksum.wrapping_add(Self::folded(&*slot, chained));
                }
                if apart {
                    stop_speculation();
                }
                Ok(())
            },
        )?;
        self.checksum = checksum;
        Ok(())
    }

    fn windowed(&mut self, sets: &[u64], rounds: Range<u64>) -> Result<()> {
        let needs_order = self.batch.ordered && atomics::depends_on_order(Self::OP);
        let window = self.slots.len();
        let slots = self.slots.as_mut_ptr();
        let mut in_flight = 0;
        Self::each(
            self.batch,
            sets,
            rounds,
            #[inline(always)]
            |offset, slot, may_overtake| {
                if needs_order && may_overtake && in_flight > 0 {
                    self.rma.fence()?;
                }
                // SAFETY: every offset is inside the buffer. The slot is below `window`,
                // and is not used again before `drain`.
                unsafe {
                    slots.add(in_flight).write(slot);
                    self.rma.atomic(Self::OP, offset, slots.add(in_flight))?;
                }
                in_flight += 1;
                if in_flight == window {
                    self.drain(std::mem::take(&mut in_flight))
                } else {
                    Ok(())
                }
            },
        )?;
        if in_flight > 0 { self.drain(in_flight) } else { Ok(()) }
    }

    fn drain(&mut self, in_flight: usize) -> Result<()> {
        self.rma.complete()?;
        heartbeat::tick();
        let folded = self.slots[..in_flight].iter().map(|slot| Self::folded(slot, self.chained));
        self.checksum = folded.fold(self.checksum, u64::wrapping_add);
        Ok(())
    }
}

/// # Safety
/// `rma` must be connected, and the batch must fit the target's buffer and this PE's own at `buffer`.
pub unsafe fn transfers<R: HostRma>(
    rma: &mut R,
    batch: &Transfers,
    buffer: *mut u8,
    mode: IssueMode,
) -> Result<Timing> {
    let Transfers { direction, local, remote, size, spacing, rounds, window, .. } = *batch;
    let slots = Visits::new(batch.slots.min(rounds), batch.seed, mode);
    let mut next = 0;
    let mut burst = |count: u64| {
        for _ in 0..count {
            let at = slots.order[next] * spacing;
            // SAFETY: every slot is inside both buffers.
            unsafe {
                let here = buffer.wrapping_add((local + at) as usize);
                match direction {
                    Direction::Put => rma.put(here, remote + at, size),
                    Direction::Get => rma.get(here, remote + at, size),
                }?;
            }
            next = if next + 1 == slots.order.len() { 0 } else { next + 1 };
        }
        heartbeat::tick();
        rma.complete()?;
        if slots.apart {
            stop_speculation();
        }
        Ok(())
    };
    match mode {
        IssueMode::Singles => singly(0..rounds, |_| burst(1)),
        _ => together(|| {
            (0..rounds)
                .step_by(window as usize)
                .try_for_each(|done| burst(window.min(rounds - done)))
        }),
    }
}

/// The order in which a batch goes through its slots or sets of words.
struct Visits {
    order: Vec<u64>,
    /// Each is a latency of its own, so the processor must not fetch the next one's data early.
    apart: bool,
}

impl Visits {
    fn new(count: u64, seed: u64, mode: IssueMode) -> Self {
        let apart = mode != IssueMode::Stream && count > 1;
        let order = if apart { cache::shuffled(count, seed) } else { (0..count).collect() };
        Self { order, apart }
    }
}

/// Lets nothing start until all before it is done. An atomic or a memory fence only orders what
/// becomes visible: a Zen 5 core overlaps the cache misses of some twenty atomics in a row.
#[inline(always)]
fn stop_speculation() {
    // SAFETY: these instructions touch no memory and no register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("lfence", options(nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("dsb ish", "isb", options(nostack, preserves_flags));
    }
}
