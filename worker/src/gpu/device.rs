//! The driver, and the GPUs that it shows this process.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use results::Gpu;

use super::sys::{CUdevice, CUdevice_P2PAttribute, CUdevice_attribute, CUresult};
use super::{CudaError, Settings, call, cu, cu_get};

#[derive(Debug)]
pub struct Device {
    pub raw: CUdevice,
    pub gpu: Gpu,
    /// The compute capability without its dot: 90 for Hopper.
    pub arch: u32,
    pub multiprocessors: u32,
    /// Those of its primary context when that was made.
    pub(super) first_settings: OnceLock<Settings>,
}

/// The visible GPUs by ordinal, at least one, or why there are none. The first call starts the driver.
pub fn devices() -> Result<&'static [Device], String> {
    static DEVICES: OnceLock<Result<Vec<Device>, String>> = OnceLock::new();
    DEVICES.get_or_init(list).as_deref().map_err(Clone::clone)
}

fn list() -> Result<Vec<Device>, String> {
    call::driver()?;
    // SAFETY: neither call has preconditions.
    let count = match unsafe { cu!(cuInit(0)).and_then(|()| cu_get!(cuDeviceGetCount(_))) } {
        Err(error) if error.is(CUresult::CUDA_ERROR_NO_DEVICE) => 0,
        count => count.map_err(|error| format!("the NVIDIA driver does not start: {error}"))?,
    };
    if count == 0 {
        return Err("no GPU is visible; see CUDA_VISIBLE_DEVICES, or ask Slurm for one".into());
    }
    (0..count).map(Device::new).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

/// The newest CUDA that the driver serves, major and minor.
pub(super) fn driver_version() -> Result<(u32, u32), CudaError> {
    // SAFETY: the call has no preconditions.
    let version = unsafe { cu_get!(cuDriverGetVersion(_)) }? as u32;
    Ok((version / 1000, version % 1000 / 10))
}

fn text(fill: impl FnOnce(*mut c_char, i32) -> Result<(), CudaError>) -> Result<String, CudaError> {
    let mut bytes = [0u8; 256];
    fill(bytes.as_mut_ptr().cast(), bytes.len() as i32 - 1)?;
    Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
}

impl Device {
    fn new(ordinal: i32) -> Result<Self, CudaError> {
        use CUdevice_attribute::*;
        // SAFETY: the driver checks the ordinal, and each text's buffer has the length given.
        let (raw, name, pci_bus_id, uuid) = unsafe {
            let raw = cu_get!(cuDeviceGet(_, ordinal))?;
            let name = text(|to, length| cu!(cuDeviceGetName(to, length, raw)))?;
            let bus = text(|to, length| cu!(cuDeviceGetPCIBusId(to, length, raw)))?;
            // The second version tells the MIG instances of one card apart.
            (raw, name, bus.to_lowercase(), cu_get!(cuDeviceGetUuid_v2(_, raw))?)
        };
        let hex = uuid.bytes.map(|byte| format!("{byte:02x}"));
        let uuid = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex[group].concat()).join("-");
        // The kernel writes -1 where there is no node, which does not parse.
        let node = std::fs::read_to_string(format!("/sys/bus/pci/devices/{pci_bus_id}/numa_node"));
        let numa_node = node.ok().and_then(|node| node.trim().parse().ok());
        let uuid = format!("GPU-{uuid}");
        let gpu = Gpu { ordinal: ordinal as u32, name, uuid, pci_bus_id, numa_node };
        let mut device =
            Self { raw, gpu, arch: 0, multiprocessors: 0, first_settings: OnceLock::new() };
        device.arch = device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        device.multiprocessors = device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(device)
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32, CudaError> {
        // SAFETY: the call has no preconditions.
        unsafe { cu_get!(cuDeviceGetAttribute(_, attribute, self.raw)) }.map(|value| value as u32)
    }

    /// Whether a yes-or-no attribute holds. One that the driver has not heard of does not.
    pub fn has(&self, attribute: CUdevice_attribute) -> bool {
        self.attribute(attribute).is_ok_and(|value| value != 0)
    }

    /// Whether a yes-or-no attribute holds for this GPU's accesses to another's memory.
    pub fn has_towards(&self, peer: &Self, attribute: CUdevice_P2PAttribute) -> bool {
        // SAFETY: the call has no preconditions.
        let value = unsafe { cu_get!(cuDeviceGetP2PAttribute(_, attribute, self.raw, peer.raw)) };
        value.is_ok_and(|value| value != 0)
    }

    /// Whether its kernels can reach the memory of another GPU.
    pub fn reaches(&self, peer: &Self) -> bool {
        self.has_towards(peer, CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED)
    }
}
