//! The sends and receives of one end of a connection. Those that its queues cannot hold wait here.

use std::collections::VecDeque;

use anyhow::Result;
use verbs_sys::{Local, Request};

use super::connection::Connection;
use super::sender::CHAIN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Send,
    Receive,
}

/// It is due once so many of a queue's requests are complete.
#[derive(Clone, Copy)]
pub struct Ticket {
    queue: usize,
    count: u64,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Local>,
    posted: u64,
    complete: u64,
}

pub struct Channel {
    connection: Connection,
    /// Two for each queue pair, in the order of [`Side`].
    queues: Vec<Queue>,
    depth: u64,
    inline_bytes: u32,
    chain: Vec<Request>,
}

impl Channel {
    /// Each of its queues holds `depth` requests.
    pub fn new(connection: Connection, depth: u32, from_host: bool) -> Self {
        let queues = (0..2 * connection.queue_pairs.len()).map(|_| Queue::default()).collect();
        let inline_bytes = connection.inline_bytes(from_host);
        Self { connection, queues, depth: depth.into(), inline_bytes, chain: Vec::new() }
    }

    pub fn max_message(&self) -> u64 {
        self.connection.way.max_message.into()
    }

    /// # Safety
    /// The range must be left alone until the ticket is due, or this is dropped.
    #[inline(always)]
    pub unsafe fn push(&mut self, queue_pair: usize, side: Side, range: Local) -> Ticket {
        let queue = 2 * queue_pair + side as usize;
        let Queue { waiting, posted, .. } = &mut self.queues[queue];
        waiting.push_back(range);
        Ticket { queue, count: *posted + waiting.len() as u64 }
    }

    #[inline(always)]
    pub fn is_due(&self, ticket: Ticket) -> bool {
        self.queues[ticket.queue].complete >= ticket.count
    }

    /// Posts what there is room for, and says whether anything has completed. Receives go first: a
    /// send that finds none is put off for most of a millisecond.
    #[inline(always)]
    pub fn progress(&mut self) -> Result<bool> {
        for side in [Side::Receive, Side::Send] {
            for queue_pair in 0..self.connection.queue_pairs.len() {
                while self.post(queue_pair, side)? {}
            }
        }
        let queues = &mut self.queues;
        let done = |id: u64| queues[(id >> 32) as usize].complete += u64::from(id as u32);
        Ok(self.connection.completions.poll(done)?)
    }

    /// One receive, or one chain of sends. False if there was none, or no room.
    #[inline(always)]
    fn post(&mut self, queue_pair: usize, side: Side) -> Result<bool> {
        let index = 2 * queue_pair + side as usize;
        let queue = &mut self.queues[index];
        let room = self.depth - (queue.posted - queue.complete);
        let most = if side == Side::Send { CHAIN.into() } else { 1 };
        let count = room.min(most).min(queue.waiting.len() as u64);
        if count == 0 {
            return Ok(false);
        }
        queue.posted += count;
        let id = (index as u64) << 32 | count;
        let mut ranges = queue.waiting.drain(..count as usize);
        let queue_pair = &mut self.connection.queue_pairs[queue_pair];
        // SAFETY: the caller of `push` has vouched for each range.
        unsafe {
            if side == Side::Receive {
                ranges.try_for_each(|range| queue_pair.receive(range, id))?;
                return Ok(true);
            }
            self.chain.clear();
            self.chain
                .extend(ranges.map(|range| Request::send(range).inline_up_to(self.inline_bytes)));
            queue_pair.post(&mut self.chain, id)?;
        }
        Ok(true)
    }
}
