//! A buffer in host memory.

use anyhow::Result;
use bench_defs::ramp::{Mismatch, Span};
use bench_defs::request::Memory;
use bench_defs::size::MIB;

use super::buffer::Buffer;
use crate::heartbeat;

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

    fn slice(&mut self, offset: u64, len: u64) -> Result<&mut [u8]> {
        self.at(offset, len)?;
        // SAFETY: the range is inside the allocation, and other PEs touch it only between barriers.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start.add(offset as usize), len as usize) })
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
    pieces.inspect(|_| heartbeat::tick())
}

// SAFETY: the caller of `new` has vouched for it.
unsafe impl Buffer for HostBuffer {
    fn address(&self) -> u64 {
        self.start as u64
    }

    fn bytes(&self) -> u64 {
        self.len
    }

    fn memory(&self) -> Memory {
        Memory::Host
    }

    fn fill(&mut self, span: &Span) -> Result<()> {
        for piece in pieces(span) {
            piece.fill(self.slice(piece.offset, piece.extent())?);
        }
        Ok(())
    }

    fn check(&mut self, span: &Span) -> Result<Option<Mismatch>> {
        for piece in pieces(span) {
            if let Err(mismatch) = piece.check(self.slice(piece.offset, piece.extent())?) {
                return Ok(Some(mismatch));
            }
        }
        Ok(None)
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.slice(offset, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>> {
        Ok(self.slice(offset, len)?.to_vec())
    }
}
