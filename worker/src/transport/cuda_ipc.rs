//! A kernel's own instructions on the peer's GPU memory, mapped through CUDA IPC.

use anyhow::{Context as _, Result, ensure};
use bench_defs::Op;

use super::choose::agreed;
use super::kernel::{Fabric, KernelLink, Programs, SHOW_ALL_GPUS, peer_route};
use super::{Kind, Link, OpenError, Route};
use crate::gpu::sys::{CUdevice_P2PAttribute, CUipcMem_flags, CUipcMemHandle};
use crate::gpu::{self, Context, cu, cu_get};
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::setup::Place;
use crate::team::Team;

struct CudaIpc {
    context: Context,
    here: Place,
    peers: Vec<(Place, Vec<u8>)>,
    /// The target, and where its buffer is mapped.
    target: Option<(usize, u64)>,
}

pub fn open(session: &Session, bytes: u64, context: Context) -> Result<Box<dyn Link>, OpenError> {
    let programs =
        agreed(session, OpenError::Broken, Programs::load(context, &session.request, false))?;
    let buffer = agreed(session, OpenError::Broken, GpuBuffer::allocate(context, bytes))?;
    // SAFETY: the address is the start of a live allocation.
    let handle = unsafe { cu_get!(cuIpcGetMemHandle(_, buffer.address())) };
    let handle = agreed(session, OpenError::Unavailable, handle.map_err(Into::into))?;
    let handles = session.world.share(&handle.reserved.map(|byte| byte.to_ne_bytes()[0]).to_vec());
    let peers = session.places.iter().cloned().zip(handles).collect();
    let fabric = CudaIpc { context, here: session.here().clone(), peers, target: None };
    Ok(KernelLink::boxed(fabric, programs, buffer, &session.request))
}

impl CudaIpc {
    fn peer(&self) -> &Place {
        &self.peers[self.target.expect("connect comes first").0].0
    }

    fn unmap(&mut self) -> Result<()> {
        self.context.make_current()?;
        let Some((_, address)) = self.target.take() else { return Ok(()) };
        // SAFETY: the mapping is ours, and no kernel is running.
        Ok(unsafe { cu!(cuIpcCloseMemHandle(address)) }?)
    }
}

impl Fabric for CudaIpc {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        let peer = peer as usize;
        if let Some((_, address)) = self.target.filter(|&(target, _)| target == peer) {
            return Ok(address);
        }
        // A PCIe GPU can have only eight peers at a time.
        self.unmap()?;
        let (place, bytes) = &self.peers[peer];
        ensure!(
            place.host == self.here.host,
            "cuda-ipc cannot reach another host; use --transport nvshmem"
        );
        let handle = CUipcMemHandle {
            reserved: std::array::from_fn(|i| std::ffi::c_char::from_ne_bytes([bytes[i]])),
        };
        let flags = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        // SAFETY: the driver checks the handle.
        let address = unsafe { cu_get!(cuIpcOpenMemHandle_v2(_, handle, flags)) }
            .with_context(|| format!("cannot open the other PE's GPU memory; the two GPUs need peer access, and {SHOW_ALL_GPUS}"))?;
        self.target = Some((peer, address));
        Ok(address)
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        if kind == Kind::Transfer || self.here.shares_gpu_with(self.peer()) {
            return None;
        }
        let uuid = &self.peer().pe.gpu.as_ref()?.uuid;
        let Some(peer) = gpu::devices().ok()?.iter().find(|device| device.gpu.uuid == *uuid) else {
            return Some(format!(
                "the other PE's GPU is hidden, so it cannot be asked about atomics; {SHOW_ALL_GPUS}"
            ));
        };
        let native = self.context.device.has_towards(
            peer,
            CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
        );
        (!native).then(|| "the link between these GPUs has no native atomics; use --gpus to pick two joined by NVLink".into())
    }

    fn route(&self, _: Kind) -> Route {
        peer_route(&self.here, self.peer())
    }

    fn keeps_order(&self, _: Op) -> bool {
        true
    }

    fn close(mut self, world: &Team, _: &Programs) {
        // A failure here changes no result. No buffer is freed while another PE has it mapped.
        let _ = self.unmap();
        world.barrier();
    }
}
