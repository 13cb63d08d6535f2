//! Filling and checking a PE's own buffer, wherever it lies.

mod device;

use anyhow::Result;
use bench_defs::ramp::{Mismatch, Span};
use bench_defs::size::MIB;

pub use self::device::GpuBuffer;
use crate::pulse;

/// No operation of a transport is in flight on the buffer while any of these runs.
pub trait Buffer {
    /// Where it starts, in the address space that it lies in.
    fn address(&self) -> u64;
    fn fill(&mut self, span: &Span) -> Result<()>;
    fn check(&mut self, span: &Span) -> Result<Option<Mismatch>>;
    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>>;
}

/// Host memory that a transport has allocated.
pub struct HostBuffer {
    start: *mut u8,
    len: u64,
}

impl HostBuffer {
    /// # Safety
    /// `len` bytes at `start` must stay writable for as long as this is used.
    pub unsafe fn new(start: *mut u8, len: u64) -> Self {
        Self { start, len }
    }

    fn bytes(&mut self, offset: u64, len: u64) -> &mut [u8] {
        assert!(
            offset + len <= self.len,
            "{len} bytes at {offset} are outside a buffer of {}",
            self.len
        );
        // SAFETY: the range is inside the allocation, and other PEs touch it only between barriers.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(offset as usize), len as usize) }
    }
}

/// A span in pieces, with a sign of progress for each: gigabytes take seconds.
fn pieces(span: &Span) -> impl Iterator<Item = Span> {
    const PIECE: u64 = 16 * MIB;
    let blocks = (PIECE / span.stride.max(1)).max(1);
    let groups = (0..span.count).step_by(blocks as usize);
    let pieces = groups.flat_map(move |first| {
        let skips = (0..span.len).step_by(PIECE as usize);
        let count = blocks.min(span.count - first);
        skips.map(move |skip| span.block(first).part(skip, PIECE).repeated(count, span.stride))
    });
    pieces.inspect(|_| pulse::tick())
}

impl Buffer for HostBuffer {
    fn address(&self) -> u64 {
        self.start as u64
    }

    fn fill(&mut self, span: &Span) -> Result<()> {
        pieces(span).for_each(|piece| piece.fill(self.bytes(piece.offset, piece.extent())));
        Ok(())
    }

    fn check(&mut self, span: &Span) -> Result<Option<Mismatch>> {
        Ok(pieces(span)
            .find_map(|piece| piece.check(self.bytes(piece.offset, piece.extent())).err()))
    }

    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>> {
        Ok(self.bytes(offset, len).to_vec())
    }
}
