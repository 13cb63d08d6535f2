//! Makes a transport of a library's single operations.

use anyhow::{Result, ensure};
use bench_defs::atomics::AtomicRounds;
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::PingPongs;
use bench_defs::request::Memory;
use bench_defs::transfers::Transfers;
use bench_defs::{Capability, Op, Width};

use super::rma::HostRma;
use super::{loops, signals};
use crate::comm::Comm;
use crate::engine::Timing;
use crate::memory::Buffer;
use crate::skip::Skip;
use crate::transport::api::{Atomics, IssueMode, KnownPath, Rma, Signals, Transport};

/// Atomics in flight unless the user says otherwise.
const WINDOW: u64 = 256;

/// The timed loops, compiled for one [`HostRma`].
pub struct HostTransport<R> {
    /// Before the buffer, which it may have registered.
    rma: R,
    buffer: Box<dyn Buffer>,
    is_connected: bool,
}

impl<R: HostRma + 'static> HostTransport<R> {
    /// # Safety
    /// `rma` must be able to use the addresses of `buffer`, and the buffer of every PE that it
    /// connects to must be as long.
    pub unsafe fn boxed(rma: R, buffer: Box<dyn Buffer>) -> Box<dyn Transport> {
        Box::new(Self { rma, buffer, is_connected: false })
    }
}

impl<R: HostRma> Transport for HostTransport<R> {
    fn buffer(&mut self) -> &mut dyn Buffer {
        self.buffer.as_mut()
    }

    fn pair_up(&mut self, world: &Comm, flows: &[Pair]) {
        self.is_connected = false;
        self.rma.pair_up(world, flows);
    }

    fn connect(&mut self, peer: u32) -> Result<()> {
        let outcome = self.rma.connect(peer);
        self.is_connected = outcome.is_ok();
        outcome
    }

    fn path(&self, capability: Capability) -> KnownPath {
        self.rma.path(capability)
    }

    fn atomics(&mut self) -> Option<&mut dyn Atomics> {
        if R::HAS_ATOMICS { Some(self) } else { None }
    }

    fn rma(&mut self) -> Option<&mut dyn Rma> {
        Some(self)
    }

    fn signals(&mut self) -> Option<&mut dyn Signals> {
        Some(self)
    }

    fn synchronize(&mut self) -> Result<()> {
        self.rma.synchronize()
    }

    fn progress(&mut self) -> bool {
        self.rma.progress()
    }

    fn close(self: Box<Self>, world: &Comm) {
        self.rma.close(world);
    }
}

impl<R: HostRma> Atomics for HostTransport<R> {
    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String> {
        self.rma.unsupported_reason(op, width)
    }

    fn keeps_order(&self, _: Op, _: bool) -> bool {
        true
    }

    fn window(&self, asked: Option<u64>) -> Option<u64> {
        Some(if R::IMMEDIATE { 1 } else { asked.unwrap_or(WINDOW) })
    }

    fn run(&mut self, batch: &AtomicRounds, mode: IssueMode) -> Result<Timing> {
        ensure!(self.is_connected, "there is no target");
        ensure!(batch.fits(self.buffer.bytes()), "{batch:?} does not fit the buffer");
        let reason = self.rma.unsupported_reason(batch.model.op, batch.model.width);
        reason.map(Skip::waived).map_or(Ok(()), Err)?;
        let window = batch.window.filter(|_| mode == IssueMode::Stream).unwrap_or(1);
        // SAFETY: all that it needs has just been checked.
        unsafe {
            loops::atomics(&mut self.rma, &batch.model, batch.rounds.clone(), window as usize, mode)
        }
    }
}

impl<R: HostRma> Rma for HostTransport<R> {
    fn run(&mut self, batch: &Transfers, mode: IssueMode) -> Result<Timing> {
        ensure!(self.is_connected, "there is no target");
        ensure!(batch.fits(self.buffer.bytes()), "{batch:?} does not fit the buffer");
        // SAFETY: all that it needs has just been checked.
        unsafe { loops::transfers(&mut self.rma, batch, self.buffer.address() as *mut u8, mode) }
    }
}

impl<R: HostRma> Signals for HostTransport<R> {
    fn run(&mut self, batch: &PingPongs, mode: IssueMode) -> Result<Timing> {
        ensure!(self.is_connected, "there is no target");
        ensure!(batch.fits(self.buffer.bytes()), "{batch:?} does not fit the buffer");
        let unseen = Skip::waived("a CPU cannot wait for a signal in GPU memory");
        ensure!(self.buffer.memory() == Memory::Host, unseen);
        // SAFETY: all that it needs has just been checked.
        unsafe { signals::ping_pongs(&mut self.rma, batch, self.buffer.address() as *mut u8, mode) }
    }
}
