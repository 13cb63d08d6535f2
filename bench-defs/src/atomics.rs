//! The model of a batch of atomics: each operand, and what the batch must leave behind and fetch.
//!
//! Every word walks through a known series of states, and the operation numbered `step` takes it from
//! state `step` to state `step + 1`. Both have closed forms, so checking costs the same for any
//! number of rounds. `kernels/cuda/atomics.cuh` computes the same operands on the GPU.

use std::ops::Range;

use crate::ramp::{Ramp, SLOPE, STEP, Span, read_word, scramble};
use crate::{Op, Width};

/// The bits of a word that hold its position and sample under `and` and `or`. The others are the ones to change.
pub const FIXED_BITS: u64 = 0x5555_5555_5555_5555;
/// The fixed bits that an `or` operand repeats, so that `xor`, `add` or `set` in its place would show.
pub const REPEATED_BITS: u64 = 0x1111_1111_1111_1111;

/// Which word each operation of a batch hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each round hits each word of the buffer once.
    Sweep,
    /// Every operation hits the first word.
    OneWord,
    /// Each round has words of its own, so that no operation can hide behind another.
    Spread,
}

/// What all the origins do to one target between a reset and a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtomicModel {
    pub op: Op,
    pub width: Width,
    pub layout: Layout,
    pub seed: u64,
    /// Where the first word lies in the target's buffer.
    pub offset: u64,
    /// The bytes from one word to the next.
    pub spacing: u64,
    /// Each origin does its rounds on so many sets of words, one set after another.
    pub sets: u64,
    pub ops_per_round: u64,
    /// The rounds of all origins together. Each origin takes a range of them.
    pub rounds: u64,
    /// Whether the operations on one word take effect in the order of their steps.
    pub ordered: bool,
}

/// One origin's part of an [`AtomicModel`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AtomicRounds {
    pub model: AtomicModel,
    pub rounds: Range<u64>,
    /// The operations between waits for completion. `None` leaves that to a GPU's grid.
    pub window: Option<u64>,
}

impl AtomicRounds {
    pub fn count(&self) -> u64 {
        self.rounds.end.saturating_sub(self.rounds.start)
    }

    /// Whether it is well formed, and hits only aligned words of a buffer of `len` bytes.
    pub fn fits(&self, len: u64) -> bool {
        let AtomicModel { width, layout, offset, spacing, sets, ops_per_round, rounds, .. } =
            self.model;
        let per_set = match layout {
            Layout::Spread => ops_per_round.checked_mul(rounds),
            _ => Some(self.model.words_per_set()),
        };
        let last = per_set.and_then(|words| words.checked_mul(sets)?.checked_sub(1));
        let end = last.and_then(|last| {
            last.checked_mul(spacing)?.checked_add(offset)?.checked_add(width.bytes())
        });
        end.is_some_and(|end| end <= len)
            && (offset | spacing).is_multiple_of(width.bytes())
            && (layout != Layout::Spread || self.rounds.end <= rounds)
            && self.window.is_none_or(|window| (1..=crate::limits::MAX_WINDOW).contains(&window))
    }
}

/// Operation `i` of round `r` hits word `r * word_per_round + i * word_per_op` of its set, and likewise for its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    pub word_per_round: u64,
    pub word_per_op: u64,
    pub step_per_round: u64,
    pub step_per_op: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operands {
    pub value: u64,
    /// What `compare_swap` must find.
    pub compare: u64,
}

/// The bit that step `step` of `or` sets. 26 is twice an odd number, so it visits every odd bit.
#[inline]
const fn or_bit(width: Width, step: u64) -> u64 {
    1 << (step.wrapping_mul(26).wrapping_add(1) % width.bits() as u64)
}

fn or_bits(width: Width, steps: u64) -> u64 {
    (0..steps.min(u64::from(width.bits() / 2))).fold(0, |bits, step| bits | or_bit(width, step))
}

/// The operands of the operation numbered `step` on word `word`. Bits beyond `width` mean nothing.
#[inline(always)]
pub const fn operands(op: Op, width: Width, seed: u64, word: u64, step: u64) -> Operands {
    let tag = seed.wrapping_add(word.wrapping_mul(SLOPE));
    let before = tag.wrapping_add(step.wrapping_mul(STEP));
    let after = before.wrapping_add(STEP);
    let value = match op {
        Op::Inc | Op::FetchInc => 1,
        Op::Add | Op::FetchAdd => STEP,
        Op::Or | Op::FetchOr => (tag & REPEATED_BITS) | or_bit(width, step),
        Op::And | Op::FetchAnd => !((tag & REPEATED_BITS) | or_bit(width, step)),
        Op::Xor | Op::FetchXor => before ^ after,
        Op::Set | Op::Swap | Op::CompareSwap => after,
    };
    Operands { value, compare: before }
}

/// What `op` makes of the word `old`.
#[inline(always)]
pub const fn apply(op: Op, width: Width, old: u64, operands: Operands) -> u64 {
    let Operands { value, compare } = operands;
    let new = match op {
        Op::Inc | Op::FetchInc | Op::Add | Op::FetchAdd => old.wrapping_add(value),
        Op::And | Op::FetchAnd => old & value,
        Op::Or | Op::FetchOr => old | value,
        Op::Xor | Op::FetchXor => old ^ value,
        Op::CompareSwap if old != compare & width.mask() => old,
        Op::Set | Op::Swap | Op::CompareSwap => value,
    };
    new & width.mask()
}

