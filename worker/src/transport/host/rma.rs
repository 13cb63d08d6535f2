//! A library's single operations.

use anyhow::Result;
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::SIGNAL;
use bench_defs::{Capability, Op, Width};

use crate::comm::Comm;
use crate::transport::api::{KnownPath, lacks};

/// An unsigned word of 32 or 64 bits.
pub trait Word: Copy + Default + Into<u64> {
    /// Which of the two.
    const WIDTH: Width;
    /// The low bits of `value`.
    fn cut(value: u64) -> Self;
}

impl Word for u32 {
    const WIDTH: Width = Width::Bits32;
    fn cut(value: u64) -> Self {
        value as Self
    }
}

impl Word for u64 {
    const WIDTH: Width = Width::Bits64;
    fn cut(value: u64) -> Self {
        value
    }
}

/// The operands and result of one atomic in flight.
#[derive(Clone, Copy, Default)]
pub struct Slot<W> {
    /// The operand.
    pub value: W,
    /// What `compare_swap` must find.
    pub compare: W,
    /// Where the word's old value goes.
    pub fetched: W,
}

/// A library's single operations on the target's buffer. The hot ones must be inlined, so that the
/// choice of operation is made at compile time. Methods without a description are [`Transport`](crate::Transport)'s.
#[allow(missing_docs)]
pub trait HostRma {
    /// Every operation is complete when its call returns, so there is no window.
    const IMMEDIATE: bool = false;
    /// It has [`Self::atomic`].
    const HAS_ATOMICS: bool = false;

    fn pair_up(&mut self, _world: &Comm, _flows: &[Pair]) {}
    fn connect(&mut self, peer: u32) -> Result<()>;
    fn path(&self, capability: Capability) -> KnownPath;

    /// # Safety
    /// It must be connected. Both ranges must be inside their buffers, and be left alone until [`Self::complete`].
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()>;

    /// # Safety
    /// As for [`Self::put`].
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()>;

    /// Waits until all operations are complete, here and at the target.
    fn complete(&mut self) -> Result<()>;

    /// Puts the word at `from` so that it arrives after the last put, with no further call.
    ///
    /// # Safety
    /// As for [`Self::put`]. Both words must be aligned, and in host memory.
    #[inline(always)]
    unsafe fn signal(&mut self, from: *const u64, offset: u64) -> Result<()> {
        self.complete()?;
        // SAFETY: the caller vouches for both words.
        unsafe { self.put(from.cast(), offset, SIGNAL) }?;
        self.complete()
    }

    /// One turn of a wait for a signal, which lets the peer's puts in.
    #[inline(always)]
    fn poll(&mut self) -> Result<()> {
        self.progress();
        Ok(())
    }

    /// # Safety
    /// It must be connected, and `op` be supported. The word must be aligned and inside the target's
    /// buffer, and `slot` be left alone until [`Self::complete`].
    unsafe fn atomic<W: Word>(&mut self, _op: Op, _offset: u64, _slot: *mut Slot<W>) -> Result<()> {
        Err(lacks(Capability::Atomics).into())
    }

    /// Why `op` cannot be done to the target, with the remedy.
    fn unsupported_reason(&self, _op: Op, _width: Width) -> Option<String> {
        None
    }

    /// Makes later atomics take effect after earlier ones, where the library does not promise that anyway.
    #[inline(always)]
    fn fence(&mut self) -> Result<()> {
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        Ok(())
    }

    fn progress(&mut self) -> bool {
        false
    }

    fn close(self, _world: &Comm)
    where
        Self: Sized,
    {
    }
}
