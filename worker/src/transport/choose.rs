//! Opens the transport that the user named, or the best one that every PE can use.

use std::cell::{Cell, RefCell};

use bench_defs::pairs::Pair;
use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec, size};

use super::api::Transport;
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

/// The first that can do all the work, or else the first that can do some. A lack of memory ends the
/// search: the next transport would measure another path than a smaller sweep does.
fn open_best(
    session: &mut Session,
    providers: &[Box<dyn Provider>],
    bytes: u64,
) -> Result<Open, Skip> {
    let mut passed_over: Vec<(String, String)> = Vec::new();
    let mut partly_able = None;
    let choices_before = session.run.choices.len();
    let mut chosen = None;
    for (index, provider) in providers.iter().enumerate() {
        let spec = provider.spec();
        let skip = match suits(session, &spec)
            .and_then(|()| open_one(session, providers, index, bytes))
        {
            Err(skip) if skip.kind == Kind::Refused => return Err(skip),
            Err(skip) => skip,
            Ok(open) => {
                let outcomes = reach(session, &open);
                let Some(skip) = outcomes.iter().find_map(|outcome| outcome.clone().err()) else {
                    chosen = Some(open);
                    break;
                };
                partly_able = partly_able.or(outcomes.iter().any(Result::is_ok).then_some(index));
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
    let reasons: Vec<_> =
        passed_over.iter().map(|(names, why)| format!("not {names}, as {why}")).collect();
    let reasons = reasons.join("; ");
    let (open, why) = match (chosen, partly_able) {
        (Some(open), _) if reasons.is_empty() => {
            (open, "its first choice, which every PE can use".into())
        }
        (Some(open), _) => (open, reasons),
        (None, Some(index)) => (
            open_one(session, providers, index, bytes)?,
            format!("it can do a part, and none can do all: {reasons}"),
        ),
        (None, None) => return Err(Skip::waived(format!("no transport can run here: {reasons}"))),
    };
    session.run.choices.insert(0, format!("auto chose {}: {why}", open.spec.name));
    Ok(open)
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

fn open_one(
    session: &mut Session,
    providers: &[Box<dyn Provider>],
    index: usize,
    bytes: u64,
) -> Result<Open, Skip> {
    let spec = providers[index].spec();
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
