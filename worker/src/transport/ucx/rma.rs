//! UCP's worker and endpoints, and its single operations.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use bench_defs::ping_pongs::SIGNAL;
use bench_defs::request::Memory;
use bench_defs::{Capability, Op, TransportSpec, Width};
use results::Library;
use ucx_sys::{Address, Atomic, Config, Endpoint, Worker};

use super::lanes::Lanes;
use super::messages::UcxMessages;
use super::{drawbacks, room, settings};
use crate::comm::Comm;
use crate::memory::{Buffer, GpuBuffer, HostBuffer};
use crate::session::Session;
use crate::setup::environment;
use crate::skip::Skip;
use crate::transport::api::{KnownPath, Transport};
use crate::transport::host::{HostRma, HostTransport, Slot, TwoSided, Word};
use crate::transport::provider::{PathList, Provider};
use crate::{heartbeat, idle};

/// How long the next PE gets to answer before `auto` goes on to another transport.
const PATIENCE: Duration = Duration::from_secs(5);

const UNREACHABLE: &str = "UCX cannot reach the other PE; see UCX_TLS and UCX_NET_DEVICES";

struct Ucx {
    target: Option<(u32, Endpoint)>,
    /// The endpoints of earlier targets.
    others: HashMap<u32, Endpoint>,
    worker: Rc<Worker>,
    addresses: Vec<Address>,
    on_gpu: bool,
    /// Only then does a weak fence order puts. It is looked up at the first signal to a target.
    has_one_lane: Option<bool>,
}

fn library() -> Result<Library, String> {
    let ucx = ucx_sys::Ucx::load().map_err(|error| error.to_string())?;
    let path = ucx.file.display().to_string();
    Ok(Library { name: "UCX".into(), version: ucx.version.clone(), path })
}

pub struct UcxProvider;

impl Provider for UcxProvider {
    fn spec(&self) -> TransportSpec {
        let memories = vec![Memory::Host, Memory::Gpu];
        let capabilities =
            vec![Capability::Atomics, Capability::Rma, Capability::Signals, Capability::Messages];
        TransportSpec { memories, capabilities, ..TransportSpec::new("ucx", "UCX's UCP") }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        memory: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let on_gpu = memory == Memory::Gpu;
        let found = session.world.agree(library().map_err(Skip::waived))?;
        session.record_library(found);
        let is_on_trial = session.request.transport.is_none();
        if is_on_trial {
            // By default a TCP connection to a host that drops packets blocks for minutes.
            environment::set_default("UCX_TCP_CONN_NB", "y");
        }
        let world = &session.world;
        let (mut worker, choices) = world.agree(start(session, on_gpu).map_err(Skip::waived))?;
        session.run.choices.extend(choices);
        let gpu_buffer = on_gpu.then(|| Ok(GpuBuffer::allocate(session.cuda()?, bytes)?));
        let gpu_buffer = world.agree(gpu_buffer.transpose())?;
        // SAFETY: the transport drops the worker before its buffer.
        let mapped =
            unsafe { worker.map(bytes as usize, gpu_buffer.as_ref().map(Buffer::address)) };
        let Address { worker: mine, key, buffer: start } =
            world.agree(mapped.map_err(Skip::failed))?;
        world.agree(if on_gpu { Ok(()) } else { room::for_buffer(session, start, bytes) })?;
        let all = world.share(&(mine, key, start));
        let addresses =
            all.into_iter().map(|(worker, key, buffer)| Address { worker, key, buffer }).collect();
        let worker = Rc::new(worker);
        let mut ucx = Ucx {
            target: None,
            others: HashMap::new(),
            worker,
            addresses,
            on_gpu,
            has_one_lane: None,
        };
        if is_on_trial && let Err(skip) = ucx.reach_next(world) {
            // UCX may abort if a connection is closed half made.
            std::mem::forget(ucx);
            return Err(skip);
        }
        // SAFETY: every PE's worker has mapped `bytes`, and keeps them for as long as the transport lives.
        unsafe {
            let buffer: Box<dyn Buffer> = match gpu_buffer {
                Some(buffer) => Box::new(buffer),
                None => Box::new(HostBuffer::new(start as *mut u8, bytes)),
            };
            let messages = || UcxMessages::new(ucx.worker.clone(), world.rank(), &ucx.addresses);
            let messages = session.needs(Capability::Messages).then(messages);
            let one_sided = HostTransport::boxed(ucx, buffer);
            let Some(messages) = messages else { return Ok(one_sided) };
            world.agree(
                TwoSided::boxed(messages, world.rank(), one_sided, None, None)
                    .map_err(Skip::failed),
            )
        }
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        Some(("UCX", library()))
    }

    fn drawback(&self, session: &Session, transport: &dyn Transport) -> Option<String> {
        drawbacks::find(session, transport)
    }

    fn asked_for_by(&self) -> Option<&'static str> {
        ["UCX_TLS", "UCX_NET_DEVICES"].into_iter().find(|name| std::env::var_os(name).is_some())
    }

    fn device_lists(&self) -> &[&'static str] {
        &["UCX_NET_DEVICES"]
    }

    fn path_list(&self) -> Option<PathList> {
        Some(settings::TRANSPORTS)
    }
}

