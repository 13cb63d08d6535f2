//! `qualify` as the ranks of a job that the user has started.
//!
//! MPI passes rank 0's contact round. One host that hangs keeps `MPI_Init` from ending anywhere, and
//! then a [`Notice`] does it, as it does under an `srun` without a plug-in for MPI.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::args::Args;
use super::coordinator::Coordinator;
use super::notice::Notice;
use super::roll::{Expected, Roll};
use crate::allocation::Allocation;
use crate::exit::{self, Exit, Usage};
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::rank::{self, Introduction, abort};
use crate::rank_env::{RankEnv, Starter};
use crate::trials::{Roster, agent};
use crate::worker::PATIENCE;
use crate::{signals, srun};

/// How long a rank that has no contact with the coordinator stays, besides the time of `--for`. Its
/// exit would end the job of the others.
const STAYING: Duration = Duration::from_secs(600);
/// How long MPI gets before the notice is used.
const MPI_ALONE: Duration = Duration::from_secs(8);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// How long the notice stays for ranks that MPI has started and not reached.
const LAST_CALL: Duration = Duration::from_secs(4);
/// A rank gets so many time-outs to start.
const STARTING_TIMEOUTS: u32 = 12;

pub fn lead(args: &Args, rank_env: RankEnv, spec: &JobSpec) -> Result<Exit> {
    let coordinator = Coordinator::new(args);
    let (mut roster, contact) = args.listen(rank_env.one_host)?;
    let mut introduction = introduce(rank_env, spec, contact.clone())?;
    let roll = match introduction.as_mut().map_or(Ok(()), |own| own.wait(MPI_ALONE)) {
        Ok(()) => {
            agent::serve_beside(&contact, 0, spec, rank_env.one_host);
            match &mut introduction {
                Some(own) => gather(args, rank_env, &contact, &mut roster, own),
                None => gather_by_notice(rank_env, &contact, &mut roster),
            }
        }
        Err(ending) => without_a_job(ending),
    };
    let is_whole = roll.as_ref().is_ok_and(Roll::is_whole);
    let some_hang = roll.as_ref().is_ok_and(Roll::lacks_ranks);
    let exit = exit::conclude(coordinator.and_then(|coordinator| match roll {
        Ok(roll) => coordinator.conduct(&mut roster, &roll),
        Err(error) => {
            coordinator.withdraw();
            bail!(error)
        }
    }));
    let all_heard = roster.dismiss(exit);
    if !(is_whole && all_heard && introduction.is_none_or(Introduction::leave)) {
        abort::hydra(rank_env, exit);
    }
    if !all_heard {
        abort::open_mpi(rank_env);
    }
    if some_hang {
        abort::srun(rank_env);
    }
    Ok(exit)
}

/// `None` where MPI could not start.
fn introduce(
    rank_env: RankEnv,
    spec: &JobSpec,
    contact: String,
) -> Result<Option<Introduction<'_>>> {
    (!rank_env.lacks_pmi()).then(|| Introduction::start(rank_env, spec, contact)).transpose()
}

fn gather_by_notice(rank_env: RankEnv, contact: &str, roster: &mut Roster) -> Result<Roll> {
    let ranks = rank_env.ranks.expect("srun gives their number");
    let _posted = Notice::of_job(rank_env).and_then(|notice| notice.post(contact));
    roster.wait_for(ranks, PATIENCE, || false);
    Ok(Roll::take(roster, ranks, &expected(rank_env, ranks, Vec::new()))?.without_mpi(None))
}

fn without_a_job(ending: Ending) -> Result<Roll> {
    match ending {
        Ending::Refused(why) => bail!(Usage(why)),
        ending => Ok(Roll::of_no_job(ending.fault())),
    }
}

