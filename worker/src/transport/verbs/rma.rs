//! RDMA writes, reads and atomics.

use std::rc::Rc;

use anyhow::{Context as _, Result, anyhow, bail};
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::SIGNAL;
use bench_defs::{Capability, Op, Width};
use verbs_sys::{Local, Remote, Request};

use super::connection::{Connection, Endpoint, Shape};
use super::memory::{Pinned, Registered};
use super::sender::Sender;
use crate::comm::Comm;
use crate::skip::Skip;
use crate::transport::api::KnownPath;
use crate::transport::host::{HostRma, Slot, Word};

/// From one answer to the next: a cache line, so that the device's writes do not meet.
const SPACING: u64 = 64;
/// What each PE keeps for others to fetch, to see that they reach it and in which byte order.
const LANDMARK: u64 = 0x0102_0304_0506_0708;

/// Where atomics leave the values that they fetch. The landmark follows the last.
pub struct Answers {
    memory: Pinned,
    count: u64,
    /// Where each answer so far is wanted.
    wanted: Vec<*mut u64>,
}

impl Answers {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        let count = u64::from(endpoint.depth);
        let memory = Pinned::new(&endpoint.port.device, (count + 1) * SPACING)?;
        let answers = Self { memory, count, wanted: Vec::new() };
        // SAFETY: the word is inside the memory, and no other PE has its key yet.
        unsafe { answers.word(count).write(LANDMARK) };
        Ok(answers)
    }

    pub fn landmark(&self) -> Remote {
        Remote { address: self.word(self.count) as u64, key: self.memory.region.remote_key }
    }

    #[inline(always)]
    fn word(&self, index: u64) -> *mut u64 {
        self.memory.start().wrapping_add((index * SPACING) as usize).cast()
    }

    #[inline(always)]
    fn place(&self, index: u64) -> Local {
        Local { address: self.word(index) as u64, len: 8, key: self.memory.region.local_key }
    }
}

/// What one PE offers to the others.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    pub buffer: Remote,
    /// The buffer again, for writes that must not overtake others.
    pub signals: Remote,
    pub landmark: Remote,
}

/// The flow that this PE issues.
struct Outgoing {
    target: u32,
    sender: Sender,
    buffer: Remote,
    signals: Remote,
    inline_bytes: u32,
    /// The queue of the last put or get.
    turn: usize,
    /// The device gives fetched values in the other byte order.
    swaps_bytes: bool,
}

pub struct Verbs {
    outgoing: Option<Outgoing>,
    /// The other flows of the set: those that hit this PE, and its own until it connects.
    ends: Vec<(Pair, Result<Connection>)>,
    answers: Answers,
    endpoint: Rc<Endpoint>,
    /// By rank.
    offers: Vec<Offer>,
    buffer: Registered,
    needs_atomics: bool,
}

impl Verbs {
    pub fn new(
        endpoint: Rc<Endpoint>,
        answers: Answers,
        buffer: Registered,
        offers: Vec<Offer>,
        needs_atomics: bool,
    ) -> Self {
        Self { outgoing: None, ends: Vec::new(), answers, endpoint, offers, buffer, needs_atomics }
    }

    #[inline(always)]
    fn outgoing(&mut self) -> &mut Outgoing {
        self.outgoing.as_mut().expect("connect comes first")
    }

    /// A port of the two that has no atomics.
    fn lacks_atomics(&self, target: u32) -> Option<&str> {
        let ports = [&self.endpoint.port.address, &self.endpoint.addresses[target as usize]];
        ports.into_iter().find(|port| !port.has_atomics).map(|port| port.port.as_str())
    }

    fn start(&mut self, target: u32) -> Result<Outgoing> {
        let index = self.ends.iter().position(|(flow, _)| flow.target == target);
        let (_, connection) = self.ends.swap_remove(index.context("they have not been paired")?);
        let connection = connection?;
        let inline_bytes = connection.inline_bytes(self.buffer.is_on_host());
        let Offer { buffer, signals, landmark } = self.offers[target as usize];
        let mut sender = Sender::new(connection, self.endpoint.depth);
        let answer = self.answers.place(0);
        let request = match self.needs_atomics && self.lacks_atomics(target).is_none() {
            true => Request::fetch_add(answer, landmark, 0),
            false => Request::read(answer, landmark),
        };
        // SAFETY: the answer is ours, and is read only once it is complete.
        let fetched = unsafe {
            self.answers.word(0).write_volatile(0);
            sender.push(0, request)?;
            sender.complete()?;
            self.answers.word(0).read_volatile()
        };
        let swaps_bytes = fetched == LANDMARK.swap_bytes();
        if fetched != LANDMARK && !swaps_bytes {
            bail!("a first operation fetched {fetched:#x} in place of {LANDMARK:#x}");
        }
        Ok(Outgoing { target, sender, buffer, signals, inline_bytes, turn: 0, swaps_bytes })
    }

    /// Issues `len` bytes in as many messages as the ports need, each on the next queue pair.
    ///
    /// # Safety
    /// As for [`HostRma::put`].
    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        here: u64,
        offset: u64,
        len: u64,
        request: impl Fn(Local, Remote) -> Request,
    ) -> Result<()> {
        let key = self.buffer.region().local_key;
        let Outgoing { sender, buffer, turn, .. } = self.outgoing();
        let mut done = 0;
        while done < len {
            let piece = (len - done).min(sender.connection.way.max_message.into());
            let local = Local { address: here + done, len: piece as u32, key };
            let remote = Remote { address: buffer.address + offset + done, ..*buffer };
            *turn = if *turn + 1 == sender.queues() { 0 } else { *turn + 1 };
            // SAFETY: the caller vouches for the range.
            unsafe { sender.push(*turn, request(local, remote)) }?;
            done += piece;
        }
        Ok(())
    }
}

