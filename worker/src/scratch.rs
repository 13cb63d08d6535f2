//! Untimed traffic, which goes between the PEs' scratch spaces and touches nothing that is checked.

use bench_defs::messages::Stream;
use bench_defs::pairs::Pair;
use bench_defs::transfers::{Direction, Transfers};

use crate::layout::SCRATCH_HALF;

/// Those in flight may overlap.
pub fn transfers(direction: Direction, size: u64, rounds: u64, window: u64) -> Transfers {
    let slots = window.min(SCRATCH_HALF / size.max(1));
    let remote = SCRATCH_HALF;
    Transfers { direction, seed: 0, local: 0, remote, size, spacing: size, rounds, slots, window }
}

/// About `bytes` in whole rounds of `model`, in pieces if those are too large.
pub fn transfers_like(model: &Transfers, bytes: u64) -> Transfers {
    let size = model.size.clamp(1, SCRATCH_HALF);
    let pieces = (model.size / size).max(1);
    let rounds = bytes.div_ceil(model.size.max(1)) * pieces;
    transfers(model.direction, size, rounds, model.window * pieces)
}

/// `data`, with each window answered by one byte.
pub fn acknowledged(flow: Pair, data: Transfers) -> Stream {
    let windows = data.rounds.div_ceil(data.window.max(1));
    Stream { flow, data, answers: transfers(Direction::Put, 1, windows, 1) }
}

pub fn stream(flow: Pair, size: u64, rounds: u64, window: u64) -> Stream {
    acknowledged(flow, transfers(Direction::Put, size, rounds, window))
}

pub fn stream_like(flow: Pair, model: &Transfers, bytes: u64) -> Stream {
    acknowledged(flow, transfers_like(model, bytes))
}