/// Waits for MPI and for the ranks, and posts the notice where MPI does not do its part.
fn gather(
    args: &Args,
    rank_env: RankEnv,
    contact: &str,
    roster: &mut Roster,
    introduction: &mut Introduction,
) -> Result<Roll> {
    let post = || Notice::of_job(rank_env).and_then(|notice| notice.post(contact));
    let starting = (STARTING_TIMEOUTS * args.timeout).max(2 * MPI_ALONE);
    if introduction.joined.is_none() {
        let deadline = Instant::now() + (starting - MPI_ALONE);
        let _posted = post();
        while introduction.joined.is_none() && Instant::now() < deadline {
            if let Err(ending) = introduction.wait(BETWEEN_LOOKS) {
                return without_a_job(ending);
            }
            // Those that have come must hear that rank 0 is alive.
            roster.listen_for(BETWEEN_LOOKS);
        }
    }
    let Some((_, ranks)) = introduction.joined else {
        let fault = Some(format!("MPI_Init did not end within {} s", starting.as_secs()));
        let Some(ranks) = rank_env.ranks else { return Ok(Roll::of_no_job(fault)) };
        let expected = expected(rank_env, ranks, introduction.hosts.clone());
        return Ok(Roll::take(roster, ranks, &expected)?.without_mpi(fault));
    };
    roster.wait_for(ranks, PATIENCE, || false);
    let unreached = roster.absent(ranks);
    if !unreached.is_empty() {
        let _posted = post();
        roster.wait_for(ranks, LAST_CALL, || false);
    }
    let roll = Roll::take(roster, ranks, &expected(rank_env, ranks, introduction.hosts.clone()))?;
    Ok(roll.unreached_by_mpi(roster.names_of(&unreached)?))
}

fn expected(rank_env: RankEnv, ranks: u32, by_rank: Vec<String>) -> Expected {
    if rank_env.starter == Starter::Srun {
        return Expected::InAll(srun::hosts_in("SLURM_STEP_NODELIST"));
    }
    // A job with another number of ranks may leave some of its allocation out.
    let allocation = Allocation::read(&|name| std::env::var(name).ok());
    match allocation.filter(|given| by_rank.is_empty() && given.hosts == ranks) {
        Some(given) => Expected::of(given),
        None => Expected::ByRank(by_rank),
    }
}

pub fn follow(args: &Args, rank_env: RankEnv, spec: &JobSpec) -> Result<Exit> {
    signals::catch();
    let start = Instant::now();
    let staying = STAYING + args.burn_in.unwrap_or_default();
    let mut introduction = introduce(rank_env, spec, String::new())?;
    let notice = Notice::of_job(rank_env);
    let mut unreachable = None;
    let mut wait = MPI_ALONE;
    while start.elapsed() < staying {
        match introduction.as_mut().map_or(Ok(()), |own| own.wait(wait)) {
            Ok(()) => wait = BETWEEN_LOOKS,
            // Rank 0 finds the same mismatch, and a non-zero exit here would kill it before it says so.
            Err(Ending::Refused(_)) => return Ok(Exit::Success),
            Err(_) if signals::received().is_some() => return Ok(Exit::Success),
            Err(ending) => {
                rank::complain(ending);
                break;
            }
        }
        // A host whose worker has stopped stays away, so that it is named.
        let is_alive = introduction.as_ref().is_none_or(Introduction::is_alive);
        let posted = || notice.as_ref().filter(|_| is_alive)?.read();
        let passed = introduction.as_ref().and_then(|own| own.joined.clone());
        let contact = passed.map(|(contact, _)| contact).or_else(posted);
        let Some(contact) = contact.filter(|contact| unreachable.as_ref() != Some(contact)) else {
            if signals::received().is_some() {
                break;
            }
            thread::sleep(BETWEEN_LOOKS);
            continue;
        };
        match agent::serve(&contact, rank_env.rank, spec, rank_env.one_host) {
            Ok(exit) => {
                // Over a dead link all give up at once, and a plain exit could overtake rank 0's abort.
                if !introduction.is_none_or(Introduction::leave) {
                    abort::hydra(rank_env, exit);
                }
                return Ok(exit);
            }
            Err(error) => {
                let has_never_joined = error.is::<agent::OutOfReach>();
                exit::conclude(Err(error));
                if !has_never_joined {
                    break;
                }
                // An earlier job may have left the notice.
                unreachable = Some(contact);
            }
        }
    }
    Ok(Exit::Undecided)
}