/// The worker, and the settings that were chosen for it.
fn start(session: &Session, on_gpu: bool) -> Result<(Worker, Vec<String>)> {
    let remedy = "UCX does not start; see UCX_TLS and UCX_NET_DEVICES";
    let ucx = ucx_sys::Ucx::load()?;
    let mut config = Config::read(ucx).context(remedy)?;
    let within_a_host = session.on_one_host() && !on_gpu;
    let choices =
        settings::choose(&mut config, ucx.release, within_a_host, session.here().has_rdma())?;
    let worker = Worker::new(&config, session.needs(Capability::Messages)).context(remedy)?;
    let remedy = "put a build that has it on LD_LIBRARY_PATH, and keep cuda in UCX_TLS";
    ensure!(
        !on_gpu || worker.takes_cuda_memory()?,
        "this UCX says that it has no CUDA support; {remedy}"
    );
    Ok((worker, choices))
}

impl Ucx {
    #[inline(always)]
    fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.target.as_mut().expect("connect comes first").1
    }

    /// Collective. UCX makes an endpoint without asking the peer, so only traffic shows a dead path.
    fn reach_next(&mut self, world: &Comm) -> Result<(), Skip> {
        let deadline = Instant::now() + PATIENCE;
        let give_up = || {
            heartbeat::tick();
            idle::spin();
            Instant::now() > deadline
        };
        let reached = self.connect((world.rank() + 1) % world.size()).and_then(|()| {
            ensure!(self.endpoint().shake_hands(give_up).context(UNREACHABLE)?, UNREACHABLE);
            Ok(())
        });
        self.serve_until_all_are_here(world);
        world.agree(reached.map_err(Skip::waived))
    }

    fn serve_until_all_are_here(&self, world: &Comm) {
        world.exchange([0], &mut || {
            self.worker.progress();
            idle::spin();
        });
    }

    fn lanes(&self) -> Lanes {
        Lanes::read(&self.target.as_ref().expect("connect comes first").1.description())
    }
}

impl HostRma for Ucx {
    const HAS_ATOMICS: bool = true;

    fn connect(&mut self, peer: u32) -> Result<()> {
        self.others.extend(self.target.take());
        self.has_one_lane = None;
        let known = self.others.remove(&peer).map(Ok);
        let address = &self.addresses[peer as usize];
        // SAFETY: the peer's worker mapped it, and stays until every PE has dropped its endpoints.
        let endpoint = known.unwrap_or_else(|| unsafe { Endpoint::connect(&self.worker, address) });
        self.target = Some((peer, endpoint.context(UNREACHABLE)?));
        Ok(())
    }

    fn unsupported_reason(&self, _: Op, _: Width) -> Option<String> {
        // Elsewhere UCX has the target's CPU do the atomic, which would crash on a GPU's address.
        (self.on_gpu && !self.lanes().has_nic_atomics())
            .then(|| "UCX does atomics on GPU memory only through an RDMA device, and uses none here; use --transport nvshmem".into())
    }

    fn path(&self, capability: Capability) -> KnownPath {
        self.lanes().path(capability, self.on_gpu)
    }

    #[inline(always)]
    unsafe fn atomic<W: Word>(&mut self, op: Op, offset: u64, slot: *mut Slot<W>) -> Result<()> {
        let code = match op {
            Op::Inc | Op::FetchInc | Op::Add | Op::FetchAdd => Atomic::Add,
            Op::And | Op::FetchAnd => Atomic::And,
            Op::Or | Op::FetchOr => Atomic::Or,
            Op::Xor | Op::FetchXor => Atomic::Xor,
            Op::Set | Op::Swap => Atomic::Swap,
            Op::CompareSwap => Atomic::CompareSwap,
        };
        // SAFETY: the caller vouches for the slot and the offset.
        unsafe {
            let mut operand = &raw const (*slot).value;
            if op == Op::CompareSwap {
                ((*slot).fetched, operand) = ((*slot).value, &raw const (*slot).compare);
            }
            // UCP has no swap without a reply, so `set` gets one and ignores it.
            let reply = (op.fetches() || op == Op::Set).then_some(&raw mut (*slot).fetched);
            Ok(self.endpoint().atomic(code, offset, operand, reply)?)
        }
    }

    #[inline(always)]
    unsafe fn put(&mut self, from: *const u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        Ok(unsafe { self.endpoint().put(from, offset, len as usize) }?)
    }

    #[inline(always)]
    unsafe fn get(&mut self, to: *mut u8, offset: u64, len: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        Ok(unsafe { self.endpoint().get(to, offset, len as usize) }?)
    }

    #[inline(always)]
    unsafe fn signal(&mut self, from: *const u64, offset: u64) -> Result<()> {
        let has_one_lane = self.has_one_lane.unwrap_or_else(|| self.lanes().is_single());
        self.has_one_lane = Some(has_one_lane);
        if has_one_lane { self.fence() } else { self.complete() }?;
        // SAFETY: the caller vouches for both words.
        unsafe { self.put(from.cast(), offset, SIGNAL) }
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<()> {
        self.worker.progress();
        Ok(())
    }

    #[inline(always)]
    fn fence(&mut self) -> Result<()> {
        Ok(self.worker.fence()?)
    }

    #[inline(always)]
    fn complete(&mut self) -> Result<()> {
        Ok(self.endpoint().complete(idle::spin)?)
    }

    fn progress(&mut self) -> bool {
        // Several polls to each of MPI's, whose cost would otherwise show in the origin's latency.
        (0..8).for_each(|_| self.worker.progress());
        true
    }

    fn close(mut self, world: &Comm) {
        // No worker goes while another PE still has its memory attached.
        (self.target, self.others) = Default::default();
        self.serve_until_all_are_here(world);
    }
}
