//! The part of a buffer that an operation must write, and the verdict on the buffer afterwards.

use super::pattern::{Mismatch, Pattern};

/// A box within a buffer of rows and slices. The kernels' `Region` has the same layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Region {
    /// The buffer's bytes in a row, which make whole words; its rows in a slice; its slices.
    pub buffer: [u64; 3],
    pub origin: [u64; 3],
    pub extent: [u64; 3],
}

impl Region {
    /// The untouched bytes that follow a span.
    pub const GUARD: u64 = 256;

    /// `length` bytes at `start`, in a buffer that ends in a guard.
    pub fn span(start: u64, length: u64) -> Self {
        let end = start.saturating_add(length).saturating_add(Self::GUARD + 15) / 16 * 16;
        Self { buffer: [end, 1, 1], origin: [start, 0, 0], extent: [length, 1, 1] }
    }

    /// All of a buffer.
    pub fn whole(buffer: [u64; 3]) -> Self {
        Self { buffer, origin: [0; 3], extent: buffer }
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.buffer.iter().fold(1, |bytes, &count| bytes.saturating_mul(count))
    }

    pub fn payload_bytes(&self) -> u64 {
        self.extent.iter().product()
    }

    /// Where a row of one of the box's slices starts in the buffer.
    pub fn offset_of(&self, row: u64, slice: u64) -> u64 {
        let [x, y, z] = self.origin;
        ((z + slice) * self.buffer[1] + y + row) * self.buffer[0] + x
    }

    fn contains(&self, offset: u64) -> bool {
        let [pitch, rows, _] = self.buffer;
        let at = [offset % pitch, offset / pitch % rows, offset / pitch / rows];
        (0..3).all(|axis| at[axis].wrapping_sub(self.origin[axis]) < self.extent[axis])
    }

    /// The buffer's word at `index`: `pattern` inside the box, and its inverse outside.
    pub fn expected(&self, pattern: Pattern, index: u64) -> u32 {
        let outside =
            [0, 1, 2, 3].map(|byte| if self.contains(index * 4 + byte) { 0 } else { 0xff });
        pattern.word(index) ^ u32::from_le_bytes(outside)
    }

    /// Judges the buffer's words from index `first` on.
    pub fn check(&self, pattern: Pattern, first: u64, words: &[u32]) -> Result<(), Mismatch> {
        const BLOCK: usize = 1024;
        // Most blocks of a large buffer lie within one row of the box, and need no division.
        let is_plainly_right = |start: u64, block: &[u32]| {
            let (low, high) = (start * 4, (start + block.len() as u64) * 4 - 1);
            low / self.buffer[0] == high / self.buffer[0]
                && self.contains(low)
                && self.contains(high)
                && pattern.matches(start, block)
        };
        let blocks = (first..).step_by(BLOCK).zip(words.chunks(BLOCK));
        let doubtful = blocks.filter(|&(start, block)| !is_plainly_right(start, block));
        let words = doubtful.flat_map(|(start, block)| (start..).zip(block));
        Mismatch::among(words.map(|(index, &word)| (index, self.expected(pattern, index), word)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::local::pattern::words;

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn any_wrong_byte_in_or_around_a_span_is_found(
            start in 0..5000usize, length in 0..20_000usize, base: u32, wrong: prop::sample::Index,
        ) {
            let (region, pattern) = (Region::span(start as u64, length as u64), Pattern::ramp(base));
            let mut buffer = pattern.inverse().bytes(region.buffer_bytes() as usize);
            buffer[start..][..length].copy_from_slice(&pattern.bytes(start + length)[start..]);
            let check = |buffer: &[u8]| region.check(pattern, 0, &words(buffer).collect::<Vec<_>>());
            prop_assert_eq!(check(&buffer), Ok(()));
            let wrong = wrong.index(buffer.len());
            buffer[wrong] ^= 0xff;
            let found = check(&buffer).unwrap_err();
            prop_assert_eq!((found.count, found.first[0].0), (1, wrong as u64 / 4 * 4));
        }
    }
}
