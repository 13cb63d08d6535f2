//! After a dead link has hung a survey over MPI, starts the job again to measure the other pairs.
//!
//! The new job's workers are resident, and each pair has a communicator of its own.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use results::protocol::Event;

use super::agents::Agents;
use super::collector::Collector;
use super::restarts::MAX_RESTARTS;
use super::starter::Starter;
use crate::job_event::{Ending, JobEvent};
use crate::job_spec::JobSpec;
use crate::rank::COORDINATOR;
use crate::rank::salvage::{self, Pairwise, Survey};

pub fn run(
    starter: &Starter,
    spec: &JobSpec,
    ranks: u32,
    dead_links: BTreeSet<[String; 2]>,
    collector: &mut Collector,
) -> Ending {
    let mut survey = Survey::new(&collector.done());
    survey.dead_links = dead_links;
    let run = Some(&collector.report.run).filter(|run| !run.pes.is_empty());
    let run = run.map(|run| Event::Run(Box::new(run.clone())));
    let points = collector.report.points.iter().map(|point| Event::Point(Box::new(point.clone())));
    run.into_iter().chain(points).for_each(|event| survey.note(&event));
    let links = survey.name_dead_links().unwrap_or_default();
    collector
        .progress
        .say(format_args!("work stalls on {links}; starting the job again for the rest"));

    let report = &mut |event| collector.take(JobEvent::Worker(event));
    let outcome = start_until_done(starter, spec, ranks, &mut survey, report);
    let cause = salvage::cause(&survey, &[], spec).expect("a link is dead");
    let ending = salvage::conclude(&survey, &cause, outcome, report);
    Ending::interruption().unwrap_or(ending)
}

/// A pair that stalls takes its two workers with it, and so costs a start.
fn start_until_done(
    starter: &Starter,
    spec: &JobSpec,
    ranks: u32,
    survey: &mut Survey,
    report: &mut dyn FnMut(Event),
) -> Result<()> {
    for _ in 0..MAX_RESTARTS {
        let (mut roster, contact) = salvage::listen(spec)?;
        let mut of_agents = spec.clone();
        of_agents.env.insert(COORDINATOR.into(), contact);
        let agents = Agents::start(starter.command(&of_agents)?)?;
        roster.wait_for(ranks, spec.timeout, || agents.have_ended());
        let is_done = Pairwise::new(survey, &mut roster, spec, ranks).and_then(|mut work| {
            ensure!(!work.hosts.contains(&None), "some ranks did not start");
            work.is_in_mpi = true;
            work.measure(report)
        });
        agents.dismiss(&roster);
        if is_done? {
            return Ok(());
        }
    }
    bail!("pairs stalled or crashed in {MAX_RESTARTS} further starts")
}
