//! The timed loops for two-sided messages, compiled once for each library.
//!
//! ```text
//! origin:            ready? START | send a window, await its answer | ... | STOP
//! target:  post a window, ready!  | answer, post the next window    | ... |
//! ```
//!
//! Untimed traffic is a stream that its target does not expect. Its origin announces it, and the
//! target takes it in on its scratch space whenever it polls. Polling for it costs time, so a PE
//! with only one flow blocks in the library. A target first polls until one window has come, since
//! a lead-in may go before that.

use anyhow::{Result, ensure};
use bench_defs::messages::{Stream, Streams};
use bench_defs::pairs::Pair;
use bench_defs::transfers::Transfers;

use super::messages::{HostMessages, Message, Tag};
use crate::engine::{Timing, clock};
use crate::memory::Buffer;
use crate::scratch;
use crate::transport::api::{IssueMode, Messages};
use crate::{heartbeat, idle};

/// The origin of an unexpected stream, and the size, rounds and window of its data.
type Announcement = [u64; 4];

/// One end of a stream that fits the buffer at `base`.
#[derive(Clone, Copy)]
struct End {
    stream: Stream,
    base: u64,
    peer: u32,
    tags: [Tag; 2],
    is_origin: bool,
}

impl End {
    #[inline(always)]
    fn slot(&self, transfers: &Transfers, slot: u64, tag: Tag, sends: bool) -> Message {
        let start = if sends { transfers.local } else { transfers.remote };
        let address = self.base + start + slot * transfers.spacing;
        Message { peer: self.peer, tag, address, len: transfers.size, in_buffer: true }
    }

    /// The data of window number `window`. A division for each message would show in a rate.
    #[inline(always)]
    fn data(&self, window: u64) -> impl Iterator<Item = Message> {
        let data = self.stream.data;
        let rounds = window * data.window..data.rounds.min((window + 1) * data.window);
        let first = self.slot(&data, 0, self.tags[0], self.is_origin);
        let mut slot = slot_of(rounds.start, &data);
        rounds.map(move |_| {
            let message = Message { address: first.address + slot * data.spacing, ..first };
            slot = if slot + 1 == data.slots { 0 } else { slot + 1 };
            message
        })
    }

    #[inline(always)]
    fn answer(&self, window: u64) -> Message {
        let answers = &self.stream.answers;
        self.slot(answers, slot_of(window, answers), self.tags[1], !self.is_origin)
    }

    /// From the target, once the origin may start its clock.
    fn ready(&self) -> Message {
        Message { len: 0, ..self.answer(0) }
    }
}

#[inline(always)]
fn slot_of(round: u64, transfers: &Transfers) -> u64 {
    if round < transfers.slots { round } else { round % transfers.slots }
}

struct Receiver<R> {
    end: End,
    /// The windows that have arrived.
    arrived: u64,
    requests: Vec<R>,
}

pub struct Messenger<L: HostMessages> {
    pub library: L,
    rank: u32,
    base: u64,
    len: u64,
    receivers: Vec<Receiver<L::Request>>,
    /// The receive that is always posted, and where it puts its message.
    listening: Vec<L::Request>,
    heard: *mut Announcement,
}

impl<L: HostMessages> Messenger<L> {
    /// # Safety
    /// `library` must be able to use the addresses of `buffer`, which must outlive this.
    pub unsafe fn new(library: L, rank: u32, buffer: &dyn Buffer) -> Result<Self> {
        let mut messenger = Self {
            library,
            rank,
            base: buffer.address(),
            len: buffer.bytes(),
            receivers: Vec::new(),
            listening: Vec::new(),
            heard: Box::leak(Box::default()),
        };
        messenger.listen()?;
        Ok(messenger)
    }

    pub fn close(mut self) {
        self.library.cancel(self.listening);
    }

    fn announcement(peer: u32, at: *const Announcement) -> Message {
        let len = size_of::<Announcement>() as u64;
        Message { peer, tag: Tag::Announcement, address: at as u64, len, in_buffer: false }
    }

    fn listen(&mut self) -> Result<()> {
        // SAFETY: that memory is never freed, and is read only between two such receives.
        unsafe {
            self.library.receive(Self::announcement(self.rank, self.heard), &mut self.listening)
        }
    }

    fn end(&self, stream: Stream, unexpected: bool, is_origin: bool) -> Result<End> {
        ensure!(stream.fits(self.len), "{stream:?} does not fit the buffer");
        let peer = if is_origin { stream.flow.target } else { stream.flow.origin };
        let tags = if unexpected {
            [Tag::UnexpectedData, Tag::UnexpectedAnswer]
        } else {
            [Tag::Data, Tag::Answer]
        };
        Ok(End { stream, base: self.base, peer, tags, is_origin })
    }

    /// Also tells the origin that it may start.
    fn post_first_window(&mut self, end: End) -> Result<Vec<L::Request>> {
        let mut requests = Vec::new();
        // SAFETY: the stream fits the buffer.
        unsafe {
            end.data(0).try_for_each(|message| self.library.receive(message, &mut requests))?;
            self.library.send(end.ready(), &mut requests)?;
        }
        Ok(requests)
    }

