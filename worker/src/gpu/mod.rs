//! Thin owning types over the CUDA driver API. Nothing here panics when there is no driver.

mod call;
mod choice;
mod context;
mod device;
pub mod gdrcopy;
mod links;
mod memory;
mod module;
mod peers;
mod settings;
mod stream;
mod target;
mod timer;
mod tools;

pub use call::CudaError;
pub(crate) use call::{cu, cu_get};
pub use choice::choose;
pub use context::CudaContext;
pub use cudarc::driver::sys;
pub use device::{Device, devices};
pub use links::{MAX_NVLINKS, host_link, links, nvml_device, peer_detail};
pub use memory::{DeviceMemory, PinnedMemory, memory_at};
pub use module::{Arg, Grid, Kernel, Module};
pub use peers::peer_access;
pub use settings::Settings;
pub use stream::{Event, Stream};
pub use target::usual_target;
pub use timer::Timer;
pub use tools::{compiler, libraries, nvshmem, toolchain};

/// The warning for work in which the kernels of PEs on one GPU wait for each other.
pub const TIME_SLICES: &str = "PEs share a GPU, on which kernels that wait for each other take turns: \
                               this measures the GPU's time slices, and no link";
