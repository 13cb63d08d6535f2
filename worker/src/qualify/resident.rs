//! A PE that stays in MPI, and measures with one other rank at a time.
//!
//! No call involves the whole job, so none crosses a link that its own pair does not use.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Group};
use results::protocol::{Job, Phase, Role};

use crate::comm::Comm;
use crate::launcher::{self, give_up};
use crate::registry::Registry;
use crate::session::Session;
use crate::setup::environment::Environment;
use crate::{heartbeat, runner};

/// Its launcher ends it, since `MPI_Finalize` would hang over a dead link.
pub fn reside(world: &SimpleCommunicator, registry: &Registry, environment: &Environment) -> ! {
    let mut is_bound = false;
    loop {
        let job = launcher::next_job().unwrap_or_else(|error| give_up(format!("{error:#}")));
        let Role::Pair(ranks) = job.role else { unreachable!("a resident gets only pairs") };
        heartbeat::enter(Phase::SetUp);
        let group = world.group().include(&ranks.map(|rank| rank as i32));
        let pair = heartbeat::waiting(|| world.split_by_subgroup(&group));
        let pair = Comm::new(pair.expect("this rank is one of the two"));
        let rank = pair.rank();
        let job = Job { bind: job.bind && !is_bound, ..job };
        is_bound = true;
        let session = Session::join(pair, job, registry.catalogue(), environment.clone());
        let outcome = session.and_then(|mut session| runner::run(&mut session, registry));
        launcher::conclude(rank, outcome.map_err(|refusal| refusal.reason));
    }
}
