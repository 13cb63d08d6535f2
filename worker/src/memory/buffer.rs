//! What a transport's buffer can do.

use anyhow::{Result, ensure};
use bench_defs::ramp::{Mismatch, Span};
use bench_defs::request::Memory;

/// A PE's own buffer. No operation of a transport is in flight on it while it is filled, checked or read.
///
/// # Safety
/// [`Self::bytes`] bytes at [`Self::address`] must stay allocated for as long as it lives.
pub unsafe trait Buffer {
    /// Where it starts, in the address space that it lies in.
    fn address(&self) -> u64;
    /// Its length.
    fn bytes(&self) -> u64;
    /// The kind of memory that it lies in.
    fn memory(&self) -> Memory;
    /// Writes `span`.
    fn fill(&mut self, span: &Span) -> Result<()>;
    /// The first word that differs from `span`.
    fn check(&mut self, span: &Span) -> Result<Option<Mismatch>>;
    /// Copies `bytes` in.
    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()>;
    /// A copy of `len` bytes.
    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>>;

    /// The address of `offset`, if `len` bytes from there lie inside.
    fn at(&self, offset: u64, len: u64) -> Result<u64> {
        let inside = offset.checked_add(len).is_some_and(|end| end <= self.bytes());
        ensure!(inside, "{len} bytes at {offset} are outside a buffer of {}", self.bytes());
        Ok(self.address() + offset)
    }
}
