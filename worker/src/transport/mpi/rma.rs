//! MPI's single operations.

use std::ffi::c_int;

use anyhow::Result;
use bench_defs::size::GIB;
use bench_defs::{Capability, Op, Width};
use mpi::ffi::{self, MPI_Aint};

use super::window::{Window, call};
use crate::comm::Comm;
use crate::transport::api::KnownPath;
use crate::transport::host::{HostRma, Slot, Word};

unsafe extern "C" {
    static LINKGAUGE_REPLACE: ffi::MPI_Op;
    #[link_name = "LINKGAUGE_BYTE"]
    pub static BYTE: ffi::MPI_Datatype;
}

pub struct Mpi {
    pub window: Window,
    pub target: c_int,
    pub path: KnownPath,
    /// Why the library cannot do atomics on this window.
    pub no_atomics: Option<String>,
}

/// So many bytes or elements as (those done, count) for each call: MPI's counts are 32 bits wide.
#[inline(always)]
pub fn calls(len: u64, mut call: impl FnMut(u64, c_int) -> Result<()>) -> Result<()> {
    let mut done = 0;
    while len - done > GIB {
        call(done, GIB as c_int)?;
        done += GIB;
    }
    call(done, (len - done) as c_int)
}

impl HostRma for Mpi {
    const HAS_ATOMICS: bool = true;

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.target = peer as c_int;
        Ok(())
    }

    fn unsupported_reason(&self, _: Op, _: Width) -> Option<String> {
        self.no_atomics.clone()
    }

    fn path(&self, _: Capability) -> KnownPath {
        self.path.clone()
    }

    #[inline(always)]
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()> {
        let target = self.target;
        let at = offset as MPI_Aint;
        let window = self.window.raw();
        // SAFETY: the handles are constants, and the caller vouches for the slot and the offset.
        unsafe {
            let word =
                if W::WIDTH == Width::Bits32 { ffi::RSMPI_UINT32_T } else { ffi::RSMPI_UINT64_T };
            let how = match op {
                Op::Inc | Op::FetchInc | Op::Add | Op::FetchAdd => ffi::RSMPI_SUM,
                Op::And | Op::FetchAnd => ffi::RSMPI_BAND,
                Op::Or | Op::FetchOr => ffi::RSMPI_BOR,
                Op::Xor | Op::FetchXor => ffi::RSMPI_BXOR,
                Op::Set | Op::Swap | Op::CompareSwap => LINKGAUGE_REPLACE,
            };
            let value = (&raw const (*slot).value).cast();
            let compare = (&raw const (*slot).compare).cast();
            let fetched = (&raw mut (*slot).fetched).cast();
            match op {
                Op::CompareSwap => {
                    call!(MPI_Compare_and_swap(value, compare, fetched, word, target, at, window))
                }
                _ if op.fetches() => {
                    call!(MPI_Fetch_and_op(value, fetched, word, target, at, how, window))
                }
                _ => call!(MPI_Accumulate(value, 1, word, target, at, 1, word, how, window)),
            }
        }
    }

    #[inline(always)]
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()> {
        let Self { target, window, .. } = self;
        calls(len, |done, count| {
            let from = from.wrapping_add(done as usize).cast();
            let at = (offset + done) as MPI_Aint;
            // SAFETY: the caller vouches for both ranges.
            unsafe { call!(MPI_Put(from, count, BYTE, *target, at, count, BYTE, window.raw())) }
        })
    }

    #[inline(always)]
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        let Self { target, window, .. } = self;
        calls(len, |done, count| {
            let to = to.wrapping_add(done as usize).cast();
            let at = (offset + done) as MPI_Aint;
            // SAFETY: the caller vouches for both ranges.
            unsafe { call!(MPI_Get(to, count, BYTE, *target, at, count, BYTE, window.raw())) }
        })
    }

    #[inline(always)]
    fn complete(&mut self) -> Result<()> {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_flush(self.target, self.window.raw())) }
    }

    /// A window may be served only from within the library.
    #[inline(always)]
    fn poll(&mut self) -> Result<()> {
        // SAFETY: these are constants. The probe takes no message.
        unsafe {
            let world = ffi::RSMPI_COMM_WORLD;
            call!(MPI_Iprobe(self.target, 0, world, &mut 0, ffi::RSMPI_STATUS_IGNORE))?;
        }
        self.synchronize()
    }

    fn synchronize(&mut self) -> Result<()> {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_sync(self.window.raw())) }
    }

    /// Polling the collective that a PE waits in is what serves the window, so it must not sleep.
    fn progress(&mut self) -> bool {
        true
    }

    fn close(self, _: &Comm) {
        self.window.free();
    }
}
