//! One-sided operations through UCP.

mod lanes;
mod settings;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use bench_defs::Op;
use results::Library;
use ucx_sys::{Address, Atomic, Config, Endpoint, Worker};

use self::lanes::Lanes;
pub use self::settings::rules_out_shared_memory;
use super::choose::agreed;
use super::cpu::{CpuLink, Port, Slot, Word};
use super::{Kind, Link, OpenError, Route};
use crate::gpu::{Context, file_holding};
use crate::idle;
use crate::memory::{Buffer, GpuBuffer, HostBuffer};
use crate::session::Session;
use crate::team::Team;

struct Ucx {
    target: Option<(u32, Endpoint)>,
    /// The endpoints of earlier targets.
    others: HashMap<u32, Endpoint>,
    worker: Rc<Worker>,
    addresses: Vec<Address>,
    on_gpu: bool,
}

pub fn library() -> Result<Library, String> {
    let ucx = ucx_sys::Ucx::load().map_err(|error| error.to_string())?;
    let file =
        file_holding(ucx.anchor()).and_then(|file| file.canonicalize().ok()).unwrap_or_default();
    Ok(Library {
        name: "UCX".into(),
        version: ucx.version.clone(),
        path: file.display().to_string(),
    })
}

pub fn open(
    session: &mut Session,
    bytes: u64,
    gpu: Option<Context>,
) -> Result<Box<dyn Link>, OpenError> {
    session.record_library(library().map_err(OpenError::Unavailable)?);
    let started = start(gpu.is_some(), session.on_one_host());
    let (mut worker, choices) = agreed(session, OpenError::Unavailable, started)?;
    session.run.choices.extend(choices);
    let on_gpu = agreed(
        session,
        OpenError::Broken,
        gpu.map(|context| GpuBuffer::allocate(context, bytes)).transpose(),
    )?;
    // SAFETY: the link drops its port, and with it the worker, before its buffer.
    let mapped = unsafe { worker.map(bytes as usize, on_gpu.as_ref().map(Buffer::address)) };
    let Address { worker: mine, key, buffer: start } =
        agreed(session, OpenError::Broken, mapped.map_err(Into::into))?;
    let all = session.world.share(&(mine, key, start));
    let addresses =
        all.into_iter().map(|(worker, key, buffer)| Address { worker, key, buffer }).collect();
    let buffer: Box<dyn Buffer> = match on_gpu {
        Some(buffer) => Box::new(buffer),
        // SAFETY: the port keeps the worker, which owns this memory, for as long as the link lives.
        None => Box::new(unsafe { HostBuffer::new(start as *mut u8, bytes) }),
    };
    let port = Ucx {
        target: None,
        others: HashMap::new(),
        worker: Rc::new(worker),
        addresses,
        on_gpu: gpu.is_some(),
    };
    Ok(CpuLink::boxed(port, buffer, session.request.window))
}

/// The worker, and the settings that were chosen for it.
fn start(on_gpu: bool, on_one_host: bool) -> Result<(Worker, Vec<String>)> {
    let remedy = "UCX does not start; see UCX_TLS and UCX_NET_DEVICES";
    let ucx = ucx_sys::Ucx::load()?;
    let mut config = Config::read(ucx).context(remedy)?;
    let choices = settings::choose(&mut config, ucx.release, on_one_host && !on_gpu)?;
    let worker = Worker::new(&config).context(remedy)?;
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

    fn lanes(&self) -> Lanes {
        Lanes::read(&self.target.as_ref().expect("connect comes first").1.description())
    }
}

impl Port for Ucx {
    fn connect(&mut self, peer: u32) -> Result<()> {
        self.others.extend(self.target.take());
        let known = self.others.remove(&peer).map(Ok);
        let endpoint = known
            .unwrap_or_else(|| Endpoint::connect(&self.worker, &self.addresses[peer as usize]));
        self.target = Some((
            peer,
            endpoint.context("UCX cannot reach the other PE; see UCX_TLS and UCX_NET_DEVICES")?,
        ));
        Ok(())
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        // Elsewhere UCX has the target's CPU do the atomic, which would crash on a GPU's address.
        (self.on_gpu && kind != Kind::Transfer && !self.lanes().has_nic_atomics())
            .then(|| "UCX does atomics on GPU memory only through an RDMA device, and uses none here; use --transport nvshmem".into())
    }

    fn route(&self, kind: Kind) -> Route {
        self.lanes().route(kind, self.on_gpu)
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
    fn fence(&mut self) -> Result<()> {
        Ok(self.worker.fence()?)
    }

    #[inline(always)]
    fn complete(&mut self) -> Result<()> {
        Ok(self.endpoint().complete(idle::spin)?)
    }

    fn synchronize(&mut self) -> Result<()> {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        Ok(())
    }

    fn serve(&mut self) -> bool {
        // Several polls to each of MPI's, whose cost would otherwise show in the origin's latency.
        (0..8).for_each(|_| self.worker.progress());
        true
    }

    fn close(mut self, world: &Team) {
        // No worker goes while another PE still has its memory attached.
        (self.target, self.others) = Default::default();
        world.exchange([0], &mut || {
            self.worker.progress();
            idle::spin();
        });
    }
}
