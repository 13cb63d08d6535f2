//! The workers' part in `linkgauge doctor`. It is all one job, since MPI starts only once in each.

use std::time::Duration;

use bench_defs::request::{Pairs, Traffic};
use bench_defs::{Op, Request, TransportSpec};
use results::Point;
use results::protocol::Event;

use crate::registry::Registry;
use crate::session::Session;
use crate::skip::Skip;
use crate::{heartbeat, inventory, runner};

/// For loading the libraries of a host with many GPUs.
const INVENTORY_SECONDS: f64 = 60.0;

/// Collective: describes each host, then tries `auto` and every other transport.
pub fn run(session: &mut Session, registry: &Registry) -> Result<(), Skip> {
    // A job that is started again after a crash would only meet the same one.
    if !session.done_points.is_empty() {
        return Ok(());
    }
    describe_hosts(session, registry);
    try_transport(session, registry, None);
    let chosen = session.run.transport.clone();
    let specs = registry.transports.iter().map(|provider| provider.spec());
    let others = specs.filter(|spec| Some(&spec.name) != chosen.as_ref());
    others.for_each(|spec| try_transport(session, registry, Some(spec)));
    Ok(())
}

fn describe_hosts(session: &Session, registry: &Registry) {
    let take = || heartbeat::expecting(INVENTORY_SECONDS, || inventory::take(registry, true));
    let own = (session.here().host == session.rank()).then(take);
    let own = own.map(|inventory| serde_json::to_string(&inventory).expect("it is plain data"));
    for text in session.world.gather(&own).into_iter().flatten() {
        session.tell(Event::Examined(serde_json::from_str(&text).expect("all are one version")));
    }
}

/// The smallest point of the first benchmark between PEs that `transport` has, from each PE to the next.
fn trial(session: &Session, transport: Option<&TransportSpec>) -> Option<Request> {
    let is_offered = |need| transport.is_none_or(|spec| spec.capabilities.contains(&need));
    let mut specs = session.catalogue.benchmarks.iter().filter(|_| session.world.size() > 1);
    let spec = specs.find(|spec| spec.scope.capability().is_some_and(is_offered))?;
    Some(Request {
        benchmarks: vec![spec.name.clone()],
        ops: vec![Op::Add],
        max_size: Request::default().sizes(spec.sizes).first().copied(),
        budget: Some(Duration::from_millis(1)),
        pairs: Pairs::Ring,
        traffic: Traffic::Concurrent,
        ..Request::default()
    })
}

fn try_transport(session: &mut Session, registry: &Registry, spec: Option<TransportSpec>) {
    let Some(trial) = trial(session, spec.as_ref()) else { return };
    let name = spec.map(|spec| spec.name);
    session.request = Request { transport: name.clone(), ..trial };
    if let Err(refusal) = runner::run(session, registry) {
        let point = Point { transport: name.unwrap_or("auto".into()), ..Point::default() };
        session.tell(Event::Point(Box::new(point.failed(&refusal.reason))));
    }
}
