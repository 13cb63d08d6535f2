//! The launcher's part on one rank: it runs the worker, and finds out when that dies or hangs.
//!
//! Rank 0 leads. The others follow: they pass their worker's heartbeats to it over a channel of
//! their own, which works when MPI does not, and they exit when it dismisses them.

pub mod abort;
mod channel;
mod follower;
mod introduction;
mod leader;
mod mismatch;
mod pe;
pub mod salvage;
mod watch;

use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::{env, io, thread};

use anyhow::{Context, Result};
use results::protocol::Done;

pub use self::follower::follow;
pub use self::introduction::Introduction;
pub use self::leader::lead;
use crate::exit::Exit;
use crate::job_event::{Ending, JobEvent};
use crate::job_spec::{JobSpec, VARIABLES};
use crate::output::{self, say};
use crate::rank_env::RankEnv;
use crate::trials::{Resident, agent};
use crate::{process, signals};

/// The hidden subcommand, named so that no slip of the fingers gets it suggested.
pub const COMMAND: &str = "be-a-rank-of-a-job";

/// Among a spec's variables, it makes each rank an agent of the coordinator at this contact, with a
/// resident worker.
pub const COORDINATOR: &str = "LINKGAUGE_COORDINATOR";

#[derive(Debug, clap::Args)]
pub struct Args {
    spec: String,
    #[arg(long)]
    with_variables: bool,
}

/// Completes `command`, which so far ends with this program, so that every rank gets `spec`.
pub fn hand_over(spec: &JobSpec, command: &mut Command) -> Result<()> {
    command.arg(COMMAND).arg(serde_json::to_string(spec)?);
    if !spec.env.is_empty() {
        command.arg("--with-variables").env(VARIABLES, serde_json::to_string(&spec.env)?);
    }
    Ok(())
}

/// One rank of a job that another linkgauge has started and is listening to.
pub fn execute(args: &Args) -> Result<Exit> {
    let mut spec: JobSpec = serde_json::from_str(&args.spec)
        .context("this rank cannot read its job: is linkgauge the same on every host?")?;
    if args.with_variables {
        let lost = || format!("the launcher must pass {VARIABLES} to every rank, and did not");
        spec.env = serde_json::from_str(&env::var(VARIABLES).with_context(lost)?)?;
    }
    let rank_env = RankEnv::here().context("the launcher is not one that linkgauge knows")?;
    rank_env.can_join().map_err(anyhow::Error::msg)?;
    signals::catch();
    if let Some(contact) = spec.env.remove(COORDINATOR) {
        let resident = Resident::start(&spec, rank_env.rank)?;
        return agent::serve_with(Some(resident), &contact, rank_env.rank, &spec, false);
    }
    // If the listener has gone, mpirun is about to end this process.
    let relay = |job_event: JobEvent| drop(output::print(&job_event.to_line()));

    if rank_env.rank != 0 {
        return follow(rank_env, &spec, |ending| relay(JobEvent::Ended(ending)));
    }
    let line = watch_listener();
    let done = match spec.resume {
        true => {
            line.recv_timeout(spec.timeout).ok().and_then(|line| serde_json::from_str(&line).ok())
        }
        false => Some(Done::default()),
    };
    let done = done.context("the launcher does not pass its standard input to rank 0")?;
    let (ending, followers) = lead(rank_env, &spec, done, relay)?;
    // The listener works out the exit code. Anything but 0 here only makes mpirun clear up.
    let exit = if followers.left_in_order { Exit::Success } else { Exit::Failed };
    relay(JobEvent::Ended(ending));
    Ok(followers.dismiss(exit))
}

/// The listener writes one line to standard input and keeps that open, so its end means that the
/// listener was killed. Gives the line, which never comes under a launcher that passes no input.
fn watch_listener() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = process::lines(io::stdin());
        let _ = sender.send(lines.next()?);
        lines.for_each(drop);
        signal_hook::low_level::raise(libc::SIGTERM).ok()
    });
    receiver
}

/// What a follower does with a fault that it cannot hand to rank 0, when no one is listening.
pub fn complain(ending: Ending) {
    ending.fault().into_iter().for_each(|fault| say(format_args!("error: {fault}")));
}
