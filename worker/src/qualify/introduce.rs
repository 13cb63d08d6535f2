//! A worker that joins MPI only so that its launcher learns where rank 0's is.

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use results::protocol::Event;

use super::pmix;
use crate::{contact, launcher};

/// Returns when the launcher says so. If a neighbour is never heard, the launcher ends this process.
pub fn introduce(world: &SimpleCommunicator, own_contact: String) {
    if world.rank() == 0 {
        launcher::send(Event::Hosts(pmix::hosts(world.size() as u32).unwrap_or_default()));
    }
    contact::pass_round(world, own_contact, false);
    // `MPI_Finalize` may spin until all are there, and `mpirun` can no longer be asked to abort after it.
    launcher::send(Event::Introduced);
    launcher::send(Event::Finished);
}
