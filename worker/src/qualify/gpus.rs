//! What NVML says of the links of this host's GPUs, and of their errors.

use nvml_wrapper::enum_wrappers::device::{EccCounter, MemoryError, PerformancePolicy};
use nvml_wrapper::enum_wrappers::nv_link::ErrorCounter;
use results::Gpu;
use results::health::{Counter, Meaning, WiredGpu};
use results::protocol::GpuLinks;

use crate::gpu::{self, MAX_NVLINKS, nvml_device};

pub fn wired() -> Result<Vec<WiredGpu>, String> {
    let all = gpu::links()?;
    let wired = |GpuLinks { gpu, nvlinks, peers, .. }: &GpuLinks| {
        let pcie = nvml_device(gpu).and_then(|card| {
            Some((card.max_pcie_link_gen().ok()?, card.max_pcie_link_width().ok()?))
        });
        let is_on_nvlink =
            |&peer: &u32| gpu::peer_detail(gpu, &all[peer as usize].gpu) == Some("NVLink");
        let nvlink_peers = peers.iter().copied().filter(is_on_nvlink).collect();
        WiredGpu { gpu: gpu.clone(), pcie, nvlinks: nvlinks.unwrap_or(0), nvlink_peers }
    };
    Ok(all.iter().map(wired).collect())
}

/// Those that this card has.
pub fn counters(gpu: &Gpu) -> Vec<Counter> {
    let Some(card) = nvml_device(gpu) else { return Vec::new() };
    let ecc = |kind| card.total_ecc_errors(kind, EccCounter::Volatile).ok();
    let nvlink = |kind: ErrorCounter| {
        let of_link = |link| card.link_wrapper_for(link).error_counter(kind).ok();
        (0..MAX_NVLINKS).filter_map(of_link).reduce(u64::saturating_add)
    };
    let thermal = card.violation_status(PerformancePolicy::Thermal).ok();
    let throttled = thermal.map(|time| time.violation_time / 1_000_000);
    let all = [
        ("PCIe replays", Meaning::Corrected, card.pcie_replay_counter().ok().map(u64::from)),
        ("corrected ECC errors", Meaning::Corrected, ecc(MemoryError::Corrected)),
        ("uncorrected ECC errors", Meaning::Error, ecc(MemoryError::Uncorrected)),
        ("NVLink replays", Meaning::Corrected, nvlink(ErrorCounter::DlReplay)),
        ("NVLink CRC errors", Meaning::Corrected, nvlink(ErrorCounter::DlCrcFlit)),
        ("NVLink recoveries", Meaning::Error, nvlink(ErrorCounter::DlRecovery)),
        ("ms of thermal throttling", Meaning::Throttled, throttled),
    ];
    let counter = |(name, meaning, value): (&str, _, Option<u64>)| {
        let device = format!("GPU {}", gpu.pci_bus_id);
        Some(Counter { device, name: name.into(), meaning, value: value?, is_saturated: false })
    };
    all.into_iter().filter_map(counter).collect()
}
