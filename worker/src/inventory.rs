//! What this worker finds on its host, for `linkgauge list` and `linkgauge doctor`.

use bench_defs::Transport;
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
    let compiler = device
        .clone()
        .and_then(|device| gpu::toolchain(device, false).map_err(|error| error.to_string()));
    let loaded = gpu::libraries();
    let find = |name: &str, why_not: Option<String>| {
        let found = loaded.iter().find(|library| library.name == name).cloned();
        (name.to_owned(), found.ok_or_else(|| why_not.unwrap_or_default()))
    };
    inventory.libraries = vec![
        ("UCX".into(), transport::ucx::library()),
        find("CUDA driver", device.clone().err()),
        find("NVRTC", compiler.err()),
        ("NVSHMEM".into(), device.clone().and_then(transport::nvshmem::library)),
        ("GDRCopy".into(), local::gdrcopy_library()),
    ];
    inventory.gpus = gpu::links();
    inventory.nics = setup::host::nics();
    let lack = |&transport: &Transport| (transport, transport::installed(transport, &device).err());
    inventory.transports = Transport::VARIANTS.iter().map(lack).collect();
    inventory
}
