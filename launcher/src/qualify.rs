//! `linkgauge qualify`: accepts the job's hosts, or names the ones to drain.
//!
//! `results::qualify` plans and judges, and [`crate::trials`] measures. The coordinator is the process
//! that started the job, or else rank 0, whose contact MPI then passes round.

mod args;
mod coordinator;
mod hosts;
mod roll;
mod steps;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use shared_child::unix::SharedChildExt;

pub use self::args::Args;
use self::coordinator::Coordinator;
use self::roll::{Expected, Roll};
use crate::allocation::{Allocation, Extent, Scheduler};
use crate::exit::{self, Exit, Usage};
use crate::job::{Launch, Starter};
use crate::job_event::Ending;
use crate::job_spec::{JobSpec, VARIABLES};
use crate::rank::{self, Introduction, abort};
use crate::rank_env::{self, RankEnv};
use crate::trials::{Roster, agent};
use crate::worker::PATIENCE;
use crate::{clock, process, signals, srun};

/// The hidden subcommand.
pub const AGENT_COMMAND: &str = "be-an-agent-of-a-job";

/// How long a rank that has no contact with the coordinator stays, besides the time of `--for`. Its
/// exit would end the job of the others.
const STAYING: Duration = Duration::from_secs(600);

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
        (Some(rank_env @ RankEnv { rank: 0, .. }), _) => lead(args, rank_env, &spec),
        (Some(rank_env), _) => follow(args, rank_env, &spec),
    }
}

fn listen(args: &Args, one_host: bool) -> Result<(Roster, String)> {
    signals::catch();
    Roster::listen(one_host, (2 * args.timeout).max(Duration::from_secs(10)))
}

fn on_this_host(args: &Args, spec: &JobSpec) -> Result<Exit> {
    let coordinator = Coordinator::new(args)?;
    let (mut roster, contact) = listen(args, true)?;
    agent::serve_beside(&contact, 0, spec, true);
    let roll = Roll::take(&mut roster, 1, &Expected::InAll(Vec::new()), || false)?;
    let outcome = coordinator.conduct(&mut roster, &roll);
    roster.dismiss(Exit::Success);
    outcome
}

fn slurms_hosts(variable: &str) -> Vec<String> {
    env::var(variable).map(|list| srun::host_names(&list)).unwrap_or_default()
}

fn start_job(args: &Args, launch: &Launch, spec: &JobSpec, given: Allocation) -> Result<Exit> {
    let mut starter = Starter::choose(launch)?;
    starter.outlive_faults();
    let coordinator = Coordinator::new(args)?;
    let (mut roster, contact) = listen(args, false)?;
    let mut command = starter.bare_command()?;
    // The contact holds the job's tokens, and `ps` would show an argument to every user.
    command.arg(AGENT_COMMAND).arg(&spec.worker).env(VARIABLES, contact);
    command.stdin(Stdio::null()).stdout(std::io::stderr()).process_group(0);
    let job = process::spawn(&mut command)?;
    let has_ended = || !matches!(job.try_wait(), Ok(None));

    let expected = match given.scheduler {
        Scheduler::Slurm { .. } => slurms_hosts("SLURM_JOB_NODELIST"),
        Scheduler::HostList(names) => names,
    };
    let roll = Roll::take(&mut roster, given.hosts, &Expected::InAll(expected), has_ended);
    let outcome = roll.and_then(|roll| coordinator.conduct(&mut roster, &roll));
    roster.dismiss(Exit::Success);
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        if !clock::settles(has_ended) {
            let _ = job.send_signal(signal);
        }
    }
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

fn lead(args: &Args, rank_env: RankEnv, spec: &JobSpec) -> Result<Exit> {
    let coordinator = Coordinator::new(args);
    let (mut roster, contact) = listen(args, rank_env.one_host)?;
    let mut introduction = Introduction::start(rank_env, spec, contact.clone())?;
    let roll = match introduction.wait(PATIENCE) {
        Ok((_, ranks)) => {
            agent::serve_beside(&contact, 0, spec, rank_env.one_host);
            let expected = match rank_env.starter {
                rank_env::Starter::Srun => Expected::InAll(slurms_hosts("SLURM_STEP_NODELIST")),
                _ => Expected::ByRank(introduction.hosts.clone()),
            };
            Roll::take(&mut roster, ranks, &expected, || false)
        }
        Err(Ending::Refused(why)) => Err(Usage(why).into()),
        Err(ending) => Ok(Roll::of_no_job(ending.fault())),
    };
    let is_whole = roll.as_ref().is_ok_and(Roll::is_whole);
    let exit = exit::conclude(coordinator.and_then(|coordinator| match roll {
        Ok(roll) => coordinator.conduct(&mut roster, &roll),
        Err(error) => {
            coordinator.withdraw();
            bail!(error)
        }
    }));
    let all_heard = roster.dismiss(exit);
    if !(is_whole && all_heard && introduction.leave()) {
        abort::hydra(rank_env, exit);
    }
    if !all_heard {
        abort::open_mpi(rank_env);
    }
    Ok(exit)
}

fn follow(args: &Args, rank_env: RankEnv, spec: &JobSpec) -> Result<Exit> {
    signals::catch();
    let staying = STAYING + args.burn_in.unwrap_or_default();
    let mut introduction = Introduction::start(rank_env, spec, String::new())?;
    let contact = match introduction.wait(staying) {
        Ok((contact, _)) => contact,
        // Rank 0 finds the same mismatch, and a non-zero exit here would kill it before it says so.
        Err(Ending::Refused(_) | Ending::Interrupted(_)) => return Ok(Exit::Success),
        Err(ending) => {
            rank::complain(ending);
            return Ok(Exit::Undecided);
        }
    };
    let error = match agent::serve(&contact, rank_env.rank, spec, rank_env.one_host) {
        Ok(exit) => {
            introduction.leave();
            return Ok(exit);
        }
        Err(error) => error,
    };
    let has_never_joined = error.is::<agent::OutOfReach>();
    exit::conclude(Err(error));
    let start = Instant::now();
    while has_never_joined && signals::received().is_none() && start.elapsed() < staying {
        thread::sleep(Duration::from_millis(100));
    }
    Ok(Exit::Undecided)
}