/// The queue pair for the word at `offset`. Only within one do atomics keep their order.
#[inline(always)]
fn queue_of(offset: u64, queues: usize) -> usize {
    // Fibonacci hashing spreads words evenly, however far apart they are.
    let hash = (offset / 8).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    ((hash * queues as u64) >> 32) as usize
}

impl HostRma for Verbs {
    const HAS_ATOMICS: bool = true;

    fn pair_up(&mut self, world: &Comm, flows: &[Pair]) {
        self.outgoing = None;
        let count = self.endpoint.settings.queue_pairs;
        let shape = Shape { count, depths: [[self.endpoint.depth, 1], [1, 1]] };
        self.ends = self.endpoint.connect(world, flows, shape);
    }

    fn connect(&mut self, peer: u32) -> Result<()> {
        if self.outgoing.as_ref().is_some_and(|outgoing| outgoing.target == peer) {
            return Ok(());
        }
        let outgoing = self.start(peer).map_err(|error| {
            let own = &self.endpoint.port.address.port;
            let far = &self.endpoint.addresses[peer as usize].port;
            anyhow!(Skip::failed(format!(
                "{own} does not reach {far} of PE {peer}: {error:#}; see --param device and gid"
            )))
        })?;
        self.outgoing = Some(outgoing);
        Ok(())
    }

    fn path(&self, _: Capability) -> KnownPath {
        let Outgoing { target, sender, .. } = self.outgoing.as_ref().expect("connect comes first");
        self.endpoint.path(*target, &sender.connection)
    }

    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String> {
        let remedy = "--transport ucx has the rest";
        if let Some(port) = self.lacks_atomics(self.outgoing.as_ref()?.target) {
            return Some(format!("{port} has no atomics; --transport ucx emulates them"));
        }
        match (op, width) {
            (_, Width::Bits32) => Some(format!("verbs has atomics only on 64 bits; {remedy}")),
            (Op::Inc | Op::FetchInc | Op::Add | Op::FetchAdd | Op::CompareSwap, _) => None,
            _ => Some(format!(
                "the atomics of verbs are fetch-and-add and compare-and-swap; {remedy}"
            )),
        }
    }

    #[inline(always)]
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()> {
        if self.answers.wanted.len() as u64 == self.answers.count {
            self.complete()?;
        }
        let answer = self.answers.place(self.answers.wanted.len() as u64);
        let Outgoing { sender, buffer, .. } = self.outgoing.as_mut().expect("connect comes first");
        let word = Remote { address: buffer.address + offset, ..*buffer };
        // SAFETY: the caller vouches for the slot, whose words have 64 bits as the operation is
        // supported. The answer's place is not used again before `complete`.
        unsafe {
            let Slot { value, compare, .. } = *slot;
            let request = match op {
                Op::CompareSwap => {
                    Request::compare_swap(answer, word, compare.into(), value.into())
                }
                _ => Request::fetch_add(answer, word, value.into()),
            };
            self.answers.wanted.push((&raw mut (*slot).fetched).cast());
            let pushed = sender.push(queue_of(offset, sender.queues()), request);
            pushed.inspect_err(|_| self.answers.wanted.clear())
        }
    }

    #[inline(always)]
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()> {
        let inline_bytes = self.outgoing().inline_bytes;
        let write = |from, to| Request::write(from, to).inline_up_to(inline_bytes);
        // SAFETY: the caller vouches for both ranges, and nothing is inline from a GPU.
        unsafe { self.transfer(from as u64, offset, len, write) }
    }

    #[inline(always)]
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.transfer(to as u64, offset, len, Request::read) }
    }

    /// A queue pair carries out its writes in order.
    #[inline(always)]
    unsafe fn signal(&mut self, from: *const u64, offset: u64) -> Result<()> {
        let key = self.buffer.region().local_key;
        let Outgoing { sender, signals, inline_bytes, .. } = self.outgoing();
        if sender.queues() > 1 {
            sender.complete()?;
        }
        let from = Local { address: from as u64, len: SIGNAL as u32, key };
        let to = Remote { address: signals.address + offset, ..*signals };
        // SAFETY: the caller vouches for both words.
        unsafe { sender.push(0, Request::write(from, to).inline_up_to(*inline_bytes)) }?;
        sender.ring()
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<()> {
        self.outgoing().sender.poll()
    }

    #[inline(always)]
    fn fence(&mut self) -> Result<()> {
        self.outgoing().sender.fence();
        Ok(())
    }

    #[inline]
    fn complete(&mut self) -> Result<()> {
        let Outgoing { sender, swaps_bytes, .. } =
            self.outgoing.as_mut().expect("connect comes first");
        sender.complete().inspect_err(|_| self.answers.wanted.clear())?;
        for (&to, index) in self.answers.wanted.iter().zip(0..) {
            // SAFETY: the device has written the answer, and the caller of `atomic` has kept its slot.
            unsafe {
                let fetched = self.answers.word(index).read_volatile();
                to.write(if *swaps_bytes { fetched.swap_bytes() } else { fetched });
            }
        }
        self.answers.wanted.clear();
        Ok(())
    }

    fn close(self, world: &Comm) {
        // No memory goes while another PE may still use it.
        world.barrier();
    }
}
