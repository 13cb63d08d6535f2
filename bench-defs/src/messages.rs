//! The model of a batch of two-sided messages.

use std::ops::Range;

use crate::pairs::Pair;
use crate::transfers::Transfers;

/// What one origin sends to one target, which answers each window with one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub flow: Pair,
    /// From its `local` slots on the origin to its `remote` ones on the target.
    pub data: Transfers,
    /// One round for each window, from its `local` slots on the target to its `remote` ones on the origin.
    pub answers: Transfers,
}

impl Stream {
    pub fn windows(&self) -> u64 {
        self.data.rounds.div_ceil(self.data.window)
    }

    /// The rounds of its data in window number `window`. Past the last there are none.
    #[inline(always)]
    pub fn rounds_in(&self, window: u64) -> Range<u64> {
        window * self.data.window..self.data.rounds.min((window + 1) * self.data.window)
    }

    /// Whether it is well formed, and stays within buffers of `len` bytes.
    pub fn fits(&self, len: u64) -> bool {
        self.data.fits(len) && self.answers.fits(len) && self.answers.rounds == self.windows()
    }
}

/// One PE's part in a batch.
#[derive(Clone, Debug, Default)]
pub struct Streams {
    pub outgoing: Option<Stream>,
    pub incoming: Vec<Stream>,
    /// The target does not expect the outgoing one, and takes it in whenever it serves its transport.
    pub unexpected: bool,
    /// This PE has other flows to serve meanwhile, so it must not block in the library.
    pub among_others: bool,
}
