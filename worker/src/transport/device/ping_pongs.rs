//! Puts with a signal, as `ping_pong.cuh` takes them.

use bench_defs::Width;
use bench_defs::ping_pongs::{PingPongs, signal_offset};

use super::programs::{KernelBatch, Source, Target};
use super::shape::{Divisible, Shape};
use super::transfers::{VECTOR, threads_for};
use crate::gpu::Arg;

/// How long a kernel waits for a signal, and how much longer for each byte before it.
const PATIENCE_NS: u64 = 10_000_000_000;
const PATIENCE_NS_PER_BYTE: u64 = 100;

/// As in `ping_pong.cuh`.
#[repr(C)]
struct PingPongBatch {
    from: u64,
    to: u64,
    inbox: u64,
    report: u64,
    size: u64,
    spacing: u64,
    rounds: u64,
    signal_offset: u64,
    first_signal: u64,
    patience_ns: u64,
    pe: u32,
    is_origin: u32,
    singles: u32,
    multiprocessor: u32,
}

impl Arg for PingPongBatch {}

impl Divisible for PingPongs {
    const HAS_BARRIER: bool = false;

    fn bytes_per_round(&self) -> u64 {
        self.size
    }

    fn with_rounds(&self, rounds: u64) -> Self {
        Self { rounds, ..*self }
    }

    fn serial_threads(&self) -> u32 {
        threads_for(self.size)
    }

    fn divisions(&self, _: u64, _: u32) -> Vec<(u64, u64)> {
        vec![(self.size, 1)]
    }
}

impl KernelBatch for PingPongs {
    fn source(&self) -> Source {
        Source::Transfers
    }

    fn kernel(&self) -> String {
        "ping_pongs".into()
    }

    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn suits(&self, _: Width, len: u64) -> bool {
        let places = [self.pings, self.arrivals, self.pongs, self.spacing];
        places.iter().all(|at| at.is_multiple_of(VECTOR)) && self.fits(len)
    }

    fn argument(&self, target: Target, shape: Shape, report: u64, singles: bool) -> impl Arg {
        let Self { is_origin, pings, arrivals, pongs, size, spacing, rounds, .. } = *self;
        let [from, to, inbox] =
            if is_origin { [pings, arrivals, pongs] } else { [arrivals, pongs, arrivals] };
        PingPongBatch {
            from: target.local + from,
            to: target.remote + to,
            inbox: target.local + inbox,
            report,
            size,
            spacing,
            rounds,
            signal_offset: signal_offset(size),
            first_signal: self.signals().word(0),
            patience_ns: PATIENCE_NS + size * PATIENCE_NS_PER_BYTE,
            pe: target.pe,
            is_origin: is_origin.into(),
            singles: singles.into(),
            multiprocessor: shape.multiprocessor.unwrap_or(0),
        }
    }
}
