//! What a stretch of a PE's buffer holds, in a form that a CPU loop and a GPU kernel can both
//! write and check without knowing which operation it came from.

use std::fmt;

use crate::Width;

/// What one operation adds to a word. Odd, so that 2^32 operations give 2^32 different words.
pub const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
/// `STEP * STEP_INVERSE` is 1, modulo 2^64 and so also modulo 2^32.
pub const STEP_INVERSE: u64 = 0xf1de_83e1_9937_733d;
/// The difference between neighbouring words.
pub const SLOPE: u64 = 0xd1b5_4a32_d192_ed03;
/// The factor in [`scramble`].
pub const SCRAMBLE: u64 = 0xbf58_476d_1ce4_e5b9;

/// A bijection that no operation commutes with.
#[inline]
pub const fn scramble(x: u64) -> u64 {
    let x = (x ^ (x >> 29)).wrapping_mul(SCRAMBLE);
    x ^ (x >> 32)
}

/// One seed from several numbers, such as rank and sample, so that each of them changes all the data.
pub fn seed(parts: &[u64]) -> u64 {
    parts.iter().fold(STEP, |seed, &part| scramble(seed.wrapping_add(part)).wrapping_mul(SLOPE))
}

/// Word `i` is `((start + i * SLOPE) & keep) ^ flip`, cut to `width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ramp {
    pub width: Width,
    pub start: u64,
    pub keep: u64,
    pub flip: u64,
    /// A word may also lie up to this many `STEP`s behind: unordered writes end on any one of them.
    pub slack: u64,
}

impl Ramp {
    pub fn new(width: Width, start: u64) -> Self {
        Self { width, start, keep: u64::MAX, flip: 0, slack: 0 }
    }

    /// The ramp that differs from this one in every bit.
    pub fn inverse(self) -> Self {
        Self { flip: !self.flip, ..self }
    }

    /// The ramp that begins with this one's word `words`.
    #[inline]
    fn after(self, words: u64) -> Self {
        Self { start: self.start.wrapping_add(words.wrapping_mul(SLOPE)), ..self }
    }

    #[inline]
    pub fn word(&self, i: u64) -> u64 {
        ((self.start.wrapping_add(i.wrapping_mul(SLOPE)) & self.keep) ^ self.flip)
            & self.width.mask()
    }

    #[inline]
    fn accepts(&self, expected: u64, actual: u64) -> bool {
        expected == actual
            || expected.wrapping_sub(actual).wrapping_mul(STEP_INVERSE) & self.width.mask()
                <= self.slack
    }
}

/// `count` blocks of `len` bytes in a PE's buffer that hold `ramp`, little-endian. The ramp goes on
/// from block to block, and each block's last word may be cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub offset: u64,
    pub len: u64,
    pub count: u64,
    /// From the start of one block to the start of the next.
    pub stride: u64,
    pub ramp: Ramp,
}

/// The first wrong word of a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// In bytes, from the start of the PE's buffer.
    pub offset: u64,
    pub expected: u64,
    pub actual: u64,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "offset {}: expected {:#x}, actual {:#x}",
            self.offset, self.expected, self.actual
        )
    }
}

impl Span {
    /// One block.
    pub fn new(offset: u64, len: u64, ramp: Ramp) -> Self {
        Self { offset, len, count: 1, stride: len, ramp }
    }

    /// `count` blocks like this one, `stride` apart. Blocks that touch become one.
    pub fn repeated(self, count: u64, stride: u64) -> Self {
        assert!(stride >= self.len, "blocks of {} bytes overlap at a stride of {stride}", self.len);
        if stride == self.len || count <= 1 {
            return Self::new(self.offset, self.len * count, self.ramp);
        }
        Self { count, stride, ..self }
    }

    /// The bytes from its first to its last.
    pub fn extent(&self) -> u64 {
        self.count.saturating_sub(1).saturating_mul(self.stride).saturating_add(self.len)
    }

    /// Block `index` alone.
    #[inline]
    pub fn block(&self, index: u64) -> Self {
        let words = index * self.len.div_ceil(self.ramp.width.bytes());
        Self::new(self.offset + index * self.stride, self.len, self.ramp.after(words))
    }

    /// At most `len` bytes of its first block, from `skip` bytes in. `skip` is a whole number of words.
    pub fn part(&self, skip: u64, len: u64) -> Self {
        let ramp = self.ramp.after(skip / self.ramp.width.bytes());
        Self::new(self.offset + skip, len.min(self.len - skip), ramp)
    }

