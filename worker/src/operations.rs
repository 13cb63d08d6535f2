//! The kinds of batch that a transport can be given, as the runner sees them.

use std::rc::Rc;

use anyhow::Result;
use bench_defs::atomics::{AtomicModel, AtomicRounds, Layout};
use bench_defs::calls::Calls;
use bench_defs::messages::{Stream, Streams};
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::PingPongs;
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Capability, Op, Width};

use crate::comm::Comm;
use crate::engine::Timing;
use crate::layout::SCRATCH_HALF;
use crate::transport::api::{self, IssueMode, Transport};
use crate::{heartbeat, scratch};

/// One PE's part of a batch, such as [`Transfers`], [`AtomicRounds`] or [`Streams`].
pub trait Operations {
    /// The payload of them all.
    fn bytes(&self) -> u64;

    /// The payload of one.
    fn bytes_each(&self) -> u64;

    /// How many are issued between waits for completion, if there is such a number.
    fn window(&self) -> Option<u64>;

    /// Carries them out. With `tune`, the transport instead finds its best way to do so.
    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing>;

    /// Operations like these, of about `bytes` in all, that touch nothing that is checked. Their
    /// target need only serve its transport.
    fn filler(&self, bytes: u64) -> Box<dyn Operations>;

    /// Whether other PEs must issue their part at the same time.
    fn needs_others(&self) -> bool {
        false
    }
}

/// `count` of the smallest operations of `capability`, one at a time, on nothing that is checked.
pub fn pings(capability: Capability, flow: Pair, width: Width, count: u64) -> Box<dyn Operations> {
    match capability {
        Capability::Atomics => {
            let model = AtomicModel::sweep(Op::Add, width, SCRATCH_HALF, 1, count);
            Box::new(AtomicRounds { model, rounds: 0..count, window: Some(1) })
        }
        Capability::Rma | Capability::Signals => {
            Box::new(scratch::transfers(Direction::Put, 8, count, 1))
        }
        Capability::Messages | Capability::Collectives => {
            unexpected(Some(scratch::stream(flow, 8, count, 1)))
        }
    }
}

fn unexpected(outgoing: Option<Stream>) -> Box<dyn Operations> {
    Box::new(Streams { outgoing, incoming: Vec::new(), unexpected: true, among_others: true })
}

impl Operations for Transfers {
    fn bytes(&self) -> u64 {
        self.size.saturating_mul(self.rounds)
    }

    fn bytes_each(&self) -> u64 {
        self.size
    }

    fn window(&self) -> Option<u64> {
        Some(self.window)
    }

    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing> {
        let rma = transport.rma().ok_or_else(|| api::lacks(Capability::Rma))?;
        if tune { rma.tune(self, mode).map(|()| Timing::default()) } else { rma.run(self, mode) }
    }

    fn filler(&self, bytes: u64) -> Box<dyn Operations> {
        Box::new(scratch::transfers_like(self, bytes))
    }
}

impl Operations for AtomicRounds {
    fn bytes(&self) -> u64 {
        self.count() * self.model.sets * self.model.ops_per_round * self.bytes_each()
    }

    fn bytes_each(&self) -> u64 {
        self.model.width.bytes()
    }

    fn window(&self) -> Option<u64> {
        self.window
    }

    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing> {
        let atomics = transport.atomics().ok_or_else(|| api::lacks(Capability::Atomics))?;
        if tune {
            atomics.tune(self, mode).map(|()| Timing::default())
        } else {
            atomics.run(self, mode)
        }
    }

    fn filler(&self, bytes: u64) -> Box<dyn Operations> {
        let AtomicModel { op, width, layout, ops_per_round, .. } = self.model;
        let words = ops_per_round.clamp(1, SCRATCH_HALF / width.bytes());
        let rounds = bytes.div_ceil(words * width.bytes());
        let model = AtomicModel {
            layout: if layout == Layout::OneWord { layout } else { Layout::Sweep },
            ..AtomicModel::sweep(op, width, SCRATCH_HALF, words, rounds)
        };
        Box::new(Self { model, rounds: 0..rounds, window: self.window })
    }
}

impl Operations for PingPongs {
    fn bytes(&self) -> u64 {
        self.size.saturating_mul(self.rounds)
    }

    fn bytes_each(&self) -> u64 {
        self.size
    }

    fn window(&self) -> Option<u64> {
        Some(1)
    }

    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing> {
        let signals = transport.signals().ok_or_else(|| api::lacks(Capability::Signals))?;
        // Only origins tune, so nothing would answer.
        if tune { Ok(Timing::default()) } else { signals.run(self, mode) }
    }

    fn filler(&self, bytes: u64) -> Box<dyn Operations> {
        scratch::transfers(Direction::Put, self.size, 1, 1).filler(bytes)
    }

    fn needs_others(&self) -> bool {
        true
    }
}

impl Operations for Streams {
    fn bytes(&self) -> u64 {
        self.outgoing.map_or(0, |stream| stream.data.bytes())
    }

    fn bytes_each(&self) -> u64 {
        self.outgoing.map_or(0, |stream| stream.data.size)
    }

    fn window(&self) -> Option<u64> {
        self.outgoing.map(|stream| stream.data.window)
    }

    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing> {
        match transport.messages() {
            // Only origins tune, so nothing would receive.
            _ if tune => Ok(Timing::default()),
            Some(messages) => heartbeat::spinning(|| messages.run(self, mode)),
            // Collectives without messages go without untimed traffic.
            None if self.unexpected => Ok(Timing::default()),
            None => Err(api::lacks(Capability::Messages).into()),
        }
    }

    fn filler(&self, bytes: u64) -> Box<dyn Operations> {
        unexpected(
            self.outgoing.map(|stream| scratch::stream_like(stream.flow, &stream.data, bytes)),
        )
    }

    fn needs_others(&self) -> bool {
        true
    }
}

/// One member's calls of a collective.
pub struct GroupCalls {
    pub calls: Calls,
    pub group: Rc<Comm>,
    /// To the next member. Messages on it stand in for the calls where the others cannot join in.
    pub flow: Pair,
}

impl Operations for GroupCalls {
    fn bytes(&self) -> u64 {
        self.bytes_each().saturating_mul(self.calls.rounds)
    }

    fn bytes_each(&self) -> u64 {
        self.calls.size.max(1)
    }

    fn window(&self) -> Option<u64> {
        None
    }

    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, _: bool) -> Result<Timing> {
        let collectives =
            transport.collectives().ok_or_else(|| api::lacks(Capability::Collectives))?;
        heartbeat::spinning(|| collectives.run(&self.calls, &self.group, mode))
    }

    fn filler(&self, bytes: u64) -> Box<dyn Operations> {
        let one = scratch::transfers(Direction::Put, self.bytes_each(), 1, 1);
        unexpected(Some(scratch::stream_like(self.flow, &one, bytes)))
    }

    fn needs_others(&self) -> bool {
        true
    }
}
