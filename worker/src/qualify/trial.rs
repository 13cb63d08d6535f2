//! A PE of a job that has no MPI: two hosts, or the GPUs of one.

use std::fs::File;
use std::os::fd::FromRawFd;

use bench_defs::Request;
use results::protocol::{Event, Job, Phase, Role};

use super::counters;
use crate::comm::Comm;
use crate::registry::Registry;
use crate::session::Session;
use crate::setup::environment::Environment;
use crate::skip::Skip;
use crate::{heartbeat, idle, launcher, runner};

/// Gives the exit code.
pub fn trial(job: Job, registry: &Registry, environment: Environment) -> u8 {
    let Role::Trial { sockets, further } = job.role.clone() else { unreachable!("it is a trial") };
    // SAFETY: the launcher left these open for this process, and nothing else in it uses them.
    let sockets = sockets.into_iter().map(|socket| unsafe { File::from_raw_fd(socket) });
    let rank = job.rank;
    let world = Comm::over_sockets(rank, sockets.collect(), job.one_host);
    heartbeat::enter(Phase::SetUp);
    let first = job.request.clone();
    let session = Session::join(world, job, registry.catalogue(), environment);
    let outcome = session.and_then(|mut session| {
        let mut requests = [first].into_iter().chain(further);
        requests.try_for_each(|request| carry_out(&mut session, registry, request))
    });
    launcher::conclude(rank, outcome.map_err(|refusal| refusal.reason))
}

fn carry_out(session: &mut Session, registry: &Registry, request: Request) -> Result<(), Skip> {
    request.validate(&session.catalogue, session.world.size()).map_err(Skip::refused)?;
    session.request = request;
    let port = session.request.params.get("device").cloned();
    if port.is_none() {
        // The kernel's network stack needs a core too, and a poll of it is a system call anyway.
        idle::cores_are_short();
    }
    let before = counters::packets(port.as_deref());
    runner::run(session, registry)?;
    let after = counters::packets(port.as_deref());
    let packets = before.zip(after).map(|(before, after)| after.since(before));
    launcher::send(Event::Sent(packets.unwrap_or_default()));
    Ok(())
}
