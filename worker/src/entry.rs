//! The life of a worker process. Its launcher starts it; see `results::protocol`.

use anyhow::{Context, Result};
use mpi::Threading;
use results::protocol::{EXIT_REFUSED, Event, Phase, Role};

use crate::comm::Comm;
use crate::launcher::{self, VERSION, give_up};
use crate::registry::Registry;
use crate::session::Session;
use crate::{contact, doctor, heartbeat, inventory, qualify, runner, setup, transport};

/// Runs this process as a worker that has the benchmarks and transports of `registry`.
pub fn main(registry: Registry) -> ! {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if !matches!(arguments[..], [] | ["--describe", "mpi" | "all"]) {
        eprintln!("linkgauge-worker {VERSION} is started by linkgauge; try `linkgauge run`");
        launcher::exit_now(EXIT_REFUSED);
    }
    launcher::claim_stdout().expect("standard output and standard error are open");
    if let [_, what] = arguments[..] {
        launcher::write(&inventory::take(&registry, what == "all"));
        launcher::exit_now(0);
    }
    // Unwinding would run destructors that wait for the other ranks.
    std::panic::set_hook(Box::new(|panic| give_up(format!("a bug in the worker: {panic}"))));
    launcher::exit_now(work(&registry).unwrap_or_else(|error| give_up(format!("{error:#}"))))
}

fn work(registry: &Registry) -> Result<u8> {
    let job = launcher::receive_job()?;
    let environment = setup::environment::Environment::read();
    heartbeat::start();
    setup::ibverbs::keep_providers_loaded();
    match job.role {
        Role::Examine => return Ok(qualify::examine()),
        Role::Trial { .. } => return Ok(qualify::trial(job, registry, environment)),
        Role::Introduce => {}
        Role::Pe | Role::Resident | Role::Pair(_) => transport::mpi::osc::prepare(&job),
    }
    let catalogue = registry.catalogue();
    let is_survey = !job.one_host && job.request.is_survey(&catalogue);
    if is_survey || job.role == Role::Introduce {
        // By default UCX blocks for minutes on a connection to a host that drops packets.
        setup::environment::set_default("UCX_TCP_CONN_NB", "y");
    }

    // Only this thread calls MPI. At any higher level Open MPI 4 takes its locks, which costs small
    // messages a quarter of their rate.
    let init = || mpi::initialize_with_threading(Threading::Single);
    let lookout = qualify::Lookout::post(&job);
    let (universe, _) = heartbeat::waiting(init).context("MPI was already initialised")?;
    drop(lookout);
    let world = Comm::new(universe.world());
    if job.rank >= world.size() || job.ranks.is_some_and(|ranks| ranks != world.size()) {
        launcher::send(Event::WrongLauncher { ranks: world.size(), mpi: setup::mpi::describe() });
        launcher::exit_now(1);
    }
    heartbeat::enter(Phase::SetUp);

    if job.role == Role::Resident {
        qualify::reside(&universe.world(), registry, &environment);
    }
    let code = if job.role == Role::Introduce {
        qualify::introduce(&universe.world(), job.contact);
        0
    } else {
        let rank = world.rank();
        contact::pass_round(&universe.world(), job.contact.clone(), is_survey);
        let session = Session::join(world, job, catalogue, environment);
        let outcome = session.and_then(|mut session| match session.request.doctor {
            true => doctor::run(&mut session, registry),
            false => runner::run(&mut session, registry),
        });
        launcher::conclude(rank, outcome.map_err(|refusal| refusal.reason))
    };
    heartbeat::enter(Phase::ShutDown);
    setup::mpi::before_finalize(&Comm::new(universe.world()));
    heartbeat::waiting(|| drop(universe));
    Ok(code)
}
