//! NVSHMEM once it has started: which path each operation takes.

use std::sync::Arc;

use anyhow::Result;
use bench_defs::calls::Calls;
use bench_defs::request::Memory;
use bench_defs::{Capability, Op, Width};
use results::Path;

use super::network::Started;
use super::teams;
use crate::comm::Comm;
use crate::gpu::{self, CudaContext, Device};
use crate::heartbeat;
use crate::setup::Placement;
use crate::skip::Skip;
use crate::transport::api::KnownPath;
use crate::transport::device::{DeviceRma, Programs, peer_path};

/// How atomics travel. NVSHMEM decides this once for the whole job, by its worst-connected pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicPath {
    Mapped,
    /// The GPUs are mapped but lack native atomics, and there is no network to stand in.
    None,
    Network,
}

pub struct Nvshmem {
    pub library: Arc<nvshmem_sys::Nvshmem>,
    pub heap: u64,
    /// Where the heap lies.
    pub memory: Memory,
    pub atomics: AtomicPath,
    /// By rank.
    pub networks: Vec<Started>,
    pub placements: Vec<Placement>,
    pub device: &'static Device,
    /// That of `--groups`.
    pub team: i32,
    pub rank: usize,
    pub target: usize,
}

// SAFETY: the heap is symmetric.
unsafe impl DeviceRma for Nvshmem {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        self.target = peer as usize;
        Ok(self.heap)
    }

    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String> {
        let reason = match self.atomics {
            AtomicPath::Mapped => None,
            AtomicPath::None => Some(
                "some of the job's GPUs have neither native peer atomics nor a network between them; use --gpus to pick ones joined by NVLink",
            ),
            AtomicPath::Network => [self.rank, self.target]
                .into_iter()
                .find_map(|pe| self.networks[pe].unsupported_reason(op, width)),
        };
        reason.map(String::from)
    }

    fn path(&self, capability: Capability) -> KnownPath {
        let here = &self.placements[self.rank];
        let target = &self.placements[self.target];
        // SAFETY: the address is the heap's, and the target is in the job.
        let mapped = unsafe { self.library.maps(self.heap, target.pe.rank) };
        let has_network = self.atomics == AtomicPath::Network;
        // Once one pair needs the network, it takes the atomics of all.
        if !mapped || (capability == Capability::Atomics && has_network) {
            return self.networks[self.rank].path(target.host == here.host);
        }
        let mut known = peer_path(here, target);
        if self.memory == Memory::Host {
            let link = gpu::host_link(self.device).map(|link| link + ", ").unwrap_or_default();
            known = KnownPath::new(Path::HostGpu, format!("{link}NVSHMEM's heap in host memory"));
        }
        if has_network {
            known.route.library += ", each completion also waiting for NVSHMEM's network";
        }
        known
    }

    /// Operations that fetch return in turn. The others are not ordered without a fence.
    fn keeps_order(&self, op: Op) -> bool {
        op.fetches()
    }

    fn team(&self, calls: &Calls, group: &Comm) -> Result<i32, Skip> {
        // SAFETY: the library is initialised.
        let place = unsafe { self.library.place_in(self.team) };
        let differs = place != Some((calls.rank, calls.ranks));
        let reason = match calls.is_audit && group.any(differs) {
            true => Some("NVSHMEM has no team of just these PEs; give every host as many".into()),
            false => teams::unsupported_reason(calls),
        };
        reason.map_or(Ok(self.team), |reason| Err(Skip::waived(reason)))
    }

    fn close(self, world: &Comm, programs: &Programs) {
        // After a failed launch the GPU takes no more work, and the others would wait for this PE's.
        if world.any(CudaContext::of(self.device).and_then(CudaContext::synchronize).is_err()) {
            return;
        }
        let modules = programs.modules().map(|module| module.raw.cast());
        // SAFETY: these are the heap and the adopted modules, and every PE's kernels have ended.
        heartbeat::waiting(|| unsafe { self.library.finalize(self.heap, modules) });
    }
}
