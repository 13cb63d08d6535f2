//! The ways one PE reaches another's buffer.

mod choose;
mod cpu;
mod cuda_ipc;
mod kernel;
mod mpi;
pub mod nvshmem;
mod room;
mod shm;
pub mod ucx;

use std::ops::Range;

use anyhow::Result;
use bench_defs::atomics::Atomics;
use bench_defs::transfers::Transfers;
use bench_defs::{Op, Width};
use results::{Path, Point};
use serde::{Deserialize, Serialize};

pub use self::choose::{Open, OpenError, installed, memory_of, open};
use crate::engine::Timing;
use crate::memory::Buffer;
use crate::team::Team;

/// Whether a library's list of transports, or its `^` list of exclusions, leaves out all of `names`.
pub fn leaves_out(list: &str, names: &[&str]) -> bool {
    let names_one =
        list.trim_start_matches('^').split(',').any(|name| names.contains(&name.trim()));
    !list.is_empty() && names_one == list.starts_with('^')
}

/// A kind of work, for asking what a transport can do and over which path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Atomic(Op, Width),
    Transfer,
}

impl Kind {
    /// The one atomic that every path with atomics has.
    pub const ADD: Self = Self::Atomic(Op::Add, Width::Bits64);
}

/// How many operations are in flight, and what is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// As many as the window or the grid holds.
    Stream,
    /// One, and it completes before the next starts.
    Serial,
    /// One, and each is also timed alone.
    Singles,
}

/// A path, and the evidence for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Route {
    pub path: Path,
    pub evidence: results::Route,
}

impl Route {
    pub fn new(path: Path, library: impl Into<String>) -> Self {
        Self { path, evidence: results::Route { library: library.into(), ..Default::default() } }
    }
}

/// One origin's part of a batch.
#[derive(Clone, Debug)]
pub enum Order {
    /// With the range of the batch's rounds that are this origin's.
    Atomics(Atomics, Range<u64>),
    Transfers(Transfers),
}

impl Order {
    pub fn rounds(&self) -> u64 {
        match self {
            Self::Atomics(_, rounds) => rounds.end - rounds.start,
            Self::Transfers(transfers) => transfers.rounds,
        }
    }

    /// The same with `rounds` rounds, or for transfers so many windows.
    pub fn with_rounds(&self, rounds: u64) -> Self {
        match *self {
            Self::Atomics(atomics, _) => Self::Atomics(atomics, 0..rounds),
            Self::Transfers(transfers) => {
                Self::Transfers(Transfers { rounds: rounds * transfers.window, ..transfers })
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        let sets = if let Self::Atomics(atomics, _) = self { atomics.sets } else { 1 };
        sets * self.rounds() * self.bytes_per_round()
    }

    pub fn bytes_per_round(&self) -> u64 {
        match self {
            Self::Atomics(atomics, _) => atomics.ops_per_round * atomics.width.bytes(),
            Self::Transfers(transfers) => transfers.size,
        }
    }
}

/// An open transport. Every PE has a buffer of the same length, and orders give offsets into it.
pub trait Link {
    /// This PE's own buffer.
    fn buffer(&mut self) -> &mut dyn Buffer;

    /// Makes `peer` the target of all that follows. The error is the reason to waive that pair.
    fn connect(&mut self, peer: u32) -> Result<()>;

    /// Why `kind` cannot be done to the target, with the remedy.
    fn obstacle(&self, kind: Kind) -> Option<String>;

    /// What the library itself says of the path to the target.
    fn route(&self, kind: Kind) -> Route;

    /// Whether one origin's `op`s on a word take effect in the order of issue. The same on every PE.
    fn keeps_order(&self, op: Op, contended: bool) -> bool;

    /// The atomics that it issues between waits for completion, if it has such a window.
    fn atomics_window(&self) -> Option<u64> {
        None
    }

    /// Finds the best way to carry out orders like this one.
    fn tune(&mut self, _order: &Order, _pace: Pace) -> Result<()> {
        Ok(())
    }

    /// Carries out a whole order, and times it up to its completion at the target.
    fn run(&mut self, order: &Order, pace: Pace) -> Result<Timing>;

    /// Whether [`Self::run`] gives no sign of progress until the whole order is done.
    fn is_silent(&self) -> bool {
        false
    }

    /// Adds to `point` how its orders were carried out, and forgets the tuning.
    fn conclude(&mut self, _point: &mut Point) {}

    /// Reconciles this PE's own accesses to its buffer with the transport's.
    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }

    /// Serves other PEs' operations. False if they need no help.
    fn serve(&mut self) -> bool {
        false
    }

    /// Collective.
    fn close(self: Box<Self>, world: &Team);
}
