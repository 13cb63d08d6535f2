//! After a survey of pairs has hung, finds the dead links, and measures the rest pair by pair.
//!
//! Rank 0 does that outside MPI. Work that must go through MPI needs a new job, which only a
//! linkgauge that has started this one can start.

mod pairwise;
mod survey;

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use results::protocol::Event;
use results::text;

pub use self::pairwise::Pairwise;
pub use self::survey::Survey;
use crate::exit::Exit;
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::rendezvous::CONNECT;
use crate::trials::Roster;

/// The least that a rank may be silent.
const PATIENCE: Duration = Duration::from_secs(10);

const REMEDY: &str = "MPI cannot give a pair up: to measure the other pairs, choose another \
     --transport, or have linkgauge start the job";

/// With the contact for the ranks.
pub fn listen(spec: &JobSpec) -> Result<(Roster, String)> {
    Roster::listen(false, spec.timeout.max(PATIENCE))
}

/// Hands `report` the events that the job's workers would have sent. `hang` is what the heartbeats showed.
pub fn after_hang(
    mut survey: Survey,
    mut roster: Roster,
    ranks: u32,
    spec: &JobSpec,
    hang: String,
    report: &mut dyn FnMut(Event),
) -> Ending {
    let start = Instant::now();
    roster.wait_for(ranks, PATIENCE, || start.elapsed() > 3 * CONNECT);
    let mut hosts = Vec::new();
    let has_gone_on = Pairwise::new(&mut survey, &mut roster, spec, ranks).and_then(|mut work| {
        hosts.clone_from(&work.hosts);
        match work.needs_mpi()? {
            true => work.find_dead_links().map(|()| false),
            false => work.measure(report),
        }
    });
    roster.dismiss(Exit::Success);
    let links = survey.dead_links.clone();
    let cause = cause(&survey, &hosts, spec).unwrap_or(hang);
    match has_gone_on {
        Ok(false) if links.is_empty() => Ending::Failed(cause),
        Ok(false) => Ending::Severed { text: format!("{cause}; {REMEDY}"), ranks, links },
        outcome => conclude(&survey, &cause, outcome.map(drop), report),
    }
}

/// Ends a survey that has gone on pair by pair, or has tried to.
pub fn conclude(
    survey: &Survey,
    cause: &str,
    outcome: Result<()>,
    report: &mut dyn FnMut(Event),
) -> Ending {
    let has_measured = survey.close(report);
    Ending::Failed(match outcome {
        Ok(()) if has_measured => {
            report(Event::Finished);
            format!("{cause}; the survey went on pair by pair")
        }
        Ok(()) => format!("{cause}; no further pair could be measured"),
        Err(error) => format!("{cause}; the survey could not go on, as {error:#}"),
    })
}

/// In terms of links, if any is dead. The rank that was waited for is then only their victim.
/// `hosts` has those of the ranks that rank 0 can reach.
pub fn cause(survey: &Survey, hosts: &[Option<String>], spec: &JobSpec) -> Option<String> {
    let absent = (0..).zip(hosts).filter(|(_, host)| host.is_none());
    let far_hosts = absent.filter_map(|(rank, _)| match survey.host_of(rank) {
        Some(name) if hosts.iter().flatten().any(|joined| joined == name) => None,
        Some(name) => Some(name.to_owned()),
        None => Some(format!("the host of rank {rank}")),
    });
    let far_hosts = far_hosts.unique().collect_vec();
    let own = hosts.iter().flatten().next().filter(|_| !far_hosts.is_empty());
    let cut_off = own.map(|own| {
        let others = text::some_of(&far_hosts, 8);
        format!("the link between {own} and {others} (it is cut, or the far end is down)")
    });
    let links = survey.name_dead_links().into_iter().chain(cut_off).join(", and on ");
    let seconds = spec.timeout.as_secs_f64();
    (!links.is_empty()).then(|| format!("timed out after {seconds} s without progress on {links}"))
}
