//! Collective calls of MPI, on bytes.

use mpi::datatype::PartitionMut;
use mpi::request::{Request, Scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use crate::heartbeat;

fn finish<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, idle: &mut dyn FnMut()) {
    while let Err(pending) = request.test() {
        request = pending;
        heartbeat::polled();
        idle();
    }
}

/// Everyone's bytes, one after the other. All are equally long.
pub fn exchange(comm: &SimpleCommunicator, mine: &[u8], idle: &mut dyn FnMut()) -> Vec<u8> {
    let mut all = vec![0u8; mine.len() * comm.size() as usize];
    scope(|scope| finish(comm.immediate_all_gather_into(scope, mine, &mut all[..]), idle));
    all
}

/// Everyone's bytes, which have `lengths`, one after the other. Unless they are wanted `everywhere`,
/// only rank 0 gets them.
pub fn collect(
    comm: &SimpleCommunicator,
    mine: &[u8],
    lengths: &[u64],
    everywhere: bool,
    idle: &mut dyn FnMut(),
) -> Vec<u8> {
    let root = comm.process_at_rank(0);
    if !everywhere && comm.rank() != 0 {
        scope(|scope| finish(root.immediate_gather_varcount_into(scope, mine), idle));
        return Vec::new();
    }
    let total =
        i32::try_from(lengths.iter().sum::<u64>()).expect("a control message is far below 2 GiB");
    let counts: Vec<i32> = lengths.iter().map(|&length| length as i32).collect();
    let starts: Vec<i32> =
        counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
    let mut bytes = vec![0u8; total as usize];
    let mut parts = PartitionMut::new(&mut bytes[..], &counts[..], &starts[..]);
    scope(|scope| {
        let request = match everywhere {
            true => comm.immediate_all_gather_varcount_into(scope, mine, &mut parts),
            false => root.immediate_gather_varcount_into_root(scope, mine, &mut parts),
        };
        finish(request, idle);
    });
    bytes
}
