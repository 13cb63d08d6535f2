//! How GPUs are wired, from NVML. Without NVML that stays unknown.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{P2pCapabilitiesIndex, P2pStatus};
use results::Gpu;
use results::protocol::GpuLinks;

use super::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
};
use super::{Device, devices};

/// `NVML_NVLINK_MAX_LINKS`.
pub const MAX_NVLINKS: u32 = 18;

pub fn nvml_device(gpu: &Gpu) -> Option<nvml_wrapper::Device<'static>> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    let load = || Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok();
    NVML.get_or_init(load).as_ref()?.device_by_pci_bus_id(gpu.pci_bus_id.as_str()).ok()
}

/// Every visible GPU with its links, or why there are none.
pub fn links() -> Result<Vec<GpuLinks>, String> {
    let devices = devices()?;
    let describe = |device: &Device| {
        let peers = devices.iter().filter(|peer| peer.raw != device.raw && device.reaches(peer));
        let count_up = |card: nvml_wrapper::Device| {
            let is_up = |&link: &u32| card.link_wrapper_for(link).is_active().unwrap_or(false);
            (0..MAX_NVLINKS).filter(is_up).count() as u32
        };
        GpuLinks {
            gpu: device.gpu.clone(),
            nvlinks: nvml_device(&device.gpu).map(count_up),
            peers: peers.map(|peer| peer.gpu.ordinal).collect(),
            has_gpudirect: device.has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED),
            has_dma_buf: device.has(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED),
        }
    };
    Ok(devices.iter().map(describe).collect())
}

/// Such as `PCIe 5.0 x16`. An idle link drops to a lower generation, so that is the highest that
/// card and slot share; the width is what the link has trained to.
fn pcie(gpu: &Gpu) -> Option<String> {
    let card = nvml_device(gpu)?;
    let (generation, width) =
        (card.max_pcie_link_gen().ok()?, card.current_pcie_link_width().ok()?);
    Some(format!("PCIe {generation}.0 x{width}"))
}

/// What carries data between the host and `device`. A GPU that uses the host's page tables has a
/// coherent link of its own, whatever NVML says of its PCIe port.
pub fn host_link(device: &Device) -> Option<String> {
    let coherent = device.has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
    if coherent { Some("coherent link".into()) } else { pcie(&device.gpu) }
}

/// `NVLink` or `PCIe`: what carries peer accesses between two GPUs of this host.
pub fn peer_detail(from: &Gpu, to: &Gpu) -> Option<&'static str> {
    let status = nvml_device(from)?.p2p_status(&nvml_device(to)?, P2pCapabilitiesIndex::NvLink);
    Some(if status.ok()? == P2pStatus::Ok { "NVLink" } else { "PCIe" })
}
