//! Opens the transport that the user named, or the best one that every PE can use.

use std::cell::{Cell, RefCell};

use bench_defs::pairs::Pair;
use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec, size};

use super::api::{Transport, lacks};
use super::provider::Provider;
use super::room;
use crate::comm::Comm;
use crate::heartbeat;
use crate::session::Session;
use crate::setup::limits;
use crate::skip::{Kind, Skip};

/// Bytes a second.
const SLOW_ALLOCATION: f64 = 2e8;

/// The buffer on each PE, and the point that needs it all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub bytes: u64,
    pub size: u64,
    pub benchmark: String,
}

pub struct Open {
    /// Its index in the registry.
    pub provider: usize,
    pub spec: TransportSpec,
    pub transport: RefCell<Box<dyn Transport>>,
    /// Where the buffers have come to lie.
    pub memory: Memory,
    /// How long a library may take to clear, pin or free the buffers, with no sign of progress.
    allocation_seconds: f64,
    points: Cell<u64>,
}

impl Open {
    /// A number for the next point, so that its data differs from what earlier ones left in the buffers.
    pub fn next_salt(&self) -> u64 {
        self.points.replace(self.points.get() + 1)
    }

    /// Collective.
    pub fn close(self, world: &Comm) {
        heartbeat::expecting(self.allocation_seconds, || self.transport.into_inner().close(world));
    }
}

/// Collective. Every PE comes to the same outcome, and a refusal means that the buffers do not fit.
pub fn open(
    session: &mut Session,
    providers: &[Box<dyn Provider>],
    need: &Need,
) -> Result<Open, Skip> {
    let named = session.request.transport.clone();
    for provider in providers {
        let TransportSpec { name, params, .. } = provider.spec();
        let is_steered =
            params.iter().any(|param| session.request.params.contains_key(&param.name));
        if is_steered && named.as_ref().is_none_or(|named| *named == name) {
            provider.check_params(session)?;
        }
    }
    let opened = match providers.iter().position(|provider| Some(provider.spec().name) == named) {
        Some(index) => open_one(session, providers, index, need.bytes),
        None => open_best(session, providers, need.bytes),
    };
    session.run.transport = opened.as_ref().ok().map(|open| open.spec.name.clone()).or(named);
    opened.map_err(|skip| match skip.kind {
        Kind::Refused => Skip::refused(format!(
            "{} at {} needs a buffer of {} on each PE, but {skip}, or lower --max-size{}",
            need.benchmark,
            size::format(need.size),
            size::approximate(need.bytes),
            if session.request.window.is_some() { " or --window" } else { "" },
        )),
        _ => skip,
    })
}

/// How a transport that has opened falls short, the mildest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shortfall {
    Drawback,
    Partial,
    Useless,
}

/// The first that does not fall short, or else the first of those that fall least short. A lack of
/// memory ends the search: the next transport would measure another path than a smaller sweep does.
fn open_best(
    session: &mut Session,
    providers: &[Box<dyn Provider>],
    bytes: u64,
) -> Result<Open, Skip> {
    let (order, preference) = order(session, providers);
    let mut passed_over: Vec<(String, String)> = Vec::new();
    let mut second_best: Option<(Shortfall, usize)> = None;
    let choices_before = session.run.choices.len();
    let mut chosen = None;
    let is_of_use = |session: &Session, index: usize| offers_any(session, &providers[index].spec());
    let any_is_of_use = order.iter().any(|&index| is_of_use(session, index));
    for index in order {
        if any_is_of_use && !is_of_use(session, index) {
            continue;
        }
        let spec = providers[index].spec();
        let opened =
            suits(session, &spec).and_then(|()| open_one(session, providers, index, bytes));
        let skip = match opened {
            Err(skip) if skip.kind == Kind::Refused => return Err(skip),
            Err(skip) => skip,
            Ok(open) => {
                let Err((shortfall, skip)) = examine(session, providers[index].as_ref(), &open)
                else {
                    chosen = Some(open);
                    break;
                };
                if shortfall < second_best.map_or(Shortfall::Useless, |(best, _)| best) {
                    second_best = Some((shortfall, index));
                }
                open.close(&session.world);
                skip
            }
        };
        session.run.choices.truncate(choices_before);
        match passed_over.last_mut() {
            Some((names, same)) if *same == skip.reason => *names += &format!(" or {}", spec.name),
            _ => passed_over.push((spec.name, skip.reason)),
        }
    }
    let reasons = passed_over.iter().map(|(names, why)| format!("not {names}, as {why}"));
    let reasons = Vec::from_iter(reasons.chain(preference)).join("; ");
    let (open, why) = match (chosen, second_best) {
        (Some(open), _) if reasons.is_empty() => {
            (open, "its first choice, which every PE can use".into())
        }
        (Some(open), _) => (open, reasons),
        (None, Some((shortfall, index))) => {
            let plea = match shortfall {
                Shortfall::Partial => "it can do a part, and none can do all",
                _ => "none does better",
            };
            (open_one(session, providers, index, bytes)?, format!("{plea}: {reasons}"))
        }
        (None, None) => return Err(Skip::waived(format!("no transport can run here: {reasons}"))),
    };
    session.run.choices.insert(0, format!("auto chose {}: {why}", open.spec.name));
    Ok(open)
}

