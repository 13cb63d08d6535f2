//! A communicator and its stream, as a timed loop uses them.

use anyhow::Result;
use nccl_sys::Communicator;

use crate::gpu::Stream;
use crate::{heartbeat, idle};

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub communicator: &'a Communicator,
    pub stream: &'a Stream,
    /// The address and the length of the buffer.
    pub base: u64,
    pub len: u64,
}

impl Queue<'_> {
    /// Returns when all that was queued is complete here.
    #[inline(always)]
    pub fn wait(&self) -> Result<()> {
        while !self.stream.is_idle()? {
            self.communicator.check()?;
            heartbeat::polled();
            idle::spin();
        }
        Ok(self.communicator.check()?)
    }
}
