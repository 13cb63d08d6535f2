//! The data that buffers are filled with, and the report of where they differ from it.

use std::array::from_fn;
use std::fmt;

/// The words after which a walking bit is back where it began.
const RUN: usize = 32;

/// A sequence of little-endian 32-bit words. The kernels' `Pattern` has the same layout and formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Pattern {
    base: u32,
    step: u32,
    walk: u32,
    flip: u32,
}

/// A value that differs from rank to rank and from sample to sample.
pub fn seed(rank: u32, sample: u64) -> u32 {
    let count = (sample as u32).wrapping_add(1).wrapping_add(rank << 20);
    count.wrapping_mul(0x9e37_79b1)
}

impl Pattern {
    pub const fn constant(word: u32) -> Self {
        Self { base: word, step: 0, walk: 0, flip: 0 }
    }

    /// Word `i` is `base` with bit `i mod 32` flipped.
    pub const fn walking_bit(base: u32) -> Self {
        Self { walk: 1, ..Self::constant(base) }
    }

    /// Word `i` is `base + i`.
    pub const fn ramp(base: u32) -> Self {
        Self { step: 1, ..Self::constant(base) }
    }

    /// Differs in every bit. A destination is filled with this first, so that each byte must change.
    pub const fn inverse(self) -> Self {
        Self { flip: !self.flip, ..self }
    }

    #[inline]
    pub fn word(self, index: u64) -> u32 {
        let index = index as u32;
        self.base.wrapping_add(self.step.wrapping_mul(index))
            ^ self.walk << (index % 32)
            ^ self.flip
    }

    /// Its words from `first` on, in runs that a compiler can make with vector instructions.
    fn runs(self, first: u64) -> impl Iterator<Item = [u32; RUN]> {
        let masks: [u32; RUN] = from_fn(|i| self.walk << ((first + i as u64) % 32) ^ self.flip);
        let steps: [u32; RUN] = from_fn(|i| self.step.wrapping_mul(i as u32));
        (first..).step_by(RUN).map(move |index| {
            let base = self.base.wrapping_add(self.step.wrapping_mul(index as u32));
            from_fn(|i| base.wrapping_add(steps[i]) ^ masks[i])
        })
    }

    pub fn fill(self, words: &mut [u32]) {
        let (whole, rest) = words.as_chunks_mut();
        let mut runs = self.runs(0);
        whole.iter_mut().zip(&mut runs).for_each(|(words, run)| *words = run);
        rest.iter_mut().zip(runs.flatten()).for_each(|(word, value)| *word = value);
    }

    /// Whether `words` are its own from `first` on.
    pub fn matches(self, first: u64, words: &[u32]) -> bool {
        let (whole, rest) = words.as_chunks::<RUN>();
        let mut runs = self.runs(first);
        let wrong_bits = |(words, run): (&[u32; RUN], [u32; RUN])| {
            (0..RUN).fold(0, |bits, i| bits | words[i] ^ run[i])
        };
        whole.iter().zip(&mut runs).all(|pair| wrong_bits(pair) == 0)
            && rest.iter().copied().eq(runs.flatten().take(rest.len()))
    }

    /// Its first `length` bytes.
    pub fn bytes(self, length: usize) -> Vec<u8> {
        (0..).flat_map(|index| self.word(index).to_le_bytes()).take(length).collect()
    }
}

/// The words of a buffer that are not what they should be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mismatch {
    pub count: u64,
    /// The byte offset, the expected value and the actual value of the first few.
    pub first: Vec<(u64, u32, u32)>,
}

impl Mismatch {
    const SHOWN: usize = 4;

    /// Judges words given as index, expected value and actual value.
    pub fn among(words: impl Iterator<Item = (u64, u32, u32)>) -> Result<(), Self> {
        let mut wrong = words.filter(|(_, expected, actual)| expected != actual);
        let in_bytes = |(index, expected, actual)| (index * 4, expected, actual);
        let first: Vec<_> = wrong.by_ref().take(Self::SHOWN).map(in_bytes).collect();
        if first.is_empty() {
            return Ok(());
        }
        Err(Self { count: (first.len() + wrong.count()) as u64, first })
    }

    /// Judges one buffer by another of the same length.
    pub fn between(expected: &[u8], actual: &[u8]) -> Result<(), Self> {
        assert_eq!(expected.len(), actual.len());
        Self::among((0..).zip(words(expected)).zip(words(actual)).map(|((i, e), a)| (i, e, a)))
    }
}

/// A short last word is filled up with zeros.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|word| word.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} wrong word{}", self.count, if self.count == 1 { "" } else { "s" })?;
        self.first.iter().try_for_each(|(offset, expected, actual)| {
            write!(f, "; at byte {offset} expected {expected:#010x}, found {actual:#010x}")
        })
    }
}

impl std::error::Error for Mismatch {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_patterns_are_what_their_names_say() {
        let at = |pattern: Pattern| [0, 1, 31, 32].map(|index| pattern.word(index));
        assert_eq!(at(Pattern::walking_bit(0xf1)), [0xf0, 0xf3, 0x8000_00f1, 0xf0]);
        assert_eq!(at(Pattern::ramp(u32::MAX)), [u32::MAX, 0, 30, 31]);
        assert_eq!(Pattern::ramp(0x0403_0201).bytes(6), [1, 2, 3, 4, 2, 2]);
    }

    #[test]
    fn a_mismatch_gives_the_count_and_the_first_few_words() {
        let mut actual = [0; 41];
        actual[9..].fill(1);
        let text = Mismatch::between(&[0; 41], &actual).unwrap_err().to_string();
        assert!(
            text.starts_with("9 wrong words; at byte 8 expected 0x00000000, found 0x01010100;")
        );
        assert_eq!(text.matches("at byte").count(), 4);
    }

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn the_inverse_differs_in_every_bit(base: u32, index: u64) {
            for pattern in [Pattern::constant(base), Pattern::walking_bit(base), Pattern::ramp(base)] {
                prop_assert_eq!(pattern.inverse().word(index), !pattern.word(index));
            }
        }

        #[test]
        fn no_two_ranks_or_samples_share_a_seed(a in (0..4096u32, 0..1u64 << 20), b in (0..4096u32, 0..4u64)) {
            prop_assert_eq!(seed(a.0, a.1) == seed(b.0, b.1), a == b);
        }
    }

    #[test]
    fn filling_and_matching_agree_with_the_formula_from_any_start() {
        for pattern in [Pattern::ramp(u32::MAX - 9), Pattern::walking_bit(5).inverse()] {
            let mut words = vec![0; 150];
            pattern.fill(&mut words);
            assert!(words.iter().zip(0..).all(|(&word, index)| word == pattern.word(index)));
            for (first, wrong) in [(0, 149), (7, 7), (33, 100)] {
                let mut words = words.clone();
                assert!(pattern.matches(first as u64, &words[first..]));
                words[wrong] ^= 1;
                assert!(!pattern.matches(first as u64, &words[first..]));
            }
        }
    }
}
