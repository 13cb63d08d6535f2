//! Atomics, as `atomics.cu` takes them.

use bench_defs::Width;
use bench_defs::atomics::{AtomicRounds, Strides};

use super::programs::{KernelBatch, Source, Target};
use super::shape::{Divisible, Shape};
use crate::gpu::Arg;

/// As in `atomics.cu`.
#[repr(C)]
struct AtomicBatch {
    words: u64,
    report: u64,
    seed: u64,
    ops_per_round: u64,
    first_round: u64,
    rounds: u64,
    word_per_round: u64,
    word_per_op: u64,
    step_per_round: u64,
    step_per_op: u64,
    pe: u32,
    chained: u32,
    round_barrier: u32,
    singles: u32,
    multiprocessor: u32,
}

impl Arg for AtomicBatch {}

impl Divisible for AtomicRounds {
    const HAS_BARRIER: bool = true;

    fn bytes_per_round(&self) -> u64 {
        self.model.ops_per_round * self.model.width.bytes()
    }

    fn with_rounds(&self, rounds: u64) -> Self {
        Self { rounds: 0..rounds, ..*self }
    }

    fn serial_threads(&self) -> u32 {
        1
    }

    fn divisions(&self, _: u64, threads: u32) -> Vec<(u64, u64)> {
        vec![(0, self.model.ops_per_round.div_ceil(threads.into()))]
    }
}

impl KernelBatch for AtomicRounds {
    fn source(&self) -> Source {
        Source::Atomics
    }

    fn kernel(&self) -> String {
        self.model.op.to_string()
    }

    fn rounds(&self) -> u64 {
        self.count()
    }

    fn suits(&self, width: Width, len: u64) -> bool {
        let is_dense = self.model.sets == 1 && self.model.spacing == width.bytes();
        self.model.width == width && is_dense && self.fits(len)
    }

    fn argument(&self, target: Target, shape: Shape, report: u64, singles: bool) -> impl Arg {
        let Strides { word_per_round, word_per_op, step_per_round, step_per_op } =
            self.model.strides();
        AtomicBatch {
            words: target.remote + self.model.offset,
            report,
            seed: self.model.seed,
            ops_per_round: self.model.ops_per_round,
            first_round: self.rounds.start,
            rounds: self.count(),
            word_per_round,
            word_per_op,
            step_per_round,
            step_per_op,
            pe: target.pe,
            chained: self.model.is_chained().into(),
            round_barrier: shape.round_barrier.into(),
            singles: singles.into(),
            multiprocessor: shape.multiprocessor.unwrap_or(0),
        }
    }
}
