//! The timed loops of the CPU transports.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use bench_defs::atomics::{self, Atomics, Layout, Operands};
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Op, Width, cache};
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
        let sets = Visits::new(self.batch.sets, self.batch.seed, pace);
        let timing = match pace {
            Pace::Singles => {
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
        batch: Atomics,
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
                    pulse::tick();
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
        let (port, chained, mut checksum) = (&mut *self.port, self.chained, self.checksum);
        let kept = self.slots.as_mut_ptr();
        Self::each(
            self.batch,
            sets,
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
        let (slots, window, mut in_flight) = (self.slots.as_mut_ptr(), self.slots.len(), 0);
        Self::each(
            self.batch,
            sets,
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
    let Transfers { direction, local, remote, size, spacing, rounds, window, .. } = *batch;
    let slots = Visits::new(batch.slots.min(rounds), batch.seed, pace);
    let mut next = 0;
    let mut burst = |count: u64| {
        for _ in 0..count {
            let at = slots.order[next] * spacing;
            // SAFETY: the plan keeps every slot inside both buffers.
            unsafe {
                let here = buffer.wrapping_add((local + at) as usize);
                match direction {
                    Direction::Put => port.put(here, remote + at, size),
                    Direction::Get => port.get(here, remote + at, size),
                }?;
            }
            next = if next + 1 == slots.order.len() { 0 } else { next + 1 };
        }
        pulse::tick();
        port.complete()?;
        if slots.apart {
            stop_speculation();
        }
        Ok(())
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

/// The order in which a batch goes through its slots or sets of words.
struct Visits {
    order: Vec<u64>,
    /// Each is a latency of its own, so the processor must not fetch the next one's data early.
    apart: bool,
}

impl Visits {
    fn new(count: u64, seed: u64, pace: Pace) -> Self {
        let apart = pace != Pace::Stream && count > 1;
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

#[inline(always)]
fn together(work: impl FnOnce() -> Result<()>) -> Result<Timing> {
    let start = Instant::now();
    work()?;
    Ok(Timing { seconds: start.elapsed().as_secs_f64(), ..Timing::default() })
}

#[inline(always)]
fn singly<R>(
    rounds: impl Iterator<Item = R>,
    mut work: impl FnMut(R) -> Result<()>,
) -> Result<Timing> {
    let empty: Vec<f64> = (0..31).map(|_| Instant::now().elapsed().as_secs_f64()).collect();
    let singles = rounds.map(|round| together(|| work(round)).map(|timing| timing.seconds));
    let singles = singles.collect::<Result<Vec<f64>>>()?;
    let clock_overhead = Summary::of(&empty).map_or(0.0, |summary| summary.median);
    Ok(Timing { seconds: singles.iter().sum(), checksum: 0, singles, clock_overhead })
}
