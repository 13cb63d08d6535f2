//! The timed loop for puts with a signal, compiled once for each library.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use bench_defs::cache;
use bench_defs::ping_pongs::{PingPongs, signal_offset};

use super::rma::HostRma;
use crate::engine::{Timing, clock};
use crate::transport::api::IssueMode;
use crate::{heartbeat, idle};

struct Player<'a, R> {
    rma: &'a mut R,
    batch: &'a PingPongs,
    buffer: *mut u8,
}

/// # Safety
/// `rma` must be connected, and the batch must fit the peer's buffer and this PE's own, which is host
/// memory at `buffer`.
pub unsafe fn ping_pongs<R: HostRma>(
    rma: &mut R,
    batch: &PingPongs,
    buffer: *mut u8,
    mode: IssueMode,
) -> Result<Timing> {
    let mut player = Player { rma, batch, buffer };
    let mut slots = cache::shuffled(batch.rounds, batch.seed).into_iter();
    player.round(batch.rounds, 0)?;
    let round = |slot| player.round(slot, batch.size);
    let timing = match mode {
        IssueMode::Singles if batch.is_origin => clock::singly(slots, round),
        _ => clock::together(|| slots.try_for_each(round)),
    }?;
    rma.complete()?;
    Ok(timing)
}

impl<R: HostRma> Player<'_, R> {
    #[inline(always)]
    fn round(&mut self, slot: u64, len: u64) -> Result<()> {
        let PingPongs { is_origin, pings, arrivals, pongs, spacing, .. } = *self.batch;
        let at = slot * spacing;
        let signal = self.batch.signals().word(slot);
        heartbeat::tick();
        if is_origin {
            self.send(pings + at, arrivals + at, len)?;
            self.wait(pongs + at, signal)
        } else {
            self.wait(arrivals + at, signal)?;
            self.send(arrivals + at, pongs + at, len)
        }
    }

    #[inline(always)]
    fn send(&mut self, from: u64, to: u64, len: u64) -> Result<()> {
        let gap = signal_offset(self.batch.size);
        // SAFETY: every slot is inside its buffer, and its signal is aligned.
        unsafe {
            let here = self.buffer.add(from as usize);
            if len > 0 {
                self.rma.put(here, to, len)?;
            }
            self.rma.signal(here.add(gap as usize).cast(), to + gap)
        }
    }

    #[inline(always)]
    fn wait(&mut self, slot: u64, signal: u64) -> Result<()> {
        let offset = slot + signal_offset(self.batch.size);
        // SAFETY: as above.
        let word = unsafe { AtomicU64::from_ptr(self.buffer.add(offset as usize).cast()) };
        while word.load(Ordering::Acquire) != signal.to_le() {
            self.rma.poll()?;
            heartbeat::polled();
            idle::spin();
        }
        Ok(())
    }
}
