//! The model of a batch of puts with a signal, each of which its target sends back.
//!
//! ```text
//! origin:  pings --put, signal--> arrivals  :target
//!          pongs <--put, signal-- arrivals
//! ```
//!
//! An answer is what the target found when it saw the signal, so data that came later shows. One
//! more signal, without data, goes to and fro before the clock starts.

use crate::Width;
use crate::ramp::{Ramp, Span};

/// The bytes of a signal.
pub const SIGNAL: u64 = 8;

/// One PE's part. Each round has a slot of its own: the data, and then its signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PingPongs {
    pub is_origin: bool,
    pub seed: u64,
    /// Where the first slots lie: of `pings` and `pongs` on the origin, and of `arrivals` on the target.
    pub pings: u64,
    pub arrivals: u64,
    pub pongs: u64,
    pub size: u64,
    /// The bytes from one slot to the next.
    pub spacing: u64,
    pub rounds: u64,
}

/// From the start of a slot with `size` bytes of data to its signal.
pub fn signal_offset(size: u64) -> u64 {
    size.div_ceil(SIGNAL).saturating_mul(SIGNAL)
}

impl PingPongs {
    /// Whether it is well formed, and stays within two buffers of `len` bytes.
    pub fn fits(&self, len: u64) -> bool {
        let starts = [self.pings, self.arrivals, self.pongs];
        let slot = signal_offset(self.size).saturating_add(SIGNAL);
        let extent = self.rounds.saturating_mul(self.spacing).saturating_add(slot);
        let is_inside = |start: &u64| start.checked_add(extent).is_some_and(|end| end <= len);
        let is_aligned = starts.iter().chain([&self.spacing]).all(|at| at.is_multiple_of(SIGNAL));
        starts.iter().all(is_inside) && is_aligned && slot <= self.spacing
    }

    /// The signal of each slot.
    pub fn signals(&self) -> Ramp {
        Ramp::new(Width::Bits64, !self.seed)
    }

    /// The data and the signals of the slots at `start`, once the batch is over.
    pub fn contents(&self, start: u64) -> [Span; 2] {
        let data = Span::new(start, self.size, Ramp::new(Width::Bits64, self.seed));
        let signal = Span::new(start + signal_offset(self.size), SIGNAL, self.signals());
        [data.repeated(self.rounds, self.spacing), signal.repeated(self.rounds + 1, self.spacing)]
    }

    /// The same, wrong in every bit.
    pub fn poison(&self, start: u64) -> [Span; 2] {
        self.contents(start).map(|span| Span { ramp: span.ramp.inverse(), ..span })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_leaves_a_buffer_or_splits_a_signal_fits() {
        let batch = PingPongs {
            is_origin: true,
            seed: 0,
            pings: 0,
            arrivals: 0,
            pongs: 64,
            size: 3,
            spacing: 16,
            rounds: 2,
        };
        assert!(batch.fits(112) && !batch.fits(111));
        assert_eq!(batch.contents(64)[1].extent(), 112 - 72);
        for bad in [
            PingPongs { arrivals: 4, ..batch },
            PingPongs { size: 9, ..batch },
            PingPongs { size: u64::MAX, ..batch },
            PingPongs { rounds: u64::MAX / 8, ..batch },
        ] {
            assert!(!bad.fits(1000), "{bad:?}");
        }
    }
}
