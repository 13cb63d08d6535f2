//! Finds out which path each flow of a set takes: from the library where it says, and otherwise
//! from the bytes that a point's own operations move.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use bench_defs::Capability;
use bench_defs::pairs::Pair;
use bench_defs::request::Memory;
use bench_defs::size::{KIB, MIB};
use bincode::{Decode, Encode};
use results::Path;

use crate::context::Context;
use crate::engine::{Batch, Fixture, Pass};
use crate::idle::{self, Nap};
use crate::operations;
use crate::pair_set::PairSet;
use crate::path::{self, Tracer};
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::{IssueMode, KnownPath};
use crate::transport::choose::Open;

/// The small operations whose mean time is a flow's round trip.
const PINGS: u64 = 4;
/// Enough rounds to show each device's share, unless they are very large.
const TRACED_BYTES: u64 = 256 * KIB;
const TRACED_ROUNDS: RangeInclusive<u64> = 4..=64;
const TRACED_LATENCIES: u64 = 8;
const TRACED_AT_MOST: u64 = 16 * MIB;

/// What is known of a flow before any of its points.
#[derive(Clone, Debug, Encode, Decode)]
struct Connection {
    /// What the library says.
    path: KnownPath,
    round_trip: f64,
}

pub struct Survey<'a> {
    pub open: &'a Open,
    /// By the rank of the origin.
    connections: Vec<Option<Result<Connection, Skip>>>,
    /// For each flow whose library does not settle its path, when its bytes are counted.
    turns: Vec<(Pair, usize)>,
    /// Of this PE's flow.
    tracer: RefCell<Tracer>,
}

impl<'a> Survey<'a> {
    /// Collective: connects every flow.
    pub fn take(session: &Session, set: &PairSet, open: &'a Open, capability: Capability) -> Self {
        let answers = set.flows.iter().map(|flow| flow.reversed());
        let is_answered = capability == Capability::Signals && !session.request.bidir;
        let flows = set.flows.iter().copied().chain(answers.filter(|_| is_answered));
        open.transport.borrow_mut().pair_up(&session.world, &Vec::from_iter(flows));
        let mine = set.outgoing().map(|flow| connect(session, open, flow, capability));
        exchange(set, open, false);
        let mut survey = Self {
            open,
            connections: session.world.share(&mine),
            turns: Vec::new(),
            tracer: RefCell::default(),
        };
        let is_unsettled = |flow: &Pair| {
            survey.of(flow.origin).is_some_and(|Connection { path: known, .. }| {
                matches!(known.path, Path::Network | Path::Unknown)
                    && known.route.devices.is_empty()
            })
        };
        survey.turns = turns(session, set.flows.iter().copied().filter(is_unsettled));
        survey
    }

    fn of(&self, origin: u32) -> Option<&Connection> {
        self.connections[origin as usize].as_ref()?.as_ref().ok()
    }

    /// Why `flow` cannot be measured.
    pub fn waiver(&self, flow: Pair) -> Option<Skip> {
        self.connections[flow.origin as usize].clone()?.err()
    }

    /// What the library says of the flow of `origin`.
    pub fn known_path(&self, origin: u32) -> KnownPath {
        self.of(origin).map(|known| known.path.clone()).unwrap_or_default()
    }

    pub fn round_trip(&self, origin: u32) -> f64 {
        self.of(origin).map_or(0.0, |known| known.round_trip)
    }

