//! The model of a batch of collective calls: where each one's data lies, and what it must leave.

use std::ops::Range;

use crate::collectives::Collective;
use crate::numbers::Dtype;
use crate::ramp;

/// One member's part. Call `c` uses slot `c % slots` of the inputs and of the outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calls {
    pub collective: Collective,
    pub dtype: Dtype,
    /// As nccl-tests counts it: the larger of what a member sends and receives.
    pub size: u64,
    pub ranks: u32,
    /// Within the group. The root of a broadcast is 0.
    pub rank: u32,
    pub seed: u64,
    /// Where slot 0 of the inputs lies. `None` in place, where they lie in the outputs' slots.
    pub input: Option<u64>,
    pub output: u64,
    /// The bytes from one slot to the next.
    pub spacing: u64,
    pub slots: u64,
    pub rounds: u64,
    /// Not timed. A barrier, which has no data, is then checked by holding one member back.
    pub is_audit: bool,
}

/// A stretch of a slot, and what it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// In the buffer.
    pub bytes: Range<u64>,
    pub seed: u64,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Data that is only moved.
    Ramp,
    /// The [`Numbers`](crate::numbers::Numbers) of this rank, or their sums, from byte `skip` on.
    Numbers { rank: Option<u32>, skip: u64 },
}

impl Collective {
    /// Whether its size is divided among the ranks.
    pub fn has_blocks(self) -> bool {
        matches!(self, Self::Allgather | Self::ReduceScatter | Self::Alltoall)
    }

    pub fn reduces(self) -> bool {
        matches!(self, Self::Allreduce | Self::ReduceScatter)
    }
}

impl Calls {
    /// The bytes that go to or come from each rank, or else all of them.
    pub fn block(&self) -> u64 {
        if self.collective.has_blocks() { self.size / u64::from(self.ranks) } else { self.size }
    }

    /// Whether it is well formed, and stays within a buffer of `len` bytes.
    pub fn fits(&self, len: u64) -> bool {
        let last = self.slots.checked_sub(1).and_then(|last| last.checked_mul(self.spacing));
        let start =
            last.and_then(|last| last.checked_add(self.output.max(self.input.unwrap_or(0))));
        start.and_then(|start| start.checked_add(self.size)).is_some_and(|end| end <= len)
            && self.rank < self.ranks
    }

    /// The slot of each call.
    pub fn order(&self) -> impl Iterator<Item = u64> + use<> {
        (0..self.slots).cycle().take(self.rounds as usize)
    }

    /// What `slot` holds before its call.
    pub fn inputs(&self, slot: u64) -> Vec<Part> {
        let start = self.input.unwrap_or(self.output) + slot * self.spacing;
        let own = self.rank;
        let moved = |start, block, from, to| self.moved(slot, start, block, from, to);
        match self.collective {
            Collective::Allreduce | Collective::ReduceScatter => {
                vec![self.numbers(slot, start..start + self.size, Some(own), 0)]
            }
            Collective::Allgather => {
                vec![moved(start, if self.input.is_some() { 0 } else { own }, own, 0)]
            }
            Collective::Alltoall => (0..self.ranks).map(|to| moved(start, to, own, to)).collect(),
            // MPI's broadcast has only the one buffer.
            Collective::Broadcast if own == 0 => self.outputs(slot),
            Collective::Broadcast | Collective::Barrier => Vec::new(),
        }
    }

    /// What `slot` holds after its call.
    pub fn outputs(&self, slot: u64) -> Vec<Part> {
        let start = self.output + slot * self.spacing;
        let from_each =
            |to| (0..self.ranks).map(|from| self.moved(slot, start, from, from, to)).collect();
        let sums = |skip| vec![self.numbers(slot, start..start + self.block(), None, skip)];
        match self.collective {
            Collective::Allreduce => sums(0),
            Collective::ReduceScatter => sums(u64::from(self.rank) * self.block()),
            Collective::Allgather => from_each(0),
            Collective::Alltoall => from_each(self.rank),
            Collective::Broadcast => vec![self.moved(slot, start, 0, 0, 0)],
            Collective::Barrier => Vec::new(),
        }
    }

    /// Block number `block` of the slot at `start`, holding what rank `from` has for rank `to`.
    fn moved(&self, slot: u64, start: u64, block: u32, from: u32, to: u32) -> Part {
        let start = start + u64::from(block) * self.block();
        let seed = ramp::seed(&[self.seed, slot, from.into(), to.into()]);
        Part { bytes: start..start + self.block(), seed, content: Content::Ramp }
    }

    fn numbers(&self, slot: u64, bytes: Range<u64>, rank: Option<u32>, skip: u64) -> Part {
        Part {
            bytes,
            seed: ramp::seed(&[self.seed, slot]),
            content: Content::Numbers { rank, skip },
        }
    }
}
