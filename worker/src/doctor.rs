//! The workers' part in `linkgauge doctor`. It is all one job, since MPI starts only once in each.

use std::time::Duration;

use bench_defs::request::{Pairs, Traffic};
use bench_defs::{Op, Request, Scope};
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
    let Some(trial) = trial(session) else { return Ok(()) };
    session.request = trial;
    try_transport(session, registry, None);
    let chosen = session.run.transport.clone();
    let names = registry.transports.iter().map(|provider| Some(provider.spec().name));
    names.filter(|name| *name != chosen).for_each(|name| try_transport(session, registry, name));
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

/// The smallest point of the first benchmark between two PEs, from each PE to the next.
fn trial(session: &Session) -> Option<Request> {
    let mut specs = session.catalogue.benchmarks.iter().filter(|_| session.world.size() > 1);
    let spec = specs.find(|spec| matches!(spec.scope, Scope::Pair(_)))?;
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

fn try_transport(session: &mut Session, registry: &Registry, name: Option<String>) {
    session.request.transport.clone_from(&name);
    if let Err(refusal) = runner::run(session, registry) {
        let point = Point { transport: name.unwrap_or("auto".into()), ..Point::default() };
        session.tell(Event::Point(Box::new(point.failed(&refusal.reason))));
    }
}
