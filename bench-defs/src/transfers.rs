//! The model of a batch of puts or gets: where each one goes, and what the batch must leave behind.

use crate::Width;
use crate::ramp::{Ramp, Span};
use crate::size::MIB;

/// Transfers in flight unless the user says otherwise.
const WINDOW: u64 = 64;
/// The most bytes that a target has in flight by default. Enough to keep a 400 Gbit/s link busy for
/// a hundred round trips, without a buffer of gigabytes at the top of a sweep.
const FOOTPRINT: u64 = 16 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Put,
    Get,
}

/// What one origin does between a reset and a check. Round `r` moves `size` bytes from slot
/// `r % slots` of the source to the same slot of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfers {
    pub direction: Direction,
    pub seed: u64,
    /// Where slot 0 lies in the origin's buffer.
    pub local: u64,
    /// Where slot 0 lies in the target's buffer.
    pub remote: u64,
    pub size: u64,
    /// The bytes from one slot to the next.
    pub spacing: u64,
    pub rounds: u64,
    pub slots: u64,
    /// The rounds between waits for completion. At most `slots`: writes in flight must not overlap.
    pub window: u64,
}

/// The transfers of `size` bytes that each of `origins` origins of one target has in flight.
pub fn window(asked: Option<u64>, size: u64, origins: u64) -> u64 {
    asked.unwrap_or_else(|| (FOOTPRINT / origins / size).clamp(1, WINDOW))
}

impl Transfers {
    /// Whether it is well formed, and stays within two buffers of `len` bytes.
    pub fn fits(&self, len: u64) -> bool {
        let last = self.slots.min(self.rounds).checked_sub(1);
        let start = last.and_then(|last| {
            last.checked_mul(self.spacing)?.checked_add(self.local.max(self.remote))
        });
        let end = start.and_then(|start| start.checked_add(self.size));
        end.is_some_and(|end| end <= len) && self.window > 0 && self.size > 0
    }

    /// How far the slot of `round` lies from slot 0.
    #[inline(always)]
    pub fn offset_of(&self, round: u64) -> u64 {
        let slot = if round < self.slots { round } else { round % self.slots };
        slot * self.spacing
    }

    fn data_at(&self, offset: u64) -> Span {
        let slot = Span::new(offset, self.size, Ramp::new(Width::Bits64, self.seed));
        slot.repeated(self.slots.min(self.rounds), self.spacing)
    }

    /// What the origin's side holds afterwards.
    pub fn at_origin(&self) -> Span {
        self.data_at(self.local)
    }

    /// What the target's side holds afterwards.
    pub fn at_target(&self) -> Span {
        self.data_at(self.remote)
    }

    /// What the origin's and the target's side hold beforehand: the destination is wrong in every bit.
    pub fn before(&self) -> (Span, Span) {
        let poisoned = |span: Span| Span { ramp: span.ramp.inverse(), ..span };
        match self.direction {
            Direction::Put => (self.at_origin(), poisoned(self.at_target())),
            Direction::Get => (poisoned(self.at_origin()), self.at_target()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::size::GIB;

    #[test]
    fn the_default_window_shrinks_as_transfers_grow() {
        assert_eq!([1, MIB, 5 * GIB].map(|size| window(None, size, 1)), [64, 16, 1]);
        assert_eq!(window(None, MIB, 8), 2);
        assert_eq!(window(Some(100), GIB, 1), 100);
    }

    #[test]
    fn nothing_that_leaves_a_buffer_fits() {
        let put = Transfers {
            direction: Direction::Put,
            seed: 0,
            local: 0,
            remote: 64,
            size: 8,
            spacing: 16,
            rounds: 9,
            slots: 4,
            window: 4,
        };
        assert!(put.fits(120) && !put.fits(119));
        for bad in [
            Transfers { local: 65, ..put },
            Transfers { spacing: u64::MAX / 3 + 1, ..put },
            Transfers { remote: u64::MAX - 50, ..put },
            Transfers { slots: 0, ..put },
            Transfers { window: 0, ..put },
        ] {
            assert!(!bad.fits(120), "{bad:?}");
        }
    }

    #[test]
    fn even_one_byte_that_did_not_arrive_shows() {
        let put = Transfers {
            direction: Direction::Put,
            seed: 9,
            local: 0,
            remote: 64,
            size: 1,
            spacing: 1,
            rounds: 1,
            slots: 4,
            window: 4,
        };
        let (mut source, mut destination) = ([0], [0]);
        put.before().0.fill(&mut source);
        put.before().1.fill(&mut destination);
        assert_eq!(put.at_target().check(&destination).unwrap_err().offset, 64);
        assert_eq!(put.at_target().check(&source), Ok(()));
    }
}