/// What a fetched value adds to its origin's checksum when the checksum [`AtomicModel::is_chained`].
#[inline(always)]
pub const fn link(op: Op, width: Width, fetched: u64, operands: Operands) -> u64 {
    scramble(apply(op, width, fetched, operands)).wrapping_sub(scramble(fetched))
}

/// Whether what `op` leaves or fetches depends on the order of the operations on a word.
pub const fn depends_on_order(op: Op) -> bool {
    matches!(op, Op::FetchAnd | Op::FetchOr | Op::FetchXor | Op::Set | Op::Swap | Op::CompareSwap)
}

impl AtomicModel {
    /// `rounds` ordered rounds on `ops_per_round` adjacent words at `offset`.
    pub fn sweep(op: Op, width: Width, offset: u64, ops_per_round: u64, rounds: u64) -> Self {
        Self {
            op,
            width,
            layout: Layout::Sweep,
            seed: 0,
            offset,
            spacing: width.bytes(),
            sets: 1,
            ops_per_round,
            rounds,
            ordered: true,
        }
    }

    pub fn strides(&self) -> Strides {
        let n = self.ops_per_round;
        let (word_per_round, word_per_op, step_per_round, step_per_op) = match self.layout {
            Layout::Sweep => (0, 1, 1, 0),
            Layout::OneWord => (0, 0, n, 1),
            Layout::Spread => (n, 1, 0, 0),
        };
        Strides { word_per_round, word_per_op, step_per_round, step_per_op }
    }

    pub fn words_per_set(&self) -> u64 {
        match self.layout {
            Layout::Sweep => self.ops_per_round,
            Layout::OneWord => 1,
            Layout::Spread => self.ops_per_round * self.rounds,
        }
    }

    /// The number of words hit, and how often each.
    fn words_and_steps(&self) -> (u64, u64) {
        let steps = match self.layout {
            Layout::Sweep => self.rounds,
            Layout::OneWord => self.ops_per_round * self.rounds,
            Layout::Spread => 1,
        };
        (self.sets * self.words_per_set(), steps)
    }

    fn state(&self, steps: u64) -> Span {
        let plain =
            |step: u64| Ramp::new(self.width, self.seed.wrapping_add(steps.wrapping_mul(step)));
        let or = Ramp { keep: FIXED_BITS, flip: or_bits(self.width, steps), ..plain(0) };
        let ramp = match self.op {
            Op::Inc | Op::FetchInc => plain(1),
            Op::Or | Op::FetchOr => or,
            Op::And | Op::FetchAnd => or.inverse(),
            _ => plain(STEP),
        };
        Span::new(self.offset, self.width.bytes(), ramp)
            .repeated(self.words_and_steps().0, self.spacing)
    }

    /// What the target must hold before the batch.
    pub fn before(&self) -> Span {
        self.state(0)
    }

    /// What the target must hold after it.
    pub fn after(&self) -> Span {
        let steps = self.words_and_steps().1;
        let mut span = self.state(steps);
        if !self.ordered && matches!(self.op, Op::Set | Op::Swap) {
            span.ramp.slack = steps.saturating_sub(1);
        }
        span
    }

    /// How fetched values are folded. Where their sum is known they are added up. Where it depends on
    /// an order that nothing promises, each adds its [`link`]: in any order, every value that an
    /// operation leaves is fetched by the next, so all but a word's first and last value cancel.
    pub fn is_chained(&self) -> bool {
        !self.ordered && self.op.fetches() && depends_on_order(self.op)
    }

    /// The sum of all fetched values, cut to the width, for a batch that is not chained.
    pub fn fetched_sum(&self) -> u64 {
        let (words, steps) = self.words_and_steps();
        let triangle = |n: u64| (u128::from(n) * u128::from(n.saturating_sub(1)) / 2) as u64;
        let sum = if matches!(self.op, Op::FetchAnd | Op::FetchOr) {
            let fixed = Ramp { keep: FIXED_BITS, ..Ramp::new(self.width, self.seed) };
            let fixed = (0..words).fold(0u64, |sum, i| sum.wrapping_add(fixed.word(i)));
            // Once every bit is set, all further states are the same.
            let rising = steps.min(u64::from(self.width.bits()));
            let full = or_bits(self.width, rising).wrapping_mul(steps - rising);
            let changed =
                (0..rising).fold(full, |sum, step| sum.wrapping_add(or_bits(self.width, step)));
            let or = fixed.wrapping_mul(steps).wrapping_add(changed.wrapping_mul(words));
            // The states of `and` are the complements, and !x is -x - 1.
            if self.op == Op::FetchOr { or } else { or.wrapping_neg().wrapping_sub(words * steps) }
        } else {
            let step = if self.op == Op::FetchInc { 1 } else { STEP };
            let tags =
                self.seed.wrapping_mul(words).wrapping_add(SLOPE.wrapping_mul(triangle(words)));
            tags.wrapping_mul(steps)
                .wrapping_add(step.wrapping_mul(words).wrapping_mul(triangle(steps)))
        };
        sum & self.width.mask()
    }

    /// The sum of all links, cut to the width, given the bytes that a chained batch left in the target.
    pub fn link_sum(&self, after: &[u8]) -> u64 {
        let before = self.before().ramp;
        let words = after.chunks(self.spacing as usize);
        let words = words.map(|word| &word[..self.width.bytes() as usize]).zip(0..);
        let links =
            words.map(|(word, i)| scramble(read_word(word)).wrapping_sub(scramble(before.word(i))));
        links.fold(0, u64::wrapping_add) & self.width.mask()
    }
}

#[cfg(test)]
mod tests;
