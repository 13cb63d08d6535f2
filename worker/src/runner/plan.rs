//! Everything that a job will do, in order: points between PEs, points within them, then checks.

use std::collections::HashSet;

use bench_defs::{Scope, Spec};
use results::protocol::{Event, Phase};
use results::{Point, Unit};

use super::cautions::Cautions;
use super::solo::{self, Schedule};
use super::sweep::Sweeps;
use crate::benchmark::{Benchmark, Config};
use crate::heartbeat;
use crate::registry::Registry;
use crate::session::Session;
use crate::skip::{Kind, Skip};
use crate::transport::choose::{self, Open};

/// Collective. An error refuses the request, and comes before any point.
pub fn run(session: &mut Session, registry: &Registry) -> Result<(), Skip> {
    let named = |names: &[String]| -> Vec<&dyn Benchmark> {
        names.iter().map(|name| registry.benchmark(name).expect("the request is valid")).collect()
    };
    let benchmarks = named(&session.request.benchmarks);
    let suites = named(&session.request.suites);
    let mut all_sweeps = Vec::new();
    let mut points = Vec::new();
    for benchmark in &benchmarks {
        let spec = benchmark.spec();
        let configs =
            benchmark.points(session).and_then(|configs| labelled(session, &spec, configs));
        if spec.scope == Scope::Pe {
            points.push(solo::points(session, &spec, configs)?);
        } else {
            all_sweeps.push(Sweeps::new(session, spec, configs)?);
        }
    }
    let cases = suites.iter().map(|suite| solo::cases(session, *suite));
    let cases = cases.collect::<Result<Vec<_>, _>>()?;
    let largest = all_sweeps.iter().filter_map(|sweeps| sweeps.need(session)).max();
    let open = match largest.map(|need| choose::open(session, &registry.transports, &need)) {
        Some(Err(skip)) if skip.kind == Kind::Refused => return Err(skip),
        open => open.unwrap_or_else(|| Err(Skip::waived("no transport is needed"))),
    };

    record(session, benchmarks.iter().chain(&suites).copied(), open.as_ref().ok());
    let total = all_sweeps.iter().map(|sweeps| sweeps.len(session));
    let total =
        total.chain(points.iter().map(Schedule::len)).chain(cases.iter().map(Schedule::len));
    session.tell(Event::Planned { total: total.sum() });
    match open {
        Ok(open) => {
            let mut cautions = Cautions::gather(session, &registry.transports, &open);
            all_sweeps.iter().for_each(|sweeps| sweeps.run(session, &open, &mut cautions));
            heartbeat::enter(Phase::ShutDown);
            open.close(&session.world);
        }
        Err(skip) => all_sweeps.iter().for_each(|sweeps| sweeps.skip(session, &skip)),
    }
    points.into_iter().for_each(|schedule| schedule.run(session));
    cases.into_iter().for_each(|schedule| schedule.run(session));
    session.publish_setup();
    Ok(())
}

/// Gives each point its benchmark's name, unit and budget, and holds it to what was declared.
fn labelled(session: &Session, spec: &Spec, mut configs: Vec<Config>) -> Result<Vec<Config>, Skip> {
    let fault = |what: String| Err(Skip::refused(format!("a bug in {}: {what}", spec.name)));
    let mut seen = HashSet::new();
    for Config { point: Point { key, unit, .. }, budget, .. } in &mut configs {
        *budget = session.request.budget.unwrap_or(spec.budget);
        key.benchmark.clone_from(&spec.name);
        if spec.latency {
            *unit = Unit::Microseconds;
        }
        if let Some(axis) = key.axes.keys().find(|axis| !spec.axes.contains(axis)) {
            return fault(format!("it does not declare its axis {axis}"));
        }
        if !seen.insert(key.clone()) {
            return fault(format!("it has {} twice", results::text::key(key)));
        }
    }
    Ok(configs)
}

/// Publishes the libraries and options of what is about to run.
fn record<'a>(
    session: &mut Session,
    benchmarks: impl Iterator<Item = &'a dyn Benchmark>,
    open: Option<&Open>,
) {
    let mut params = open.map(|open| open.spec.params.clone()).unwrap_or_default();
    for benchmark in benchmarks {
        params.extend(benchmark.spec().params);
        if let Some((_, Ok(library))) = benchmark.library() {
            session.record_library(library);
        }
    }
    let set = |name: &String| Some((name.clone(), session.param(name)?.to_owned()));
    session.run.params = params.iter().filter_map(|param| set(&param.name)).collect();
    session.publish_setup();
}
