//! The timed loop for messages.
//!
//! ```text
//! each PE:  a group of all its data of one window | a group of the answers | wait | ...
//! ```
//!
//! A send's kernel holds its stream until the receive comes. So a PE puts all its streams into
//! each group, and they go window by window in step.

use anyhow::{Result, ensure};
use bench_defs::messages::{Stream, Streams};
use bench_defs::transfers::Transfers;
use nccl_sys::Message;

use super::queue::Queue;
use crate::engine::{Timing, clock};
use crate::heartbeat;
use crate::transport::api::IssueMode;

/// One end of a stream.
#[derive(Clone, Copy)]
struct End<'a> {
    stream: &'a Stream,
    is_origin: bool,
    base: u64,
}

impl End<'_> {
    fn message(&self, transfers: &Transfers, round: u64, sends: bool) -> Message {
        let flow = self.stream.flow;
        let start = if sends { transfers.local } else { transfers.remote };
        Message {
            sends,
            peer: if self.is_origin { flow.target } else { flow.origin },
            address: self.base + start + transfers.offset_of(round),
            bytes: transfers.size,
        }
    }

    fn data(self, window: u64) -> impl Iterator<Item = Message> {
        let rounds = self.stream.rounds_in(window);
        rounds.map(move |round| self.message(&self.stream.data, round, self.is_origin))
    }

    fn answer(self, window: u64) -> Option<Message> {
        let is_due = window < self.stream.windows();
        is_due.then(|| self.message(&self.stream.answers, window, !self.is_origin))
    }
}

pub fn run(queue: Queue, batch: &Streams, mode: IssueMode) -> Result<Timing> {
    let end = |stream, is_origin| End { stream, is_origin, base: queue.base };
    let outgoing = batch.outgoing.iter().map(|stream| end(stream, true));
    let ends =
        Vec::from_iter(outgoing.chain(batch.incoming.iter().map(|stream| end(stream, false))));
    ensure!(ends.iter().all(|end| end.stream.fits(queue.len)), "{batch:?} does not fit the buffer");
    queue.stream.context.make_current()?;
    let one_window = |window| {
        heartbeat::tick();
        // SAFETY: every stream fits the buffer, and the wait follows.
        unsafe {
            queue.communicator.exchange(ends.iter().flat_map(|end| end.data(window)))?;
            queue.communicator.exchange(ends.iter().filter_map(|end| end.answer(window)))?;
        }
        queue.wait()
    };
    let own = batch.outgoing.map_or(0, |stream| stream.windows());
    let timing = match mode {
        IssueMode::Singles => clock::singly(0..own, one_window),
        _ => clock::together(|| (0..own).try_for_each(one_window)),
    }?;
    let all = ends.iter().map(|end| end.stream.windows()).max().unwrap_or(0);
    (own..all).try_for_each(one_window)?;
    Ok(if own > 0 { timing } else { Timing::default() })
}