    /// Writes the span into `bytes`, which are its extent.
    pub fn fill(&self, bytes: &mut [u8]) {
        assert_eq!(bytes.len() as u64, self.extent());
        for (index, bytes) in (0..).zip(bytes.chunks_mut(self.stride.max(1) as usize)) {
            let bytes = &mut bytes[..self.len as usize];
            match self.ramp.width {
                Width::Bits32 => self.block(index).fill_words::<4>(bytes),
                Width::Bits64 => self.block(index).fill_words::<8>(bytes),
            }
        }
    }

    /// Compares `bytes`, which are its extent, with the span.
    pub fn check(&self, bytes: &[u8]) -> Result<(), Mismatch> {
        assert_eq!(bytes.len() as u64, self.extent());
        (0..).zip(bytes.chunks(self.stride.max(1) as usize)).try_for_each(|(index, bytes)| {
            let bytes = &bytes[..self.len as usize];
            match self.ramp.width {
                Width::Bits32 => self.block(index).check_words::<4>(bytes),
                Width::Bits64 => self.block(index).check_words::<8>(bytes),
            }
        })
    }

    fn fill_words<const N: usize>(&self, bytes: &mut [u8]) {
        let ramp = self.ramp;
        let (words, tail) = bytes.as_chunks_mut::<N>();
        for (i, word) in words.iter_mut().enumerate() {
            word.copy_from_slice(&ramp.word(i as u64).to_le_bytes()[..N]);
        }
        let last = ramp.word(words.len() as u64).to_le_bytes();
        tail.iter_mut().zip(last).for_each(|(byte, value)| *byte = value);
    }

    fn check_words<const N: usize>(&self, bytes: &[u8]) -> Result<(), Mismatch> {
        let compare = |i: usize, bytes: &[u8]| {
            let expected = read_word(&self.ramp.word(i as u64).to_le_bytes()[..bytes.len()]);
            let actual = read_word(bytes);
            let mismatch = || Mismatch { offset: self.offset + (i * N) as u64, expected, actual };
            if self.ramp.accepts(expected, actual) { Ok(()) } else { Err(mismatch()) }
        };
        let (words, tail) = bytes.as_chunks::<N>();
        words.iter().enumerate().try_for_each(|(i, word)| compare(i, word))?;
        if tail.is_empty() { Ok(()) } else { compare(words.len(), tail) }
    }
}

/// Up to eight little-endian bytes as a number.
#[inline]
pub fn read_word(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn slack_admits_exactly_the_earlier_steps() {
        assert_eq!(STEP.wrapping_mul(STEP_INVERSE), 1);
        for width in [Width::Bits32, Width::Bits64] {
            let span = Span::new(0, width.bytes(), Ramp { slack: 2, ..Ramp::new(width, 77) });
            let admits = |steps: i64| {
                let word = 77u64.wrapping_add(STEP.wrapping_mul(steps as u64));
                span.check(&word.to_le_bytes()[..span.len as usize]).is_ok()
            };
            assert_eq!([-3, -2, -1, 0, 1].map(admits), [false, true, true, true, false]);
        }
    }

    #[test]
    fn blocks_differ_and_leave_the_bytes_between_them_alone() {
        let span = Span::new(100, 3, Ramp::new(Width::Bits64, 0x030201)).repeated(2, 5);
        let mut bytes = [0; 8];
        span.fill(&mut bytes);
        assert_eq!(bytes, [1, 2, 3, 0, 0, 0x04, 0xef, 0x95]);
        bytes[4] = 9;
        assert_eq!(span.check(&bytes), Ok(()));
        bytes[7] = 9;
        assert_eq!(span.check(&bytes).unwrap_err().offset, 105);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_flipped_bit_is_found_in_its_word(start: u64, len in 1..200usize, at: prop::sample::Index, bit in 0..8usize) {
            let span = Span::new(1000, len as u64, Ramp::new(Width::Bits64, start));
            let mut bytes = vec![0; len];
            span.fill(&mut bytes);
            prop_assert_eq!(span.check(&bytes), Ok(()));
            let at = at.index(len);
            bytes[at] ^= 1 << bit;
            let found = span.check(&bytes).unwrap_err();
            prop_assert_eq!(found.offset, 1000 + at as u64 / 8 * 8);
            prop_assert_eq!(found.expected ^ found.actual, 1 << (at % 8 * 8 + bit));
            let skip = at / 8 * 8;
            prop_assert_eq!(span.part(skip as u64, u64::MAX).check(&bytes[skip..]), Err(found));
        }
    }
}
