//! Streams and events.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::sys::{CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};
use super::{CudaContext, CudaError, cu, cu_get};

/// A wait spins for this long, and then naps, to leave the core to NVSHMEM's proxy thread.
const SPIN: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_micros(50);
/// The launcher's time-out normally ends a wait long before this.
const PATIENCE: Duration = Duration::from_secs(3600);

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;

pub struct Stream {
    pub raw: CUstream,
    pub context: CudaContext,
}

impl Stream {
    /// A stream that does not synchronize with the null stream.
    pub fn new(context: CudaContext) -> Result<Self, CudaError> {
        context.make_current()?;
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call has no preconditions.
        Ok(Self { raw: unsafe { cu_get!(cuStreamCreate(_, flags)) }?, context })
    }

    pub fn null(context: CudaContext) -> Self {
        Self { raw: std::ptr::null_mut(), context }
    }

    pub fn per_thread(context: CudaContext) -> Self {
        Self { raw: PER_THREAD as CUstream, context }
    }

    pub fn is_idle(&self) -> Result<bool, CudaError> {
        self.context.make_current()?;
        // SAFETY: the stream is live.
        match unsafe { cu!(cuStreamQuery(self.raw)) } {
            Err(error) if error.is(CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
            done => done.map(|()| true),
        }
    }

    /// Blocks in the driver, which notices the end sooner than polling does. For timing on the CPU.
    pub fn synchronize(&self) -> Result<(), CudaError> {
        self.context.make_current()?;
        // SAFETY: the stream is live.
        unsafe { cu!(cuStreamSynchronize(self.raw)) }
    }

    /// Polls until all of its work is done.
    pub fn wait(&self) -> Result<()> {
        self.wait_polling(|| Ok(()))
    }

    /// As [`Self::wait`], calling `meanwhile` between polls. Its error ends the wait.
    pub fn wait_polling(&self, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        while !self.is_idle()? {
            meanwhile()?;
            let waited = start.elapsed();
            ensure!(waited < PATIENCE, "the GPU has not finished after {PATIENCE:?}");
            if waited > SPIN {
                std::thread::sleep(NAP);
            }
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.raw as usize > PER_THREAD {
            // SAFETY: the stream is ours, and the driver lets its work finish.
            let _ = unsafe { cu!(cuStreamDestroy_v2(self.raw)) };
        }
    }
}

pub struct Event(CUevent);

impl Event {
    pub fn new(context: CudaContext) -> Result<Self, CudaError> {
        context.make_current()?;
        // SAFETY: the call has no preconditions.
        unsafe { cu_get!(cuEventCreate(_, CUevent_flags::CU_EVENT_DEFAULT as u32)) }.map(Self)
    }

    pub fn record(&self, stream: &Stream) -> Result<(), CudaError> {
        stream.context.make_current()?;
        // SAFETY: both handles are live.
        unsafe { cu!(cuEventRecord(self.0, stream.raw)) }
    }

    /// Both events must have happened.
    pub fn since(&self, start: &Self) -> Result<Duration, CudaError> {
        // SAFETY: both handles are live.
        let milliseconds = unsafe { cu_get!(cuEventElapsedTime(_, start.0, self.0)) }?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        let _ = unsafe { cu!(cuEventDestroy_v2(self.0)) };
    }
}
