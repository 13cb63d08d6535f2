//! Opens the transport that the user named, or the best one that every PE can use.

use bench_defs::catalogue::Family;
use bench_defs::request::Memory;
use bench_defs::{Benchmark, Request, Transport, size};

use super::room::{self, Backing};
use super::{Kind, Link, cuda_ipc, mpi, nvshmem, shm, ucx};
use crate::gpu::{self, Context, Device};
use crate::pulse;
use crate::session::Session;
use crate::setup::limits;

/// Bytes a second.
const SLOW_ALLOCATION: f64 = 2e8;

pub struct Open {
    pub transport: Transport,
    pub link: Box<dyn Link>,
    /// How long a library may take to clear, pin or free the buffers, with no sign of progress.
    pub allocation_seconds: f64,
}

/// Every PE comes to the same one.
#[derive(Debug)]
pub enum OpenError {
    /// Something is missing, so the points are waived.
    Unavailable(String),
    /// It should have worked, so the points fail.
    Broken(String),
    /// The buffers do not fit, so the request is refused.
    TooLarge(String),
}

/// Where the buffers of `transport` lie.
pub fn memory_of(transport: Transport, request: &Request) -> Memory {
    if transport.is_gpu() { Memory::Gpu } else { request.memory.unwrap_or(Memory::Host) }
}

/// Whether this host has what `transport` needs, or else what it lacks.
pub fn installed(
    transport: Transport,
    gpu: &Result<&'static Device, String>,
) -> Result<(), String> {
    match transport {
        Transport::Shm | Transport::Mpi => Ok(()),
        Transport::Ucx => ucx::library().map(drop),
        Transport::CudaIpc => {
            gpu::toolchain(gpu.clone()?, false).map(drop).map_err(|error| error.to_string())
        }
        Transport::Nvshmem => nvshmem::library(gpu.clone()?).map(drop),
    }
}

/// Collective. Each PE gets a buffer of `bytes`, which `largest` is the benchmark to need.
pub fn open(session: &mut Session, bytes: u64, largest: Benchmark) -> Result<Open, OpenError> {
    let opened = match session.request.transport {
        Some(transport) => open_one(session, transport, bytes),
        None => open_best(session, bytes),
    };
    let why = match opened {
        Err(OpenError::TooLarge(why)) => why,
        Err(OpenError::Unavailable(why) | OpenError::Broken(why))
            if session.world.any(limits::is_out_of_memory(&why)) =>
        {
            format!("memory ran out: {}", limits::with_limits(&why))
        }
        other => return other,
    };
    Err(OpenError::TooLarge(refusal(session, bytes, largest, &why)))
}

fn refusal(session: &Session, bytes: u64, benchmark: Benchmark, why: &str) -> String {
    let largest = session.request.sizes(benchmark).last().copied().unwrap_or_default();
    format!(
        "{benchmark} at {} needs a buffer of {} on each PE, but {why}, or lower --max-size{}",
        size::format(largest),
        size::approximate(bytes),
        if session.request.window.is_some() { " or --window" } else { "" },
    )
}

/// A lack of memory ends the search: the next transport would measure another path than a smaller
/// sweep does.
fn open_best(session: &mut Session, bytes: u64) -> Result<Open, OpenError> {
    let mut passed_over: Vec<(String, String)> = Vec::new();
    for transport in Transport::AUTO {
        let why_not = match suits(session, transport)
            .and_then(|()| open_one(session, transport, bytes))
        {
            Ok(mut open) => match reaches_all(session, open.link.as_mut()) {
                Err(why) if transport != Transport::Mpi => {
                    open.link.close(&session.world);
                    why
                }
                _ => {
                    let because = Some(listed(&passed_over)).filter(|reasons| !reasons.is_empty());
                    let because =
                        because.unwrap_or("its first choice, which every PE can use".into());
                    session.run.choices.insert(0, format!("auto chose {transport}: {because}"));
                    return Ok(open);
                }
            },
            Err(OpenError::Unavailable(why) | OpenError::Broken(why)) => why,
            Err(too_large) => return Err(too_large),
        };
        if session.world.any(limits::is_out_of_memory(&why_not)) {
            return Err(OpenError::Broken(why_not));
        }
        match passed_over.last_mut() {
            Some((names, same)) if *same == why_not => *names = format!("{names} or {transport}"),
            _ => passed_over.push((transport.to_string(), why_not)),
        }
    }
    Err(OpenError::Unavailable(format!("no transport can run here: {}", listed(&passed_over))))
}

