//! MPI-3 one-sided operations on a window.

mod open;
mod window;

use std::ffi::c_int;

use anyhow::Result;
use bench_defs::size::GIB;
use bench_defs::{Op, Width};
use mpi::ffi::{self, MPI_Aint};

pub use self::open::open;
use self::window::{Window, call};
use super::cpu::{Port, Slot, Word};
use super::{Kind, Route};
use crate::team::Team;

unsafe extern "C" {
    static LINKGAUGE_REPLACE: ffi::MPI_Op;
    static LINKGAUGE_BYTE: ffi::MPI_Datatype;
}

struct Mpi {
    window: Window,
    target: c_int,
    route: Route,
    /// Why the library cannot do atomics on this window.
    no_atomics: Option<String>,
}

/// A transfer as (bytes done, count) for each call: MPI's counts are 32 bits wide.
#[inline(always)]
fn calls(len: u64, mut call: impl FnMut(u64, c_int) -> Result<()>) -> Result<()> {
    let mut done = 0;
    while len - done > GIB {
        call(done, GIB as c_int)?;
        done += GIB;
    }
    call(done, (len - done) as c_int)
}

impl Port for Mpi {
    fn connect(&mut self, peer: u32) -> Result<()> {
        self.target = peer as c_int;
        Ok(())
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        self.no_atomics.clone().filter(|_| kind != Kind::Transfer)
    }

    fn route(&self, _: Kind) -> Route {
        self.route.clone()
    }

    #[inline(always)]
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()> {
        let (target, at, window) = (self.target, offset as MPI_Aint, self.window.raw);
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
            let (value, compare) =
                ((&raw const (*slot).value).cast(), (&raw const (*slot).compare).cast());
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
        calls(len, |done, count| {
            let (from, at) = (from.wrapping_add(done as usize).cast(), (offset + done) as MPI_Aint);
            // SAFETY: the caller vouches for both ranges.
            unsafe {
                call!(MPI_Put(
                    from,
                    count,
                    LINKGAUGE_BYTE,
                    self.target,
                    at,
                    count,
                    LINKGAUGE_BYTE,
                    self.window.raw
                ))
            }
        })
    }

    #[inline(always)]
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        calls(len, |done, count| {
            let (to, at) = (to.wrapping_add(done as usize).cast(), (offset + done) as MPI_Aint);
            // SAFETY: the caller vouches for both ranges.
            unsafe {
                call!(MPI_Get(
                    to,
                    count,
                    LINKGAUGE_BYTE,
                    self.target,
                    at,
                    count,
                    LINKGAUGE_BYTE,
                    self.window.raw
                ))
            }
        })
    }

    #[inline(always)]
    fn complete(&mut self) -> Result<()> {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_flush(self.target, self.window.raw)) }
    }

    fn synchronize(&mut self) -> Result<()> {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_sync(self.window.raw)) }
    }

    /// Polling the collective that a PE waits in is what serves the window, so it must not sleep.
    fn serve(&mut self) -> bool {
        true
    }

    fn close(self, _: &Team) {
        self.window.free();
    }
}
