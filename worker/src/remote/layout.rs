//! What lies where in each PE's buffer.
//!
//! ```text
//! | scratch | guard area 0 guard | guard area 1 guard | ...
//! ```
//!
//! Atomics use area 0. So does an origin's own end of a transfer. A target gives each of its origins
//! an area, from 0, or from 1 if it is an origin too.

use anyhow::{Result, bail};
use bench_defs::catalogue::Family;
use bench_defs::ramp::{self, Ramp, Span};
use bench_defs::request::Traffic;
use bench_defs::size::KIB;
use bench_defs::transfers::{Direction, Transfers};
use bench_defs::{Benchmark, Request, Width};

use super::{atomic, transfer};
use crate::memory::Buffer;

/// Untimed traffic goes from the first half of the scratch space to the second half of another's.
pub const SCRATCH_HALF: u64 = 256 * KIB;
/// A page, so that every area starts on one.
const GUARD: u64 = 4 * KIB;

/// Transfers that touch nothing that is checked. Those in flight may overlap.
pub fn on_scratch(direction: Direction, size: u64, rounds: u64, window: u64) -> Transfers {
    let slots = window.min(SCRATCH_HALF / size);
    let (local, remote) = (0, SCRATCH_HALF);
    Transfers { direction, seed: 0, local, remote, size, spacing: size, rounds, slots, window }
}

/// Where area `index` starts when each holds `len` bytes. Saturates, so that an absurd size is refused.
pub fn area(index: u64, len: u64) -> u64 {
    let stride = len.div_ceil(GUARD).saturating_add(2).saturating_mul(GUARD);
    stride.saturating_mul(index).saturating_add(2 * SCRATCH_HALF + GUARD)
}

/// The length of the buffer on each of `pes` PEs, and the benchmark that needs it all.
pub fn largest(request: &Request, pes: u32) -> Option<(u64, Benchmark)> {
    let origins = if request.traffic == Traffic::Incast { u64::from(pes.max(2) - 1) } else { 1 };
    let need = |benchmark: Benchmark, size| match benchmark.entry().family {
        Family::Atomic => area(1, atomic::area_len(request, benchmark, size, origins)),
        _ => area(
            u64::from(request.bidir) + origins,
            transfer::area_len(request, benchmark, size, origins),
        ),
    };
    let remote = request.benchmarks.iter().copied().filter(|benchmark| benchmark.is_remote());
    remote.flat_map(|b| request.sizes(b).into_iter().map(move |size| (need(b, size), b))).max()
}

/// They differ from PE to PE, so that a transfer that runs over shows.
fn guards(span: &Span, pe: u32) -> [Span; 2] {
    [span.offset - GUARD, span.offset + span.extent()].map(|offset| {
        Span::new(offset, GUARD, Ramp::new(Width::Bits64, ramp::seed(&[pe.into(), offset])))
    })
}

/// Fills `span` and the guards around it.
pub fn prepare(buffer: &mut dyn Buffer, pe: u32, span: &Span) -> Result<()> {
    std::iter::once(*span).chain(guards(span, pe)).try_for_each(|span| buffer.fill(&span))
}

/// Checks `span` and the guards around it. Offsets in the error count from the span's start.
pub fn inspect(buffer: &mut dyn Buffer, pe: u32, span: &Span) -> Result<()> {
    let [before, after] = guards(span, pe);
    for (part, what) in [
        (*span, "wrong data"),
        (before, "a write before the buffer"),
        (after, "a write past the buffer"),
    ] {
        if let Some(wrong) = buffer.check(&part)? {
            let (offset, expected, actual) =
                (wrong.offset as i64 - span.offset as i64, wrong.expected, wrong.actual);
            bail!("{what} at offset {offset}: expected {expected:#x}, actual {actual:#x}");
        }
    }
    Ok(())
}