fn listed(passed_over: &[(String, String)]) -> String {
    passed_over
        .iter()
        .map(|(names, why)| format!("not {names}, as {why}"))
        .collect::<Vec<_>>()
        .join("; ")
}

/// Whether `auto` may consider `transport` at all.
fn suits(session: &Session, transport: Transport) -> Result<(), OpenError> {
    let why_not = match (transport, session.request.memory) {
        (Transport::Shm, Some(Memory::Gpu)) => "--memory gpu was asked for",
        (_, Some(Memory::Host)) if transport.is_gpu() => "--memory host was asked for",
        (Transport::Shm | Transport::CudaIpc, _) if !session.on_one_host() => {
            "the PEs are on several hosts"
        }
        _ => return Ok(()),
    };
    Err(OpenError::Unavailable(why_not.into()))
}

/// Tries each PE's neighbour, so that `auto` does not settle on a transport only to waive every point.
fn reaches_all(session: &Session, link: &mut dyn Link) -> Result<(), String> {
    let atomics = session
        .request
        .benchmarks
        .iter()
        .any(|benchmark| benchmark.entry().family == Family::Atomic);
    let kind = if atomics { Kind::ADD } else { Kind::Transfer };
    let connected = link
        .connect((session.rank() + 1) % session.world.size())
        .map_err(|error| format!("{error:#}"));
    session.world.agree(connected.and_then(|()| link.obstacle(kind).map_or(Ok(()), Err)))
}

fn open_one(session: &mut Session, transport: Transport, bytes: u64) -> Result<Open, OpenError> {
    session.heap_memory = None;
    let on_gpu = memory_of(transport, &session.request) == Memory::Gpu;
    // GPU memory is filled and checked by kernels, whoever moves it.
    let kernels = || if on_gpu { installed(Transport::CudaIpc, &session.gpu) } else { Ok(()) };
    session
        .world
        .agree(installed(transport, &session.gpu).and_then(|()| kernels()))
        .map_err(OpenError::Unavailable)?;
    let context = session.gpu.clone().ok().filter(|_| on_gpu).map(Context::of).transpose();
    let context = agreed(session, OpenError::Unavailable, context.map_err(Into::into))?;
    let room = match context {
        Some(context) => room::on_gpu(session, context, bytes),
        None => room::on_host(session, bytes),
    };
    fits(session, room)?;
    let gpu = || context.expect("a GPU transport has GPU memory");
    let allocation_seconds = bytes as f64 * session.on_this_host().count() as f64 / SLOW_ALLOCATION;
    let mut link = pulse::expecting(allocation_seconds, || match transport {
        Transport::Shm => shm::open(session, bytes),
        Transport::Mpi => mpi::open(session, bytes, context),
        Transport::Ucx => ucx::open(session, bytes, context),
        Transport::CudaIpc => cuda_ipc::open(session, bytes, gpu()),
        Transport::Nvshmem => nvshmem::open(session, bytes, gpu()),
    })?;
    if !on_gpu && let Err(error) = targets_fit(session, transport, link.as_mut(), bytes) {
        link.close(&session.world);
        return Err(error);
    }
    Ok(Open { transport, link, allocation_seconds })
}

/// Collective. Whether each PE can also map the buffers of its targets, which it does on connecting.
fn targets_fit(
    session: &Session,
    transport: Transport,
    link: &mut dyn Link,
    bytes: u64,
) -> Result<(), OpenError> {
    let room = match transport {
        Transport::Shm => room::for_targets(session, bytes, 1),
        Transport::Ucx => match Backing::at(link.buffer().address()) {
            Backing::Private => room::for_ucx_in_folder(session, bytes),
            // It keeps the endpoints of earlier targets.
            _ => room::for_targets(session, bytes, usize::MAX),
        },
        // An MPI window has mapped them already.
        _ => return Ok(()),
    };
    fits(session, room)
}

/// Collective: refuses the request unless every PE has `room`.
pub(super) fn fits(session: &Session, room: Result<(), String>) -> Result<(), OpenError> {
    session.world.agree(room).map_err(OpenError::TooLarge)
}

/// Collective: `outcome` if it is good on every PE, and otherwise the first error as a `kind` of [`OpenError`].
pub(super) fn agreed<T>(
    session: &Session,
    kind: fn(String) -> OpenError,
    outcome: anyhow::Result<T>,
) -> Result<T, OpenError> {
    session.world.agree(outcome.map_err(|error| format!("{error:#}"))).map_err(kind)
}
