//! The timed loops of the CPU transports.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use bench_defs::atomics::{self, Atomics, Layout, Operands};
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Op, Width};
use results::stats::Summary;
use strum::VariantArray;

use super::{Port, Slot, Word};
use crate::engine::Timing;
use crate::pulse;
use crate::transport::Pace;

/// Operations between signs of progress, where an operation is too quick to give one each.
const TICK_EVERY: u64 = 4096;

pub fn atomics<P: Port>(
    port: &mut P,
    batch: &Atomics,
    rounds: Range<u64>,
    window: usize,
    pace: Pace,
) -> Result<Timing> {
    macro_rules! dispatch {
        ($($index:literal)*) => {
            match (batch.op as usize, batch.width) {
                $(($index, Width::Bits32) => Issuer::<P, u32, $index>::new(port, batch).run(rounds, window, pace),
                  ($index, Width::Bits64) => Issuer::<P, u64, $index>::new(port, batch).run(rounds, window, pace),)*
                _ => unreachable!("there are {} operations", Op::VARIANTS.len()),
            }
        };
    }
    dispatch!(0 1 2 3 4 5 6 7 8 9 10 11 12)
}

/// Issues the operation numbered `OP` on words of type `W`.
struct Issuer<'a, P, W, const OP: usize> {
    port: &'a mut P,
    batch: Atomics,
    chained: bool,
    checksum: u64,
    slots: Vec<Slot<W>>,
}

impl<'a, P: Port, W: Word, const OP: usize> Issuer<'a, P, W, OP> {
    const OP: Op = Op::VARIANTS[OP];

    fn new(port: &'a mut P, batch: &Atomics) -> Self {
        Self { port, batch: *batch, chained: batch.is_chained(), checksum: 0, slots: Vec::new() }
    }

    #[inline(never)]
    fn run(mut self, rounds: Range<u64>, window: usize, pace: Pace) -> Result<Timing> {
        self.slots = vec![Slot::default(); window];
        let timing = match pace {
            Pace::Singles => singly(rounds, |round| self.one_by_one(round..round + 1)),
            _ if window == 1 => together(|| self.one_by_one(rounds)),
            _ => together(|| self.windowed(rounds)),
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
        batch: Atomics,
        rounds: Range<u64>,
        mut issue: impl FnMut(u64, Slot<W>, bool) -> Result<()>,
    ) -> Result<()> {
        let strides = batch.strides();
        for round in rounds {
            let (mut word, mut step) =
                (round * strides.word_per_round, round * strides.step_per_round);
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
                    issue(
                        batch.offset + word * W::WIDTH.bytes(),
                        slot,
                        i == 0 || batch.layout == Layout::OneWord,
                    )?;
                    word += strides.word_per_op;
                    step += strides.step_per_op;
                }
                done = end;
                pulse::tick();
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
    fn one_by_one(&mut self, rounds: Range<u64>) -> Result<()> {
        let (port, chained, mut checksum) = (&mut *self.port, self.chained, self.checksum);
        let kept = self.slots.as_mut_ptr();
        Self::each(
            self.batch,
            rounds,
            #[inline(always)]
            |offset, mut local, _| {
                // A slot that no library sees can stay in registers.
                let slot = if P::IMMEDIATE { &raw mut local } else { kept };
                // SAFETY: the plan keeps every offset inside the buffer, and the slot rests until completion.
                unsafe {
                    slot.write(local);
                    port.atomic(Self::OP, offset, slot)?;
                    if !P::IMMEDIATE {
                        port.complete()?;
                        pulse::tick();
                    }
                    checksum = checksum.wrapping_add(Self::folded(&*slot, chained));
                }
                Ok(())
            },
        )?;
        self.checksum = checksum;
        Ok(())
    }

    fn windowed(&mut self, rounds: Range<u64>) -> Result<()> {
        let needs_order = self.batch.ordered && atomics::depends_on_order(Self::OP);
        let (slots, window, mut in_flight) = (self.slots.as_mut_ptr(), self.slots.len(), 0);
        Self::each(
            self.batch,
            rounds,
            #[inline(always)]
            |offset, slot, may_overtake| {
                if needs_order && may_overtake && in_flight > 0 {
                    self.port.fence()?;
                }
                // SAFETY: the plan keeps every offset inside the buffer. The slot is below `window`,
                // and is not used again before `drain`.
                unsafe {
                    slots.add(in_flight).write(slot);
                    self.port.atomic(Self::OP, offset, slots.add(in_flight))?;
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
        self.port.complete()?;
        pulse::tick();
        let folded = self.slots[..in_flight].iter().map(|slot| Self::folded(slot, self.chained));
        self.checksum = folded.fold(self.checksum, u64::wrapping_add);
        Ok(())
    }
}

/// `buffer` is the start of this PE's own.
pub fn transfers<P: Port>(
    port: &mut P,
    batch: &Transfers,
    buffer: *mut u8,
    pace: Pace,
) -> Result<Timing> {
    let Transfers { direction, local, remote, size, rounds, slots, window, .. } = *batch;
    let mut at = 0;
    let mut burst = |count: u64| {
        for _ in 0..count {
            // SAFETY: the plan keeps every slot inside both buffers, and a window never holds a slot twice.
            unsafe {
                let here = buffer.wrapping_add((local + at) as usize);
                match direction {
                    Direction::Put => port.put(here, remote + at, size),
                    Direction::Get => port.get(here, remote + at, size),
                }?;
            }
            at = if at + size == slots * size { 0 } else { at + size };
        }
        pulse::tick();
        port.complete()
    };
    match pace {
        Pace::Singles => singly(0..rounds, |_| burst(1)),
        _ => together(|| {
            (0..rounds)
                .step_by(window as usize)
                .try_for_each(|done| burst(window.min(rounds - done)))
        }),
    }
}

#[inline(always)]
fn together(work: impl FnOnce() -> Result<()>) -> Result<Timing> {
    let start = Instant::now();
    work()?;
    Ok(Timing { seconds: start.elapsed().as_secs_f64(), ..Timing::default() })
}

#[inline(always)]
fn singly(rounds: Range<u64>, mut work: impl FnMut(u64) -> Result<()>) -> Result<Timing> {
    let empty: Vec<f64> = (0..31).map(|_| Instant::now().elapsed().as_secs_f64()).collect();
    let singles = rounds.map(|round| together(|| work(round)).map(|timing| timing.seconds));
    let singles = singles.collect::<Result<Vec<f64>>>()?;
    let clock_overhead = Summary::of(&empty).map_or(0.0, |summary| summary.median);
    Ok(Timing { seconds: singles.iter().sum(), checksum: 0, singles, clock_overhead })
}
