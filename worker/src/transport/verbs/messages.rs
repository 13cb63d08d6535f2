//! Two-sided messages. A queue pair matches them only by their order, so each flow has queue pairs
//! for its expected stream, as many for its unexpected one, and one for announcing that.

use std::rc::Rc;

use anyhow::{Context as _, Result, anyhow, ensure};
use bench_defs::pairs::Pair;
use verbs_sys::Local;

use super::channel::{Channel, Side, Ticket};
use super::connection::{Endpoint, Shape};
use super::memory::{Pinned, Registered};
use super::sender::Patience;
use crate::comm::Comm;
use crate::transport::host::{HostMessages, Message, Tag};

/// The room for one announcement.
const MAILBOX: u64 = 64;

pub enum Pending {
    /// On the end of that index, in that round of pairing.
    Piece { pairing: u64, end: usize, ticket: Ticket },
    /// From any origin.
    Announcement(Message),
}

struct End {
    flow: Pair,
    /// Or why it does not work.
    channel: Result<Channel, String>,
    /// The pieces so far of each stream and side. Both ends take the queue pairs in turn.
    turns: [[usize; 2]; 2],
    /// On a target, the receive of the next announcement.
    listening: Option<Ticket>,
}

pub struct VerbsMessages {
    /// Before the memory that they use.
    ends: Vec<End>,
    pairing: u64,
    /// One for each PE. This PE's own holds what it announces.
    mailboxes: Pinned,
    endpoint: Rc<Endpoint>,
    buffer_key: u32,
    is_on_host: bool,
    patience: Patience,
}

impl VerbsMessages {
    pub fn new(endpoint: Rc<Endpoint>, buffer: &Registered) -> Result<Self> {
        Ok(Self {
            ends: Vec::new(),
            pairing: 0,
            mailboxes: Pinned::new(
                &endpoint.port.device,
                endpoint.addresses.len() as u64 * MAILBOX,
            )?,
            endpoint,
            buffer_key: buffer.region().local_key,
            is_on_host: buffer.is_on_host(),
            patience: Patience::default(),
        })
    }

    fn per_stream(&self) -> usize {
        self.endpoint.settings.queue_pairs as usize
    }

    fn mailbox(&self, rank: u32) -> Local {
        let address = self.mailboxes.start() as u64 + u64::from(rank) * MAILBOX;
        Local { address, len: MAILBOX as u32, key: self.mailboxes.region.local_key }
    }

    fn listen(&mut self, index: usize) {
        let mailbox = self.mailbox(self.ends[index].flow.origin);
        let queue_pair = 2 * self.per_stream();
        let End { channel, listening, .. } = &mut self.ends[index];
        // SAFETY: the mailbox is read only when this is due, and outlives the channel.
        let receive =
            |channel: &mut Channel| unsafe { channel.push(queue_pair, Side::Receive, mailbox) };
        *listening = channel.as_mut().ok().map(receive);
    }

    /// Moves an announcement that has come to `wanted`, and says whether one had.
    fn hear(&mut self, wanted: Message) -> bool {
        let has_come = |end: &End| {
            let listening = end.channel.as_ref().ok().zip(end.listening);
            listening.is_some_and(|(channel, ticket)| channel.is_due(ticket))
        };
        let Some(index) = self.ends.iter().position(has_come) else { return false };
        // SAFETY: the device is done with the mailbox, and the caller of `receive` has vouched for the rest.
        unsafe {
            copy(self.mailbox(self.ends[index].flow.origin).address, wanted.address, wanted.len)
        };
        self.listen(index);
        true
    }

