//! Timing GPU work by events.
//!
//! ```text
//! host:    launch gate | queue start, work, stop | open gate | poll ...
//! stream:         gate spins ................................| start | work | stop
//! ```
//!
//! All of the work is queued before any of it starts, so the cost of launching it is not timed.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;

use super::stream::Event;
use super::{CudaContext, Grid, Kernel, Module, PinnedMemory, Stream};

/// A call that blocks behind the gate, as all do under a debugger, is held up for no longer than this.
const GATE_LIMIT: Duration = Duration::from_millis(50);

pub struct Timer {
    gate: Kernel,
    flags: PinnedMemory,
    start: Event,
    stop: Event,
    /// How often the gate was opened, and how often it timed out first.
    endings: Cell<(u32, u32)>,
}

impl Timer {
    pub fn new(context: CudaContext) -> Result<Self> {
        Ok(Self {
            gate: Module::load(context, &kernels::catalogue::GATE)?.kernel("gate")?,
            flags: PinnedMemory::new(context, 8)?,
            start: Event::new(context)?,
            stop: Event::new(context)?,
            endings: Cell::default(),
        })
    }

    /// How long the GPU takes over what `queue` puts on `stream`. `queue` must not block, so it may
    /// neither allocate, load a kernel, nor queue more than a few hundred operations.
    pub fn time(&self, stream: &Stream, queue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.time_polling(stream, queue, || Ok(()))
    }

    /// As [`Self::time`], calling `meanwhile` while the work runs.
    pub fn time_polling(
        &self,
        stream: &Stream,
        queue: impl FnOnce() -> Result<()>,
        meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<Duration> {
        self.hold(stream, GATE_LIMIT)?;
        let queued = self.between_events(stream, queue);
        self.release();
        queued.and(stream.wait_polling(meanwhile))?;
        let ((opened, late), is_late) = (self.endings.get(), self.flags()[1].load(SeqCst));
        self.endings.set((opened.saturating_add(1), late.saturating_add(is_late)));
        Ok(self.stop.since(&self.start)?)
    }

    /// As [`Self::time`] without the gate, for calls that do part of their work on the CPU.
    pub fn time_ungated(
        &self,
        stream: &Stream,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Duration> {
        self.between_events(stream, queue).and(stream.wait())?;
        Ok(self.stop.since(&self.start)?)
    }

    /// Keeps `stream` busy until [`Self::release`], or for `limit`. It must be idle before the next hold.
    pub fn hold(&self, stream: &Stream, limit: Duration) -> Result<()> {
        self.flags().iter().for_each(|flag| flag.store(0, SeqCst));
        let (flags, limit) = (self.flags.address(), limit.as_nanos() as u64);
        // SAFETY: these are the kernel's parameters, and freeing the flags waits for it.
        unsafe { self.gate.launch(stream, Grid::new(1, 1), &[&flags, &limit]) }
    }

    fn release(&self) {
        self.flags()[0].store(1, SeqCst);
    }

    /// A warning for the point if, since the last call, the gate has timed out often enough to move a
    /// median. It does so now and then, as when the driver loads a kernel of its own during warm-up.
    pub fn take_warning(&self) -> Option<String> {
        let text = "work started before all of it was queued, so some samples include launch time";
        let (opened, late) = self.endings.take();
        (late > opened / 4).then(|| text.into())
    }

    fn between_events(&self, stream: &Stream, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.start.record(stream)?;
        queue()?;
        Ok(self.stop.record(stream)?)
    }

    fn flags(&self) -> &[AtomicU32; 2] {
        // SAFETY: the allocation is aligned, initialised and this large.
        unsafe { &*(self.flags.address() as *const [AtomicU32; 2]) }
    }
}
