//! Writing and checking the parts of a collective's slots.

use anyhow::Result;
use bench_defs::Width;
use bench_defs::calls::{Content, Part};
use bench_defs::numbers::Numbers;
use bench_defs::ramp::{Mismatch, Ramp, Span, read_word};
use bench_defs::size::KIB;

use crate::heartbeat;
use crate::memory::Buffer;

/// Numbers are made in pieces that stay in the cache.
const PIECE: u64 = 128 * KIB;

pub struct Contents {
    pub numbers: Numbers,
    /// The bytes of one number.
    pub element: usize,
}

pub fn ramp(offset: u64, len: u64, seed: u64) -> Span {
    Span::new(offset, len, Ramp::new(Width::Bits64, seed))
}

impl Contents {
    /// The offset and bytes of each piece of `part`, if it holds numbers.
    fn pieces(&self, part: &Part) -> Option<impl Iterator<Item = (u64, Vec<u8>)>> {
        let Content::Numbers { rank, skip } = part.content else { return None };
        Some(part.bytes.clone().step_by(PIECE as usize).map(move |offset| {
            let mut bytes = vec![0; PIECE.min(part.bytes.end - offset) as usize];
            self.numbers.write(part.seed, rank, skip + offset - part.bytes.start, &mut bytes);
            heartbeat::tick();
            (offset, bytes)
        }))
    }

    fn span(part: &Part) -> Span {
        ramp(part.bytes.start, part.bytes.end - part.bytes.start, part.seed)
    }

    pub fn write(&self, buffer: &mut dyn Buffer, part: &Part) -> Result<()> {
        match self.pieces(part) {
            Some(mut pieces) => pieces.try_for_each(|(offset, bytes)| buffer.write(offset, &bytes)),
            None => buffer.fill(&Self::span(part)),
        }
    }

    /// Makes `part` wrong, in every bit unless it holds numbers.
    pub fn poison(buffer: &mut dyn Buffer, part: &Part) -> Result<()> {
        let span = Self::span(part);
        buffer.fill(&Span { ramp: span.ramp.inverse(), ..span })
    }

    pub fn check(&self, buffer: &mut dyn Buffer, part: &Part) -> Result<Option<Mismatch>> {
        let Some(pieces) = self.pieces(part) else { return buffer.check(&Self::span(part)) };
        for (offset, expected) in pieces {
            let actual = buffer.read(offset, expected.len() as u64)?;
            if actual == expected {
                continue;
            }
            let elements = expected.chunks(self.element).zip(actual.chunks(self.element));
            let mut elements = elements.zip((offset..).step_by(self.element));
            return Ok(elements.find(|((expected, actual), _)| expected != actual).map(
                |((expected, actual), offset)| Mismatch {
                    offset,
                    expected: read_word(expected),
                    actual: read_word(actual),
                },
            ));
        }
        Ok(None)
    }
}
