//! The kinds of batch that a transport can be given, as the runner sees them.

use anyhow::Result;
use bench_defs::atomics::{AtomicModel, AtomicRounds, Layout};
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Capability, Op, Width};

use crate::engine::Timing;
use crate::layout::SCRATCH_HALF;
use crate::transport::api::{self, IssueMode, Transport};

/// One origin's part of a batch: [`Transfers`] or [`AtomicRounds`].
pub trait Operations {
    /// The payload of them all.
    fn bytes(&self) -> u64;

    /// The payload of one.
    fn bytes_each(&self) -> u64;

    /// How many are issued between waits for completion, if there is such a number.
    fn window(&self) -> Option<u64>;

    /// Carries them out. With `tune`, the transport instead finds its best way to do so.
    fn issue(&self, transport: &mut dyn Transport, mode: IssueMode, tune: bool) -> Result<Timing>;

    /// Operations like these, of about `bytes` in all, that touch nothing that is checked.
    fn filler(&self, bytes: u64) -> Box<dyn Operations>;
}

/// `count` of the smallest operations of `capability`, one at a time, on nothing that is checked.
pub fn pings(capability: Capability, width: Width, count: u64) -> Box<dyn Operations> {
    match capability {
        Capability::Atomics => {
            let model = AtomicModel::sweep(Op::Add, width, SCRATCH_HALF, 1, count);
            Box::new(AtomicRounds { model, rounds: 0..count, window: Some(1) })
        }
        Capability::Rma => Box::new(on_scratch(Direction::Put, 8, count, 1)),
    }
}

/// Those in flight may overlap.
fn on_scratch(direction: Direction, size: u64, rounds: u64, window: u64) -> Transfers {
    let slots = window.min(SCRATCH_HALF / size);
    let remote = SCRATCH_HALF;
    Transfers { direction, seed: 0, local: 0, remote, size, spacing: size, rounds, slots, window }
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
        let size = self.size.clamp(1, SCRATCH_HALF);
        let pieces = self.size / size;
        let rounds = bytes.div_ceil(self.size.max(1)) * pieces;
        Box::new(on_scratch(self.direction, size, rounds, self.window * pieces))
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