/// Collective. The indices of `providers` in the order to try them, and why if that is not their own.
fn order(session: &Session, providers: &[Box<dyn Provider>]) -> (Vec<usize>, Option<String>) {
    let mut order: Vec<usize> = (0..providers.len()).collect();
    let asked = |&index: &usize| Some((index, providers[index].asked_for_by()?.to_owned()));
    // MPI may go through UCX, so a variable of a later transport says more than one of an earlier.
    let asked = session.world.broadcast(order.iter().rev().find_map(asked));
    let Some((index, variable)) = asked.filter(|_| !session.on_one_host()) else {
        return (order, None);
    };
    let is_peer =
        |provider: &dyn Provider| !provider.spec().one_host && !provider.spec().runs_on_gpu;
    let Some(first) = providers[..index].iter().position(|provider| is_peer(provider.as_ref()))
    else {
        return (order, None);
    };
    order[first..=index].rotate_right(1);
    (order, Some(format!("{variable} asks for {}", providers[index].spec().name)))
}

/// Collective. The error says what stands against `open`.
fn examine(
    session: &Session,
    provider: &dyn Provider,
    open: &Open,
) -> Result<(), (Shortfall, Skip)> {
    let outcomes = reach(session, open);
    if let Some(skip) = outcomes.iter().find_map(|outcome| outcome.clone().err()) {
        let is_partial = outcomes.iter().any(Result::is_ok);
        return Err((if is_partial { Shortfall::Partial } else { Shortfall::Useless }, skip));
    }
    let drawback = provider.drawback(session, open.transport.borrow().as_ref());
    let verdict = session.world.agree(drawback.map(Skip::waived).map_or(Ok(()), Err));
    verdict.map_err(|skip| (Shortfall::Drawback, skip))
}

/// Whether `auto` may consider `transport` at all.
fn suits(session: &Session, transport: &TransportSpec) -> Result<(), Skip> {
    if let Some(memory) = session.request.memory.filter(|asked| !transport.memories.contains(asked))
    {
        return Err(Skip::waived(format!("--memory {memory} was asked for")));
    }
    if transport.one_host && !session.on_one_host() {
        return Err(Skip::waived("the PEs are on several hosts"));
    }
    Ok(())
}

/// For each benchmark, whether every PE can do its work to its neighbour. `auto` must not settle on
/// a transport only to waive every point.
fn reach(session: &Session, open: &Open) -> Vec<Result<(), Skip>> {
    let pes = session.world.size();
    let ring: Vec<Pair> =
        (0..pes).map(|origin| Pair { origin, target: (origin + 1) % pes }).collect();
    let neighbour = ring[session.rank() as usize].target;
    open.transport.borrow_mut().pair_up(&session.world, &ring);
    let needs =
        session.request.specs(&session.catalogue).filter_map(|spec| spec.scope.capability());
    let reach = |need| {
        let mut transport = open.transport.borrow_mut();
        transport.reach(neighbour, need)?;
        let Some(atomics) = transport.atomics().filter(|_| need == Capability::Atomics) else {
            return Ok(());
        };
        let reason = |&op| atomics.unsupported_reason(op, session.request.width);
        let against_all: Option<Vec<String>> = session.request.ops.iter().map(reason).collect();
        against_all.into_iter().flatten().next().map(Skip::waived).map_or(Ok(()), Err)
    };
    needs.map(|need| session.world.agree(reach(need))).collect()
}

fn offers_any(session: &Session, transport: &TransportSpec) -> bool {
    transport.capabilities.iter().any(|&capability| session.needs(capability))
}

fn open_one(
    session: &mut Session,
    providers: &[Box<dyn Provider>],
    index: usize,
    bytes: u64,
) -> Result<Open, Skip> {
    let spec = providers[index].spec();
    if !offers_any(session, &spec) {
        let mut needs =
            session.request.specs(&session.catalogue).filter_map(|spec| spec.scope.capability());
        return Err(lacks(needs.next().expect("something needs a transport")));
    }
    let memory = session.request.memory.unwrap_or(spec.memories[0]);
    let allocation_seconds = bytes as f64 * session.on_this_host().count() as f64 / SLOW_ALLOCATION;
    let has_room = room::for_buffers(session, bytes, memory);
    let open = |()| {
        heartbeat::expecting(allocation_seconds, || providers[index].open(session, bytes, memory))
    };
    let mut transport = match has_room.and_then(open) {
        Err(skip) if skip.kind != Kind::Refused && limits::is_out_of_memory(&skip.reason) => {
            let why = format!("memory ran out: {}", limits::with_limits(&skip.reason));
            return Err(Skip::refused(why));
        }
        outcome => outcome?,
    };
    Ok(Open {
        provider: index,
        spec,
        memory: session.world.broadcast(transport.buffer().memory()),
        transport: RefCell::new(transport),
        allocation_seconds,
        points: Cell::new(1),
    })
}
