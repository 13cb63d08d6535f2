//! Passes rank 0's contact to every rank through MPI, by so many ways that no dead link cuts one off.

use std::collections::BTreeSet;

use mpi::request::{RequestCollection, multiple_scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use results::protocol::Event;

use crate::idle::Nap;
use crate::{heartbeat, launcher};

/// The highest that every MPI has.
const TAG: i32 = 32_767;

/// Tells the launcher as soon as the contact is here, and returns once all neighbours have been heard.
pub fn pass_round(world: &SimpleCommunicator, own_contact: String, is_survey: bool) {
    let rank = world.rank() as u32;
    let ranks = world.size() as u32;
    let neighbours = neighbours(rank, ranks);
    let (contact, heard) = match rank {
        0 => (own_contact.into_bytes(), 0),
        _ => (receive(world), 1),
    };
    let text = String::from_utf8_lossy(&contact).into_owned();
    launcher::send(Event::Joined { rank, ranks, contact: text, is_survey });
    multiple_scope(neighbours.len(), |scope, sends: &mut RequestCollection<[u8]>| {
        for &other in &neighbours {
            sends.add(world.process_at_rank(other as i32).immediate_send_with_tag(
                scope,
                &contact[..],
                TAG,
            ));
        }
        (heard..neighbours.len()).for_each(|_| drop(receive(world)));
        let nap = Nap::start();
        while !sends.test_all(&mut Vec::new()) {
            heartbeat::polled();
            nap.take();
        }
    });
}

fn receive(world: &SimpleCommunicator) -> Vec<u8> {
    let nap = Nap::start();
    loop {
        if let Some(status) = world.any_process().immediate_probe_with_tag(TAG) {
            return world.process_at_rank(status.source_rank()).receive_vec_with_tag(TAG).0;
        }
        heartbeat::polled();
        nap.take();
    }
}

/// The ranks that are a power of two away, in either direction round a ring.
fn neighbours(rank: u32, ranks: u32) -> BTreeSet<u32> {
    let steps = (0..u32::BITS).map(|power| 1 << power).take_while(|&step| step < ranks);
    steps.flat_map(|step| [(rank + step) % ranks, (rank + ranks - step) % ranks]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_message_is_awaited_and_no_one_dead_rank_cuts_another_off() {
        for ranks in 2..40 {
            let of = |rank| neighbours(rank, ranks);
            assert!((0..ranks).all(|rank| of(rank).iter().all(|&other| of(other).contains(&rank))));
            for dead in 1..ranks {
                let mut reached = BTreeSet::from([0]);
                for _ in 0..=ranks.ilog2() {
                    let next = Vec::from_iter(reached.iter().flat_map(|&rank| of(rank)));
                    reached.extend(next.into_iter().filter(|&rank| rank != dead));
                }
                assert_eq!(reached.len() as u32, ranks - 1, "rank {dead} of {ranks}");
            }
        }
    }
}