    fn accept(&mut self, end: End) -> Result<()> {
        let requests = self.post_first_window(end)?;
        self.receivers.push(Receiver { end, arrived: 0, requests });
        Ok(())
    }

    /// Answers each window that has arrived, and posts the next. With `blocks` it waits for them.
    #[inline(always)]
    fn receive(&mut self, blocks: bool) -> Result<()> {
        let library = &mut self.library;
        for Receiver { end, arrived, requests } in &mut self.receivers {
            if blocks {
                library.wait(requests)?;
            } else if !library.test(requests)? {
                continue;
            }
            if *arrived < end.stream.windows() {
                // SAFETY: the stream fits the buffer.
                unsafe {
                    library.send(end.answer(*arrived), requests)?;
                    end.data(*arrived + 1)
                        .try_for_each(|message| library.receive(message, requests))?;
                }
            }
            *arrived += 1;
            heartbeat::tick();
        }
        self.receivers.retain(|receiver| receiver.arrived <= receiver.end.stream.windows());
        Ok(())
    }

    /// One turn of taking in every stream, expected or not.
    pub fn serve(&mut self) -> Result<()> {
        if self.library.test(&mut self.listening)? {
            // SAFETY: its receive is complete.
            let [origin, size, rounds, window] = unsafe { self.heard.read() };
            self.listen()?;
            let flow = Pair { origin: origin as u32, target: self.rank };
            self.accept(self.end(scratch::stream(flow, size, rounds, window), true, false)?)?;
        }
        heartbeat::polled();
        self.receive(false)
    }

    #[inline(always)]
    fn complete(&mut self, requests: &mut Vec<L::Request>, blocks: bool) -> Result<()> {
        if blocks {
            return self.library.wait(requests);
        }
        while !self.library.test(requests)? {
            self.serve()?;
            idle::spin();
        }
        Ok(())
    }

    fn send(
        &mut self,
        stream: Stream,
        unexpected: bool,
        blocks: bool,
        mode: IssueMode,
    ) -> Result<Timing> {
        let end = self.end(stream, unexpected, true)?;
        let Transfers { size, rounds, window, .. } = stream.data;
        let announcement = Box::new([self.rank.into(), size, rounds, window]);
        let requests = &mut Vec::new();
        // SAFETY: the stream fits the buffer, and the announcement is freed only once it has been sent.
        unsafe {
            if unexpected {
                self.library.send(Self::announcement(end.peer, &*announcement), requests)?;
            }
            self.library.receive(end.ready(), requests)?;
        }
        self.complete(requests, blocks).inspect_err(|_| _ = Box::leak(announcement))?;

        let mut one_window = |index| {
            heartbeat::tick();
            // SAFETY: the stream fits the buffer.
            unsafe {
                if blocks && window == 1 {
                    end.data(index)
                        .try_for_each(|message| self.library.blocking(true, message, requests))?;
                    return self.library.blocking(false, end.answer(index), requests);
                }
                self.library.receive(end.answer(index), requests)?;
                end.data(index).try_for_each(|message| self.library.send(message, requests))?;
            }
            self.complete(requests, blocks)
        };
        match mode {
            IssueMode::Singles => clock::singly(0..stream.windows(), one_window),
            _ => clock::together(|| (0..stream.windows()).try_for_each(&mut one_window)),
        }
    }

    /// The target's side of a ping-pong, when it has nothing else to do.
    fn answer_each(&mut self, end: End) -> Result<()> {
        let requests = &mut self.post_first_window(end)?;
        self.complete(requests, false)?;
        // SAFETY: the stream fits the buffer.
        (0..end.stream.windows()).try_for_each(|index| unsafe {
            self.library.blocking(true, end.answer(index), requests)?;
            end.data(index + 1).try_for_each(|next| self.library.blocking(false, next, requests))
        })
    }

    /// One of the timed streams that it still receives.
    fn expected(&self) -> Option<&Receiver<L::Request>> {
        self.receivers.iter().find(|receiver| receiver.end.tags[0] == Tag::Data)
    }
}

impl<L: HostMessages> Messages for Messenger<L> {
    fn run(&mut self, batch: &Streams, mode: IssueMode) -> Result<Timing> {
        let blocks = L::CAN_BLOCK && !batch.among_others && !idle::gives_way();
        for &stream in &batch.incoming {
            let end = self.end(stream, false, false)?;
            if blocks && stream.data.window == 1 {
                self.answer_each(end)
            } else {
                self.accept(end)
            }?;
        }
        let sent = batch.outgoing.map(|stream| self.send(stream, batch.unexpected, blocks, mode));
        let timing = sent.transpose()?.unwrap_or_default();
        while let Some(arrived) = self.expected().map(|receiver| receiver.arrived) {
            match batch.outgoing {
                // What it still receives must be timed under the same load.
                Some(Stream { flow, data, .. }) => {
                    let filler =
                        scratch::stream_like(flow, &data, data.size * data.window.min(data.rounds));
                    self.send(filler, true, false, IssueMode::Stream).map(drop)
                }
                None if blocks && arrived > 0 => self.receive(true),
                None => self.serve().map(|()| idle::spin()),
            }?;
        }
        Ok(timing)
    }
}
