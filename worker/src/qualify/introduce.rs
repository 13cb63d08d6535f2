//! A worker that joins MPI only so that its launcher learns where rank 0's is.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use results::protocol::{Event, Job, Role};

use super::pmix;
use crate::{contact, launcher};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

/// Until it is dropped, tries to learn the ranks' hosts. `MPI_Init` starts PMIx before it waits for the
/// other ranks, and never ends if one of them hangs.
pub struct Lookout {
    _alive: Sender<()>,
}

impl Lookout {
    /// Only rank 0 of an introduction needs one.
    pub fn post(job: &Job) -> Option<Self> {
        let ranks = job.ranks.filter(|_| job.role == Role::Introduce && job.rank == 0)?;
        let (sender, dropped) = mpsc::channel();
        thread::spawn(move || {
            while dropped.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                if let Some(hosts) = pmix::hosts(ranks) {
                    return launcher::send(Event::Hosts(hosts));
                }
            }
        });
        Some(Self { _alive: sender })
    }
}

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
