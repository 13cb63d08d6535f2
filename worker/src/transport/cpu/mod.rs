//! What the transports that a CPU drives have in common: the loops, compiled once for each of them.

mod loops;

use anyhow::Result;
use bench_defs::Op;

use super::{Kind, Link, Order, Pace, Route};
use crate::engine::Timing;
use crate::memory::Buffer;
use crate::team::Team;

/// Atomics in flight unless the user says otherwise.
const WINDOW: u64 = 256;

/// An unsigned word of 32 or 64 bits.
pub trait Word: Copy + Default + Into<u64> {
    const WIDTH: bench_defs::Width;
    fn cut(value: u64) -> Self;
}

impl Word for u32 {
    const WIDTH: bench_defs::Width = bench_defs::Width::Bits32;
    fn cut(value: u64) -> Self {
        value as Self
    }
}

impl Word for u64 {
    const WIDTH: bench_defs::Width = bench_defs::Width::Bits64;
    fn cut(value: u64) -> Self {
        value
    }
}

/// The operands and result of one atomic in flight.
#[derive(Clone, Copy, Default)]
pub struct Slot<W> {
    pub value: W,
    pub compare: W,
    pub fetched: W,
}

/// A library's single operations on the target's buffer. The hot ones must be inlined, so that the
/// choice of operation is made at compile time.
pub trait Port {
    /// Every operation is complete when its call returns, so there is no window.
    const IMMEDIATE: bool = false;

    fn connect(&mut self, peer: u32) -> Result<()>;
    fn obstacle(&self, kind: Kind) -> Option<String>;
    fn route(&self, kind: Kind) -> Route;

    /// # Safety
    /// The word must be inside the target's buffer, and `slot` be left alone until [`Self::complete`].
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()>;

    /// # Safety
    /// Both ranges must be inside their buffers, and be left alone until [`Self::complete`].
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()>;

    /// # Safety
    /// As for [`Self::put`].
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()>;

    /// Makes later atomics take effect after earlier ones, where the library does not promise that anyway.
    #[inline(always)]
    fn fence(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits until all operations are complete, here and at the target.
    fn complete(&mut self) -> Result<()>;

    fn synchronize(&mut self) -> Result<()>;
    fn serve(&mut self) -> bool;
    fn close(self, world: &Team);
}

pub struct CpuLink<P> {
    port: P,
    buffer: Box<dyn Buffer>,
    asked_window: Option<u64>,
}

impl<P: Port + 'static> CpuLink<P> {
    pub fn boxed(port: P, buffer: Box<dyn Buffer>, window: Option<u64>) -> Box<dyn Link> {
        Box::new(Self { port, buffer, asked_window: window })
    }
}

impl<P: Port> Link for CpuLink<P> {
    fn buffer(&mut self) -> &mut dyn Buffer {
        self.buffer.as_mut()
    }

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.port.connect(peer)
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        self.port.obstacle(kind)
    }

    fn route(&self, kind: Kind) -> Route {
        self.port.route(kind)
    }

    fn keeps_order(&self, _: Op, _: bool) -> bool {
        true
    }

    fn atomics_window(&self) -> Option<u64> {
        Some(if P::IMMEDIATE { 1 } else { self.asked_window.unwrap_or(WINDOW) })
    }

    fn run(&mut self, order: &Order, pace: Pace) -> Result<Timing> {
        match order {
            Order::Atomics(atomics, rounds) => {
                let window = self.atomics_window().filter(|_| pace == Pace::Stream).unwrap_or(1);
                loops::atomics(&mut self.port, atomics, rounds.clone(), window as usize, pace)
            }
            Order::Transfers(transfers) => {
                loops::transfers(&mut self.port, transfers, self.buffer.address() as *mut u8, pace)
            }
        }
    }

    fn synchronize(&mut self) -> Result<()> {
        self.port.synchronize()
    }

    fn serve(&mut self) -> bool {
        self.port.serve()
    }

    fn close(self: Box<Self>, world: &Team) {
        self.port.close(world);
    }
}
