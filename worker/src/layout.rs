//! What lies where in each PE's buffer.
//!
//! ```text
//! | scratch | guard area 0 guard | guard area 1 guard | ...
//! ```
//!
//! An origin's own end of a flow is area 0. A target gives each of its origins an area, from 0, or
//! from 1 if it is an origin too. Origins that share an area, as for atomics, all hit area 0.

use bench_defs::Width;
use bench_defs::ramp::{self, Ramp, Span};
use bench_defs::size::KIB;

/// Untimed traffic goes from the first half of the scratch space to the second half of another's.
pub const SCRATCH_HALF: u64 = 256 * KIB;
/// A page, so that every area starts on one.
const GUARD: u64 = 4 * KIB;

/// From the start of `len` bytes to the first place for more, past the guards of both.
pub fn stride(len: u64) -> u64 {
    len.div_ceil(GUARD).saturating_add(2).saturating_mul(GUARD)
}

/// Where area `index` starts when each holds `len` bytes. Saturates, so that an absurd size is refused.
pub fn area(index: u64, len: u64) -> u64 {
    stride(len).saturating_mul(index).saturating_add(2 * SCRATCH_HALF + GUARD)
}

/// What lies before and after `spans` on PE `pe`. It differs from PE to PE, so that a transfer that
/// runs over shows.
pub fn guards(spans: &[Span], pe: u32) -> [Span; 2] {
    let start = spans.iter().map(|span| span.offset).min().unwrap_or(GUARD);
    let end = spans.iter().map(|span| span.offset.saturating_add(span.extent())).max();
    [start.wrapping_sub(GUARD), end.unwrap_or(GUARD)].map(|offset| {
        Span::new(offset, GUARD, Ramp::new(Width::Bits64, ramp::seed(&[pe.into(), offset])))
    })
}
