//! Puts and gets, as `transfers.cu` takes them.

use bench_defs::Width;
use bench_defs::size::{GIB, KIB};
use bench_defs::transfers::{Direction, Transfers};

use super::programs::{KernelBatch, Source, Target};
use super::shape::{Divisible, Shape};
use crate::gpu::Arg;

/// The bytes that a thread moves at a time.
pub const VECTOR: u64 = 16;

/// As in `transfers.cu`.
#[repr(C)]
struct TransferBatch {
    to: u64,
    from: u64,
    report: u64,
    size: u64,
    spacing: u64,
    rounds: u64,
    slots: u64,
    window: u64,
    piece: u64,
    pe: u32,
    get: u32,
    singles: u32,
    multiprocessor: u32,
}

impl Arg for TransferBatch {}

/// A kernel gives each transfer in flight a slot of its own.
fn window(transfers: &Transfers) -> u64 {
    transfers.window.min(transfers.slots).max(1)
}

/// Of the block that moves `size` bytes alone.
pub fn threads_for(size: u64) -> u32 {
    size.div_ceil(VECTOR).next_multiple_of(32).min(1024) as u32
}

impl Divisible for Transfers {
    const HAS_BARRIER: bool = false;

    fn bytes_per_round(&self) -> u64 {
        self.size
    }

    fn with_rounds(&self, windows: u64) -> Self {
        Self { rounds: windows * self.window, ..*self }
    }

    fn serial_threads(&self) -> u32 {
        threads_for(self.size)
    }

    fn divisions(&self, blocks: u64, threads: u32) -> Vec<(u64, u64)> {
        let share =
            self.size.div_ceil((blocks / window(self)).max(1)).next_multiple_of(KIB).max(KIB);
        // Small pieces keep neighbouring blocks on neighbouring memory; large ones suit a network.
        [64, 256, GIB]
            .map(|each| share.min(each * u64::from(threads)))
            .map(|piece| (piece, self.size.div_ceil(piece) * window(self)))
            .to_vec()
    }
}

impl KernelBatch for Transfers {
    fn source(&self) -> Source {
        Source::Transfers
    }

    fn kernel(&self) -> String {
        "transfers".into()
    }

    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn suits(&self, _: Width, len: u64) -> bool {
        let wraps_evenly = self.rounds <= self.slots || self.slots.is_multiple_of(window(self));
        self.local % VECTOR == self.remote % VECTOR && wraps_evenly && self.fits(len)
    }

    fn argument(&self, target: Target, shape: Shape, report: u64, singles: bool) -> impl Arg {
        let Self { size, spacing, rounds, slots, .. } = *self;
        let local = target.local + self.local;
        let remote = target.remote + self.remote;
        let get = self.direction == Direction::Get;
        TransferBatch {
            to: if get { local } else { remote },
            from: if get { remote } else { local },
            report,
            size,
            spacing,
            rounds,
            slots,
            window: window(self),
            piece: shape.piece,
            pe: target.pe,
            get: get.into(),
            singles: singles.into(),
            multiprocessor: shape.multiprocessor.unwrap_or(0),
        }
    }
}
