//! Finds out which path each flow of a stage takes: from the library where it says, and otherwise
//! from the bytes that a point's own operations move.

use std::collections::HashSet;

use anyhow::Result;
use bench_defs::atomics::Atomics;
use bench_defs::catalogue::Family;
use bench_defs::pairs::Pair;
use bench_defs::request::Memory;
use bench_defs::{Benchmark, Op};
use results::Path;
use serde::{Deserialize, Serialize};

use super::layout::{self, SCRATCH_HALF};
use super::stage::Stage;
use super::transfer;
use crate::idle::{self, Nap};
use crate::path;
use crate::session::Session;
use crate::transport::{Kind, Link, Order, Pace, Route};

/// The small operations whose mean time is a flow's round trip.
const PINGS: u64 = 4;

/// What is known of a flow before any of its points.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connection {
    /// What the library says.
    pub route: Route,
    pub round_trip: f64,
}

pub struct Survey {
    /// By the rank of the origin. An error is the reason to waive its flow.
    pub connections: Vec<Option<Result<Connection, String>>>,
    /// For each flow whose library does not settle its path, when its bytes are counted.
    turns: Vec<(Pair, usize)>,
    memory: Memory,
}

impl Survey {
    /// Collective: connects every flow.
    pub fn take(
        session: &Session,
        stage: &Stage,
        link: &mut dyn Link,
        benchmark: Benchmark,
        memory: Memory,
    ) -> Self {
        let mine = stage.outgoing().map(|flow| connect(session, link, flow, benchmark));
        let mine = mine.map(|outcome| outcome.map_err(|error| format!("{error:#}")));
        exchange(stage, link, false);
        let mut survey =
            Self { connections: session.world.share(&mine), turns: Vec::new(), memory };
        let is_unsettled = |flow: &Pair| {
            survey.of(*flow).is_some_and(|c| matches!(c.route.path, Path::Network | Path::Unknown))
        };
        survey.turns = turns(session, stage.flows.iter().copied().filter(is_unsettled));
        survey
    }

    pub fn of(&self, flow: Pair) -> Option<&Connection> {
        self.connections[flow.origin as usize].as_ref()?.as_ref().ok()
    }

    /// Collective within the stage. Gives the route that this PE's `work` takes, if it has any, and
    /// for each member whether its own goes over a network.
    pub fn trace(
        &self,
        session: &Session,
        stage: &Stage,
        link: &mut dyn Link,
        work: Option<(Order, Pace)>,
    ) -> (Route, Vec<bool>) {
        let connection = stage.outgoing().and_then(|flow| self.of(flow));
        let mut route = connection.map(|known| known.route.clone()).unwrap_or_default();
        let mut on_network = vec![false; stage.members.len()];
        let own_turn = self.turns.iter().find(|(flow, _)| Some(*flow) == stage.outgoing());
        for turn in 0..self.turns.iter().map(|(_, turn)| turn + 1).max().unwrap_or(0) {
            if let Some(((flow, _), (order, pace))) =
                own_turn.filter(|(_, own)| *own == turn).zip(work.as_ref())
            {
                // An error here will fail the point itself.
                route = self.seen(session, *flow, link, order, *pace).unwrap_or(route);
            }
            on_network = exchange(stage, link, route.path == Path::Network);
        }
        (route, on_network)
    }

    fn seen(
        &self,
        session: &Session,
        flow: Pair,
        link: &mut dyn Link,
        order: &Order,
        pace: Pace,
    ) -> Option<Route> {
        let mut route = self.of(flow)?.route.clone();
        let payload = order.bytes();
        route.evidence.devices = path::trace(payload, || link.run(order, pace).map(drop)).ok()?;

        // With no bytes on any device, memory is what remains only if nothing here can send them
        // uncounted. GPU memory may still be staged through the host.
        let origin = session.here();
        let is_one_host = origin.host == session.places[flow.target as usize].host;
        if !route.evidence.devices.is_empty() {
            route.path = Path::Network;
        } else if is_one_host && !origin.has_rdma() && self.memory == Memory::Host {
            route.path = Path::SharedMemory;
        }
        Some(route)
    }
}

/// A barrier of the stage, in which each member says yes or no.
fn exchange(stage: &Stage, link: &mut dyn Link, yes: bool) -> Vec<bool> {
    let Some(team) = &stage.team else { return Vec::new() };
    let nap = Nap::start();
    let mut wait = || if link.serve() { idle::spin() } else { nap.take() };
    team.exchange([yes.into()], &mut wait).into_iter().map(|[word]| word != 0).collect()
}

/// A turn for each flow, such that its origin's host sees no other: an RDMA port's counters could
/// not tell them apart.
fn turns(session: &Session, flows: impl Iterator<Item = Pair>) -> Vec<(Pair, usize)> {
    let mut counting = HashSet::new();
    let mut busy = HashSet::new();
    let first_free = |flow: Pair| {
        let from = session.places[flow.origin as usize].host;
        let to = session.places[flow.target as usize].host;
        let is_free =
            |turn: &usize| !busy.contains(&(from, *turn)) && !counting.contains(&(to, *turn));
        let turn = (0..usize::MAX).find(is_free).expect("there are fewer flows than turns");
        counting.insert((from, turn));
        busy.extend([(from, turn), (to, turn)]);
        (flow, turn)
    };
    flows.map(first_free).collect()
}

fn connect(
    session: &Session,
    link: &mut dyn Link,
    flow: Pair,
    benchmark: Benchmark,
) -> Result<Connection> {
    link.connect(flow.target)?;
    let width = session.request.width;
    let (kind, pings) = match benchmark.entry().family {
        Family::Atomic => {
            let adds = Atomics::sweep(Op::Add, width, SCRATCH_HALF, 1, PINGS);
            (Kind::Atomic(Op::Add, width), Order::Atomics(adds, 0..PINGS))
        }
        _ => {
            let transfers = layout::on_scratch(transfer::direction(benchmark), 8, PINGS, 1);
            (Kind::Transfer, Order::Transfers(transfers))
        }
    };
    if let Some(obstacle) = link.obstacle(kind) {
        anyhow::bail!(obstacle);
    }
    // The first run finishes connecting. An error here will fail the points themselves.
    let timing = link.run(&pings, Pace::Serial).and_then(|_| link.run(&pings, Pace::Serial));
    let round_trip = timing.map_or(0.0, |timing| timing.seconds / PINGS as f64);
    Ok(Connection { route: link.route(kind), round_trip })
}