    /// Collective within the set. Gives the path that this PE's `fixture` takes, and the origins
    /// whose own go over a network.
    pub fn trace(
        &self,
        cx: &Context,
        mut fixture: Option<&mut dyn Fixture>,
    ) -> (KnownPath, Vec<u32>) {
        let me = cx.session.rank();
        let mut path = self.known_path(me);
        let is_on_network =
            |origin: &u32| self.of(*origin).is_some_and(|known| known.path.path == Path::Network);
        let mut on_network =
            cx.set.flows.iter().map(|flow| flow.origin).filter(is_on_network).collect();
        let own_turn = self.turns.iter().find(|(flow, _)| flow.origin == me);
        for turn in 0..self.turns.iter().map(|(_, turn)| turn + 1).max().unwrap_or(0) {
            if let Some(((flow, _), fixture)) =
                own_turn.filter(|(_, own)| *own == turn).zip(fixture.as_mut())
            {
                // An error here will fail the point itself.
                path = self.seen(cx, *flow, *fixture).unwrap_or(path);
            }
            on_network = exchange(cx.set, self.open, path.path == Path::Network);
        }
        // A group's calls are as slow as the farthest that its members are apart.
        let of_group = cx.set.group_comm.iter().flat_map(|group| group.share(&path));
        let farthest =
            of_group.min_by_key(|known| (known.path != Path::Network, known.path != Path::Unknown));
        (farthest.unwrap_or(path), on_network)
    }

    fn seen(&self, cx: &Context, flow: Pair, fixture: &mut dyn Fixture) -> Result<KnownPath> {
        let work = fixture.work();
        let most = if cx.latency { TRACED_LATENCIES } else { *TRACED_ROUNDS.end() };
        let rounds = (TRACED_BYTES / work.bytes.max(1)).clamp(*TRACED_ROUNDS.start(), most);
        let rounds = rounds.min(TRACED_AT_MOST.div_ceil(work.bytes.max(1))).min(work.max_rounds);
        let batch = Batch::unchecked(Pass::Trace, rounds, &cx.set.members);
        let mut known = self.known_path(flow.origin);
        let size = work.bytes / work.operations.unwrap_or(1).max(1);
        let is_one_host = cx.session.here().host == cx.session.placement(flow.target).host;
        let seen = self.tracer.borrow_mut().trace(size, is_one_host, || {
            fixture.run(&batch)?;
            Ok(cx.history.borrow().last.as_ref().map_or(0, |last| last.bytes()))
        })?;

        // With no bytes on any device, memory is what remains only if nothing here can send them
        // uncounted. GPU memory may still be staged through the host.
        known.route.devices = seen.devices;
        let could_be_memory = known.path == Path::Unknown && self.open.memory == Memory::Host;
        if !known.route.devices.is_empty() {
            known.path = Path::Network;
        } else if could_be_memory && is_one_host && seen.ports_were_idle {
            known.path = Path::SharedMemory;
            let devices = path::devices();
            known
                .route
                .lanes
                .retain(|lane| !devices.iter().any(|name| lane.ends_with(&format!("/{name}"))));
        }
        Ok(known)
    }
}

/// A barrier of the set, which gives the members that say `yes`.
fn exchange(set: &PairSet, open: &Open, yes: bool) -> Vec<u32> {
    let Some(comm) = &set.comm else { return Vec::new() };
    let nap = Nap::start();
    let mut wait =
        || if open.transport.borrow_mut().progress() { idle::spin() } else { nap.take() };
    let answers = set.members.iter().zip(comm.exchange(yes, &mut wait));
    answers.filter(|&(_, yes)| yes).map(|(&rank, _)| rank).collect()
}

/// A turn for each flow, such that its origin's host sees no other: an RDMA port's counters could
/// not tell them apart.
fn turns(session: &Session, flows: impl Iterator<Item = Pair>) -> Vec<(Pair, usize)> {
    let mut counting = HashSet::new();
    let mut busy = HashSet::new();
    let first_free = |flow: Pair| {
        let from = session.placement(flow.origin).host;
        let to = session.placement(flow.target).host;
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
    open: &Open,
    flow: Pair,
    capability: Capability,
) -> Result<Connection, Skip> {
    let mut transport = open.transport.borrow_mut();
    transport.reach(flow.target, capability)?;
    let pings = operations::pings(capability, flow, session.request.width, PINGS);
    let mut ping = || pings.issue(transport.as_mut(), IssueMode::Serial, false);
    // The first run finishes connecting. An error here will fail the points themselves.
    let round_trip =
        ping().and_then(|_| ping()).map_or(0.0, |timing| timing.seconds / PINGS as f64);
    Ok(Connection { path: transport.path(capability), round_trip })
}
