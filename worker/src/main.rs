//! One processing element of a linkgauge job. Its launcher starts it; see `results::protocol`.

mod engine;
mod gpu;
mod idle;
mod inventory;
mod local;
mod memory;
mod path;
mod pulse;
mod remote;
mod session;
mod setup;
mod team;
mod transport;
mod wire;

use anyhow::{Context, Result};
use mpi::Threading;
use results::protocol::{EXIT_REFUSED, Event, Phase};

use crate::session::{Refusal, Session};
use crate::team::Team;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if !matches!(arguments[..], [] | ["--describe", "mpi" | "all"]) {
        eprintln!("linkgauge-worker {VERSION} is started by linkgauge; try `linkgauge run`");
        wire::exit_now(EXIT_REFUSED);
    }
    wire::claim_stdout().expect("standard output and standard error are open");
    if let [_, what] = arguments[..] {
        wire::write(&inventory::take(what == "all"));
        wire::exit_now(0);
    }
    // Unwinding would run destructors that wait for the other ranks.
    std::panic::set_hook(Box::new(|panic| give_up(format!("a bug in linkgauge: {panic}"))));
    wire::exit_now(work().unwrap_or_else(|error| give_up(format!("{error:#}"))));
}

fn give_up(text: String) -> ! {
    wire::send(Event::Broken { text });
    wire::exit_now(1)
}

fn work() -> Result<u8> {
    let job = wire::receive_job()?;
    let environment = setup::environment::Environment::read();
    transport::nvshmem::size_heap(
        remote::layout::largest(&job.request, job.ranks.unwrap_or(2)).map_or(0, |(bytes, _)| bytes),
    );
    pulse::start();

    // Asking for more than FUNNELED breaks or slows Open MPI's windows.
    let init = || mpi::initialize_with_threading(Threading::Funneled);
    let (universe, _) = pulse::waiting(init).context("MPI was already initialised")?;
    let world = Team::new(universe.world());
    if job.ranks.is_some_and(|ranks| ranks != world.size()) {
        wire::send(Event::WrongLauncher { ranks: world.size(), mpi: setup::mpi::describe() });
        wire::exit_now(1);
    }
    pulse::enter(Phase::SetUp);

    let rank = world.rank();
    let outcome = Session::join(world, job, environment).and_then(|mut session| run(&mut session));
    let code = match outcome {
        Ok(()) => {
            wire::send(Event::Finished);
            0
        }
        Err(Refusal(text)) => {
            if rank == 0 {
                wire::send(Event::Refused { text });
            }
            EXIT_REFUSED
        }
    };
    pulse::enter(Phase::ShutDown);
    setup::mpi::before_finalize(&Team::new(universe.world()));
    pulse::waiting(|| drop(universe));
    Ok(code)
}

fn run(session: &mut Session) -> Result<(), Refusal> {
    let local = local::plan(session)?;
    let remote = remote::plan(session)?;
    session.publish_setup();
    session
        .tell(Event::Planned { total: local.len() + remote.as_ref().map_or(0, remote::Plan::len) });
    if let Some(remote) = remote {
        remote.run(session);
    }
    local.run(session);
    session.publish_setup();
    Ok(())
}
