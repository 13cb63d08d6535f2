//! Keeps the send queues of a connection full, and waits for what is in them.
//!
//! Requests go to the device in chains, each with one doorbell and one completion.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use verbs_sys::Request;

use super::connection::Connection;
use crate::idle;

pub const CHAIN: u32 = 16;
/// The device gives up on a silent peer within seconds, and says so. This is for one that does not.
const PATIENCE: Duration = Duration::from_secs(10);
/// Bytes a second. What is in flight gets that much longer.
const SLOWEST_RATE: u64 = 1_000_000;
/// Between readings of the clock, which would otherwise show in a latency. They outlast a NIC's round trip.
const POLLS: u32 = 1024;

/// Counts the polls in a row that found nothing.
#[derive(Default)]
pub struct Patience(u32);

impl Patience {
    #[inline(always)]
    pub fn note(&mut self, found_any: bool) {
        self.0 = if found_any { 0 } else { self.0 % POLLS + 1 };
        if self.is_tried() {
            // Soft-RoCE works in a kernel thread, which may be waiting for this core.
            std::thread::yield_now();
        }
    }

    #[inline(always)]
    fn is_tried(&self) -> bool {
        self.0 == POLLS
    }
}

#[derive(Default)]
struct Queue {
    /// Not yet posted.
    chain: Vec<Request>,
    /// Posted, and not known to be complete.
    in_flight: u32,
    /// Its next request waits for those before it.
    is_fenced: bool,
}

pub struct Sender {
    pub connection: Connection,
    /// One for each queue pair.
    queues: Vec<Queue>,
    depth: u32,
    chain: u32,
    /// In bytes, since all was last complete.
    longest_request: u32,
    /// The first fault. A queue pair does nothing more after one.
    broken: Option<String>,
    patience: Patience,
}

impl Sender {
    /// Each of its send queues holds `depth` requests.
    pub fn new(connection: Connection, depth: u32) -> Self {
        let queues = connection.queue_pairs.iter().map(|_| Queue::default()).collect();
        // One chain is gathered while another is under way.
        let chain = (depth / 2).clamp(1, CHAIN);
        Self {
            connection,
            queues,
            depth,
            chain,
            longest_request: 0,
            broken: None,
            patience: Patience::default(),
        }
    }

    pub fn queues(&self) -> usize {
        self.queues.len()
    }

    /// # Safety
    /// Its local range must be left alone until [`Self::complete`], and be readable by the CPU if it is inline.
    #[inline(always)]
    pub unsafe fn push(&mut self, index: usize, mut request: Request) -> Result<()> {
        let queue = &mut self.queues[index];
        if std::mem::take(&mut queue.is_fenced) {
            request.set_fence();
        }
        queue.chain.push(request);
        self.longest_request = self.longest_request.max(request.bytes());
        if queue.chain.len() < self.chain as usize {
            return Ok(());
        }
        self.post(index).map_err(|error| self.break_off(error))
    }

    /// Each queue's next request starts only when its reads and atomics so far are complete.
    pub fn fence(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.is_fenced = true);
    }

    /// Hands the device all that has been pushed.
    #[inline]
    pub fn ring(&mut self) -> Result<()> {
        let posted = (0..self.queues.len()).try_for_each(|index| self.post(index));
        posted.map_err(|error| self.break_off(error))
    }

    /// One turn of a wait for something else.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<()> {
        self.take_completions().map(drop).map_err(|error| self.break_off(error))
    }

    /// Whether there were any.
    #[inline(always)]
    fn take_completions(&mut self) -> Result<bool> {
        let queues = &mut self.queues;
        let done = |id: u64| queues[(id >> 32) as usize].in_flight -= id as u32;
        let has_any = self.connection.completions.poll(done)?;
        self.patience.note(has_any);
        Ok(has_any)
    }

    /// Waits until the target's device has acknowledged everything.
    #[inline]
    pub fn complete(&mut self) -> Result<()> {
        self.ring()?;
        let is_idle = |queues: &[Queue]| queues.iter().all(|queue| queue.in_flight == 0);
        self.wait_until(is_idle).map_err(|error| self.break_off(error))?;
        self.longest_request = 0;
        Ok(())
    }

    #[inline]
    fn post(&mut self, index: usize) -> Result<()> {
        if let Some(fault) = &self.broken {
            bail!("the connection broke earlier: {fault}");
        }
        let count = self.queues[index].chain.len() as u32;
        if count == 0 {
            return Ok(());
        }
        let depth = self.depth;
        self.wait_until(|queues| queues[index].in_flight + count <= depth)?;
        let queue = &mut self.queues[index];
        let id = (index as u64) << 32 | u64::from(count);
        // SAFETY: the caller of `push` has vouched for each request.
        unsafe { self.connection.queue_pairs[index].post(&mut queue.chain, id) }?;
        queue.in_flight += count;
        queue.chain.clear();
        Ok(())
    }

    #[inline(always)]
    fn wait_until(&mut self, is_over: impl Fn(&[Queue]) -> bool) -> Result<()> {
        let mut silent_since = None;
        while !is_over(&self.queues) {
            if self.take_completions()? {
                silent_since = None;
                continue;
            }
            idle::spin();
            if self.patience.is_tried() {
                self.check_silence(*silent_since.get_or_insert_with(Instant::now))?;
            }
        }
        Ok(())
    }

    #[cold]
    fn check_silence(&self, since: Instant) -> Result<()> {
        let requests: u64 = self.queues.iter().map(|queue| u64::from(queue.in_flight)).sum();
        let bytes = requests * u64::from(self.longest_request);
        let limit = PATIENCE + Duration::from_secs(bytes / SLOWEST_RATE);
        if since.elapsed() > limit {
            bail!("the device completed nothing in {} s, and reported no error", limit.as_secs());
        }
        Ok(())
    }

    /// Stops every queue pair, so that nothing lands in a buffer later.
    #[cold]
    fn break_off(&mut self, error: anyhow::Error) -> anyhow::Error {
        self.queues.iter_mut().for_each(|queue| queue.chain.clear());
        if self.broken.is_some() {
            return error;
        }
        self.broken = Some(error.to_string());
        match self.connection.queue_pairs.iter().try_for_each(|queue_pair| queue_pair.abort()) {
            Ok(()) => error,
            Err(second) => anyhow!("{error}, and then {second}"),
        }
    }
}
