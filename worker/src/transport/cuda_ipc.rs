//! A kernel's own instructions on the peer's GPU memory, mapped through CUDA IPC.

use anyhow::{Context as _, Result, ensure};
use bench_defs::request::Memory;
use bench_defs::{Capability, Op, TransportSpec, Width};

use super::api::{KnownPath, Transport};
use super::device::{self, DeviceRma, DeviceTransport, Programs, SHOW_ALL_GPUS, peer_path};
use super::provider::Provider;
use crate::comm::Comm;
use crate::gpu::sys::{CUipcMem_flags, CUipcMemHandle};
use crate::gpu::{self, CudaContext, cu, cu_get};
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::setup::Placement;
use crate::skip::Skip;

struct CudaIpc {
    context: CudaContext,
    here: Placement,
    peers: Vec<(Placement, [std::ffi::c_char; 64])>,
    /// The target, and where its buffer is mapped.
    target: Option<(usize, u64)>,
}

pub struct CudaIpcProvider;

impl Provider for CudaIpcProvider {
    fn spec(&self) -> TransportSpec {
        let summary = "a GPU kernel on the peer's mapped GPU memory";
        TransportSpec { one_host: true, ..device::spec("cuda-ipc", summary) }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let world = &session.world;
        let context = session.cuda()?;
        let programs =
            world.agree(Programs::load(context, session, false).map_err(Skip::failed))?;
        let buffer = world.agree(GpuBuffer::allocate(context, bytes).map_err(Skip::failed))?;
        // SAFETY: the address is the start of a live allocation.
        let handle = unsafe { cu_get!(cuIpcGetMemHandle(_, buffer.address())) };
        let handles = world.share(&world.agree(handle.map_err(Skip::waived))?.reserved);
        let peers = session.placements.iter().cloned().zip(handles).collect();
        let ipc = CudaIpc { context, here: session.here().clone(), peers, target: None };
        Ok(DeviceTransport::boxed(ipc, programs, buffer, &session.request))
    }
}

impl CudaIpc {
    fn peer(&self) -> &Placement {
        &self.peers[self.target.expect("connect comes first").0].0
    }

    fn unmap(&mut self) -> Result<()> {
        self.context.make_current()?;
        let Some((_, address)) = self.target.take() else { return Ok(()) };
        // SAFETY: the mapping is ours, and no kernel is running.
        Ok(unsafe { cu!(cuIpcCloseMemHandle(address)) }?)
    }
}

// SAFETY: every PE has allocated the same number of bytes.
unsafe impl DeviceRma for CudaIpc {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        let peer = peer as usize;
        if let Some((_, address)) = self.target.filter(|&(target, _)| target == peer) {
            return Ok(address);
        }
        // A PCIe GPU can have only eight peers at a time.
        self.unmap()?;
        let (place, reserved) = &self.peers[peer];
        ensure!(
            place.host == self.here.host,
            "cuda-ipc cannot reach another host; use --transport nvshmem"
        );
        let handle = CUipcMemHandle { reserved: *reserved };
        let flags = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        // SAFETY: the driver checks the handle.
        let address = unsafe { cu_get!(cuIpcOpenMemHandle_v2(_, handle, flags)) }
            .with_context(|| format!("cannot open the other PE's GPU memory; the two GPUs need peer access, and {SHOW_ALL_GPUS}"))?;
        self.target = Some((peer, address));
        Ok(address)
    }

    fn unsupported_reason(&self, _: Op, _: Width) -> Option<String> {
        let native = gpu::peer_access(self.context.device, self.peer().pe.gpu.as_ref()?).atomics;
        (!native).then(|| "the link between these GPUs has no native atomics; use --gpus to pick two joined by NVLink".into())
    }

    fn path(&self, _: Capability) -> KnownPath {
        peer_path(&self.here, self.peer())
    }

    fn keeps_order(&self, _: Op) -> bool {
        true
    }

    fn close(mut self, world: &Comm, _: &Programs) {
        // A failure here changes no result. No buffer is freed while another PE has it mapped.
        let _ = self.unmap();
        world.barrier();
    }
}