    /// # Safety
    /// As for [`HostMessages::send`].
    #[inline(always)]
    unsafe fn push(
        &mut self,
        side: Side,
        message: Message,
        requests: &mut Vec<Pending>,
    ) -> Result<()> {
        let outwards = Pair { origin: self.endpoint.rank, target: message.peer };
        let is_answer = matches!(message.tag, Tag::Answer | Tag::UnexpectedAnswer);
        let flow =
            if is_answer == (side == Side::Receive) { outwards } else { outwards.reversed() };
        let index = self
            .ends
            .iter()
            .position(|end| end.flow == flow)
            .context("they have not been paired")?;
        let per_stream = self.per_stream();
        let own_mailbox = self.mailbox(self.endpoint.rank);
        let End { channel, turns, .. } = &mut self.ends[index];
        let channel = channel.as_mut().map_err(|why| anyhow!("{flow}: {why}"))?;
        let pending = |ticket| Pending::Piece { pairing: self.pairing, end: index, ticket };
        if message.tag == Tag::Announcement {
            // SAFETY: the caller vouches for the message. A PE announces one stream at a time.
            unsafe {
                copy(message.address, own_mailbox.address, message.len);
                requests.push(pending(channel.push(2 * per_stream, side, own_mailbox)));
            }
            return Ok(());
        }
        let stream = usize::from(!matches!(message.tag, Tag::Data | Tag::Answer));
        let turn = &mut turns[stream][side as usize];
        for done in (0..message.len.max(1)).step_by(channel.max_message() as usize) {
            let len = (message.len - done).min(channel.max_message()) as u32;
            let piece = Local { address: message.address + done, len, key: self.buffer_key };
            *turn = if *turn + 1 == per_stream { 0 } else { *turn + 1 };
            // SAFETY: the caller vouches for the memory.
            requests
                .push(pending(unsafe { channel.push(stream * per_stream + *turn, side, piece) }));
        }
        Ok(())
    }

    fn is_complete(&mut self, request: &Pending) -> Result<bool> {
        match *request {
            Pending::Announcement(wanted) => Ok(self.hear(wanted)),
            Pending::Piece { pairing, .. } if pairing != self.pairing => Ok(true),
            Pending::Piece { end, ticket, .. } => match &self.ends[end].channel {
                Ok(channel) => Ok(channel.is_due(ticket)),
                Err(why) => Err(anyhow!("{}: {why}", self.ends[end].flow)),
            },
        }
    }
}

/// # Safety
/// Both ranges must be valid, and apart.
unsafe fn copy(from: u64, to: u64, len: u64) {
    // SAFETY: the caller vouches for them.
    unsafe { (to as *mut u8).copy_from_nonoverlapping(from as *const u8, len as usize) }
}

fn check(message: Message) -> Result<()> {
    let fits =
        if message.tag == Tag::Announcement { message.len <= MAILBOX } else { message.in_buffer };
    ensure!(fits, "a message lies in memory that the device cannot reach");
    Ok(())
}

impl HostMessages for VerbsMessages {
    type Request = Pending;
    const CAN_BLOCK: bool = false;

    fn pair_up(&mut self, world: &Comm, flows: &[Pair]) {
        self.ends.clear();
        self.pairing += 1;
        let count = 2 * self.endpoint.settings.queue_pairs + 1;
        // When a connection breaks, every request in it completes.
        let depth =
            self.endpoint.depth.min(self.endpoint.port.device.limits.completions / (2 * count));
        let shape = Shape { count, depths: [[depth; 2]; 2] };
        for (flow, connection) in self.endpoint.connect(world, flows, shape) {
            let channel =
                connection.map(|connection| Channel::new(connection, depth, self.is_on_host));
            let channel = channel.map_err(|error| format!("{error:#}"));
            self.ends.push(End { flow, channel, turns: Default::default(), listening: None });
            if flow.target == self.endpoint.rank {
                self.listen(self.ends.len() - 1);
            }
        }
    }

    #[inline(always)]
    unsafe fn send(&mut self, message: Message, requests: &mut Vec<Pending>) -> Result<()> {
        check(message)?;
        // SAFETY: the caller vouches for the memory.
        unsafe { self.push(Side::Send, message, requests) }
    }

    #[inline(always)]
    unsafe fn receive(&mut self, message: Message, requests: &mut Vec<Pending>) -> Result<()> {
        check(message)?;
        if message.tag == Tag::Announcement {
            requests.push(Pending::Announcement(message));
            return Ok(());
        }
        // SAFETY: the caller vouches for the memory.
        unsafe { self.push(Side::Receive, message, requests) }
    }

    #[inline(always)]
    fn test(&mut self, requests: &mut Vec<Pending>) -> Result<bool> {
        let mut found_any = false;
        for End { channel, .. } in &mut self.ends {
            match channel.as_mut().map_or(Ok(false), Channel::progress) {
                Ok(found) => found_any |= found,
                // This drops its queue pairs, so that nothing lands in a buffer later.
                Err(error) => *channel = Err(format!("{error:#}")),
            }
        }
        self.patience.note(found_any);
        while let Some(last) = requests.last() {
            if !self.is_complete(last)? {
                return Ok(false);
            }
            requests.pop();
        }
        Ok(true)
    }

    fn cancel(&mut self, _: Vec<Pending>) {}
}
