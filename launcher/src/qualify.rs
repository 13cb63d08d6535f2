//! `linkgauge qualify`: accepts the job's hosts, or names the ones to drain.
//!
//! `results::qualify` plans and judges, and [`crate::trials`] measures. The coordinator is the process
//! that started the job, or else rank 0, whose contact MPI then passes round.

mod args;
mod coordinator;
mod hosts;
mod notice;
mod ranks;
mod roll;
mod steps;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::args::Args;
use self::coordinator::Coordinator;
use self::roll::{Expected, Roll};
use crate::allocation::{Allocation, Extent};
use crate::exit::{self, Exit, Usage};
use crate::job::{Agents, Launch, Starter};
use crate::job_spec::{JobSpec, VARIABLES};
use crate::rank_env::RankEnv;
use crate::signals;
use crate::trials::agent;
use crate::worker::PATIENCE;

/// The hidden subcommand.
pub const AGENT_COMMAND: &str = "be-an-agent-of-a-job";

#[derive(Debug, clap::Args)]
pub struct AgentArgs {
    worker: PathBuf,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut launch = Launch { timeout: PATIENCE, worker: args.worker.clone(), ..Launch::default() };
    let spec = JobSpec { bind: true, ..launch.spec()? };
    let rank_env = RankEnv::here();
    rank_env.map_or(Ok(()), RankEnv::can_join).map_err(Usage)?;
    match (rank_env, launch.allocation()) {
        (None, Some(allocation)) => {
            launch.extent = Some(Extent::Pes(allocation.hosts));
            launch.ask_worker()?;
            start_job(args, &launch, &spec, allocation)
        }
        (None | Some(RankEnv { ranks: Some(1), .. }), _) => on_this_host(args, &spec),
        (Some(rank_env @ RankEnv { rank: 0, .. }), _) => ranks::lead(args, rank_env, &spec),
        (Some(rank_env), _) => ranks::follow(args, rank_env, &spec),
    }
}

fn on_this_host(args: &Args, spec: &JobSpec) -> Result<Exit> {
    let coordinator = Coordinator::new(args)?;
    let (mut roster, contact) = args.listen(true)?;
    agent::serve_beside(&contact, 0, spec, true);
    roster.wait_for(1, PATIENCE, || false);
    let roll = Roll::take(&mut roster, 1, &Expected::InAll(Vec::new()))?;
    let outcome = coordinator.conduct(&mut roster, &roll);
    roster.dismiss(Exit::Success);
    outcome
}

fn start_job(args: &Args, launch: &Launch, spec: &JobSpec, given: Allocation) -> Result<Exit> {
    let mut starter = Starter::choose(launch)?;
    starter.outlive_faults();
    let coordinator = Coordinator::new(args)?;
    let (mut roster, contact) = args.listen(false)?;
    let mut command = starter.bare_command()?;
    // The contact holds the job's tokens, and `ps` would show an argument to every user.
    command.arg(AGENT_COMMAND).arg(&spec.worker).env(VARIABLES, contact);
    let agents = Agents::start(command)?;

    roster.wait_for(given.hosts, PATIENCE, || agents.have_ended());
    let roll = Roll::take(&mut roster, given.hosts, &Expected::of(given));
    let outcome = roll.and_then(|roll| coordinator.conduct(&mut roster, &roll));
    agents.dismiss(&roster);
    outcome
}

/// One rank of a job that a coordinator has started.
pub fn be_an_agent(args: &AgentArgs) -> Result<Exit> {
    let lost = || format!("the launcher must pass {VARIABLES} to every rank, and did not");
    let contact = env::var(VARIABLES).with_context(lost)?;
    let rank_env = RankEnv::here().context("the launcher is not one that linkgauge knows")?;
    signals::catch();
    let spec = JobSpec { worker: args.worker.clone(), bind: true, ..JobSpec::default() };
    exit::conclude(agent::serve(&contact, rank_env.rank, &spec, false));
    // Any other code would make mpirun end the rest.
    Ok(Exit::Success)
}
