//! What one GPU can do to the memory of another of its host.

use nvml_wrapper::enum_wrappers::device::{P2pCapabilitiesIndex, P2pStatus};
use results::Gpu;

use super::device::{Device, devices};
use super::links::nvml_device;
use super::sys::CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;

pub struct PeerAccess {
    pub mapped: bool,
    pub atomics: bool,
}

/// CUDA does not know a GPU that `CUDA_VISIBLE_DEVICES` hides, but can map its memory, and NVML
/// knows it. One that a cgroup hides is out of reach.
pub fn peer_access(own: &Device, peer: &Gpu) -> PeerAccess {
    if own.gpu.uuid == peer.uuid {
        return PeerAccess { mapped: true, atomics: true };
    }
    if let Some(peer) =
        devices().unwrap_or_default().iter().find(|device| device.gpu.uuid == peer.uuid)
    {
        let atomics = own.has_towards(peer, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
        return PeerAccess { mapped: own.reaches(peer), atomics };
    }
    let has = |capability| {
        let status = nvml_device(&own.gpu)?.p2p_status(&nvml_device(peer)?, capability).ok();
        status.filter(|status| *status == P2pStatus::Ok)
    };
    PeerAccess {
        mapped: has(P2pCapabilitiesIndex::Read).and(has(P2pCapabilitiesIndex::Write)).is_some(),
        atomics: has(P2pCapabilitiesIndex::Atomics).is_some(),
    }
}
