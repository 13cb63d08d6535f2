//! What this worker finds on its host, for `linkgauge list` and `linkgauge doctor`.

use bench_defs::Transport;
use kernels::{Target, Toolchain};
use results::protocol::Inventory;
use strum::VariantArray;

use crate::{gpu, local, setup, transport};

/// Looking for GPUs and optional libraries takes a while, so it is done only for `everything`.
pub fn take(everything: bool) -> Inventory {
    let mut inventory = Inventory {
        version: crate::VERSION.into(),
        mpi: setup::mpi::describe(),
        libraries: Vec::new(),
        gpus: Ok(Vec::new()),
        nics: Vec::new(),
        transports: Vec::new(),
    };
    if !everything {
        return inventory;
    }
    let device = gpu::devices().map(|all| &all[0]);
    // A login node has no GPU to compile for, but has the libraries that its jobs will use.
    let target = device.clone().ok().and_then(|device| gpu::target(device).ok());
    let target = target.unwrap_or(Target { arch: 90, driver: (13, u32::MAX) });
    let nvrtc = Toolchain::find(target).map(|tools| gpu::compiler(&tools));
    let nvshmem = Toolchain::with_nvshmem(target)
        .map(|tools| transport::nvshmem::describe(tools.nvshmem.expect("it was asked for")));
    let driver = gpu::libraries().into_iter().next();
    inventory.libraries = vec![
        ("UCX".into(), transport::ucx::library()),
        ("CUDA driver".into(), driver.ok_or_else(|| device.clone().err().unwrap_or_default())),
        ("NVRTC".into(), nvrtc.map_err(|error| error.to_string())),
        ("NVSHMEM".into(), nvshmem.map_err(|error| error.to_string())),
        ("GDRCopy".into(), local::gdrcopy_library()),
    ];
    inventory.gpus = gpu::links();
    inventory.nics = setup::host::nics();
    let lack = |&transport: &Transport| (transport, transport::installed(transport, &device).err());
    inventory.transports = Transport::VARIANTS.iter().map(lack).collect();
    inventory
}
