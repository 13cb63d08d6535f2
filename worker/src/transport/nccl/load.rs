//! Keeps a pair that is done sending until the other pairs are done too, so that each is timed
//! under the load of all.
//!
//! NCCL takes in no message that its target does not expect. So before each window of that load, the
//! two ends tell each other whether they still wait.

use anyhow::Result;
use bench_defs::messages::{Stream, Streams};
use bench_defs::pairs::Pair;
use itertools::Itertools;

use super::messages;
use super::queue::Queue;
use crate::comm::Comm;
use crate::transport::api::IssueMode;
use crate::{idle, scratch};

pub struct Load {
    /// Of this PE and its partner.
    pair: Comm,
    /// One window like those of the batch that has just run.
    window: Option<Streams>,
}

/// The lower rank of the pair that PE `rank` is in, if `flows` are several pairs that share no PE.
fn pair_of(rank: u32, flows: &[Pair]) -> Option<u32> {
    let ends = |flow: &Pair| [flow.origin.min(flow.target), flow.origin.max(flow.target)];
    let pairs = Vec::from_iter(flows.iter().map(ends).unique());
    let are_apart = pairs.len() > 1 && pairs.iter().flatten().all_unique();
    pairs.iter().find(|pair| are_apart && pair.contains(&rank)).map(|pair| pair[0])
}

impl Load {
    /// Collective. `None` where no other pair runs beside this PE's.
    pub fn among(world: &Comm, flows: &[Pair]) -> Option<Self> {
        world.split(pair_of(world.rank(), flows)).map(|pair| Self { pair, window: None })
    }

    pub fn follow(&mut self, batch: &Streams) {
        let like = |Stream { flow, data, .. }: &Stream| {
            scratch::stream_like(*flow, data, data.size * data.window.min(data.rounds))
        };
        self.window = Some(Streams {
            outgoing: batch.outgoing.as_ref().map(like),
            incoming: batch.incoming.iter().map(like).collect(),
            ..Streams::default()
        });
    }

    /// One more window, unless neither end `waits` for other pairs any longer. False once that is so.
    pub fn go_on(&mut self, queue: Queue, waits: bool) -> Result<bool> {
        let Some(window) = self.window.take() else { return Ok(false) };
        if !self.pair.exchange(waits, &mut idle::spin).contains(&true) {
            return Ok(false);
        }
        messages::run(queue, &window, IssueMode::Stream)?;
        self.window = Some(window);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(flows: &[[u32; 2]]) -> [Option<u32>; 5] {
        let flows = Vec::from_iter(flows.iter().map(|&[origin, target]| Pair { origin, target }));
        [0, 1, 2, 3, 4].map(|rank| pair_of(rank, &flows))
    }

    #[test]
    fn only_several_pairs_that_share_no_pe_keep_up_their_load() {
        let apart = [Some(0), Some(1), Some(0), Some(1), None];
        assert_eq!(pairs(&[[0, 2], [3, 1]]), apart);
        assert_eq!(pairs(&[[0, 2], [3, 1], [2, 0], [1, 3]]), apart);
        assert_eq!(pairs(&[[0, 1], [1, 0]]), [None; 5]);
        assert_eq!(pairs(&[[1, 0], [2, 0]]), [None; 5]);
    }
}
