//! What this worker has, and what it finds on its host.

use bench_defs::request::Memory;
use kernels::Toolchain;
use results::protocol::Inventory;

use crate::launcher::VERSION;
use crate::registry::Registry;
use crate::{gpu, setup};

/// Looking for GPUs and optional libraries takes a while, so it is done only for `everything`.
pub fn take(registry: &Registry, everything: bool) -> Inventory {
    let mut inventory = Inventory {
        version: VERSION.into(),
        mpi: setup::mpi::describe(),
        catalogue: registry.catalogue(),
        libraries: Vec::new(),
        gpus: Ok(Vec::new()),
        host: Default::default(),
        transports: Vec::new(),
    };
    if !everything {
        return inventory;
    }
    let no_gpu = gpu::devices().err();
    let driver =
        gpu::libraries().into_iter().next().ok_or_else(|| no_gpu.clone().unwrap_or_default());
    let nvrtc = Toolchain::find(gpu::usual_target()).map_err(|error| error.to_string());
    let nvrtc = nvrtc.map(|tools| gpu::compiler(&tools));
    let no_kernels = no_gpu.or(nvrtc.clone().err());
    let mut libraries = vec![("CUDA driver", driver), ("NVRTC", nvrtc)];
    for provider in &registry.transports {
        let spec = provider.spec();
        let library = provider.library();
        let no_library = library.clone().and_then(|(_, found)| found.err());
        let no_memory = no_kernels.clone().filter(|_| spec.memories[0] == Memory::Gpu);
        inventory.transports.push((spec.name, no_memory.or(no_library)));
        libraries.extend(library);
    }
    libraries.extend(registry.benchmarks.iter().filter_map(|benchmark| benchmark.library()));
    inventory.libraries = libraries.into_iter().map(|(name, found)| (name.into(), found)).collect();
    inventory.gpus = gpu::links();
    inventory.host = setup::survey::for_doctor();
    inventory
}
