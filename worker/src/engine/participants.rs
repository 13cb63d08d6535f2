//! The PEs that measure together, and what they tell each other between the steps of a batch.

use anyhow::Result;
use bincode::{Decode, Encode};

use crate::comm::Comm;
use crate::skip::Skip;

/// One PE's view of them. A member's number is its index in `ranks`.
#[derive(Clone)]
pub struct Participants<'a> {
    /// `None` for a PE that measures alone.
    pub peers: Option<&'a dyn Peers>,
    pub ranks: &'a [u32],
    /// This PE's number.
    pub own: usize,
    /// This PE asks for rounds, and takes the samples.
    pub leads: bool,
    /// The members whose work bears on this PE's point, itself included. A fault in one fails it.
    pub group: Vec<usize>,
    /// Under `--bidir`, the member that issues the other direction.
    pub reverse: Option<usize>,
    /// Several flows run at once, so an origin that is done keeps up its load until all are.
    pub together: bool,
    /// Some origins share a core or a GPU, so only the time until all are done is true.
    pub take_turns: bool,
    /// The whole group does the rounds of its first member, and the time is the slowest one's.
    pub as_one: bool,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct SyncState {
    pub failed: bool,
    /// The sender wants another batch.
    pub more: bool,
    /// The sender is still warming up.
    pub cold: bool,
    pub rounds: u64,
    pub seconds: f64,
    pub checksum: u64,
}

impl SyncState {
    pub fn asking(rounds: u64) -> Self {
        Self { more: rounds > 0, rounds, ..Self::default() }
    }
}

/// How the members reach each other.
pub trait Peers {
    /// A barrier that carries everyone's state. `idle` is called again and again meanwhile.
    fn synchronize(&self, state: SyncState, idle: &mut dyn FnMut()) -> Vec<SyncState>;
    fn share_faults(&self, fault: Option<Skip>) -> Vec<Option<Skip>>;
}

impl Peers for Comm {
    fn synchronize(&self, state: SyncState, idle: &mut dyn FnMut()) -> Vec<SyncState> {
        self.exchange(state, idle)
    }

    fn share_faults(&self, fault: Option<Skip>) -> Vec<Option<Skip>> {
        self.share(&fault)
    }
}

/// What carries a point's operations, between its batches.
pub trait Carrier {
    /// Reconciles this PE's own accesses to its buffer with the transport's.
    fn synchronize(&self) -> Result<()>;

    /// Serves other PEs' operations. False if they need no help, so that this PE may sleep.
    fn progress(&self) -> bool;

    /// Issues a little more work like the last batch's, which is neither timed nor checked.
    fn keep_loaded(&self) -> Result<()>;
}
