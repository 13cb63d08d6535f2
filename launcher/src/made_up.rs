//! A worker's description and an environment, for tests that have no worker and no job.

use bench_defs::catalogue::{Flag, Param, ParamKind};
use bench_defs::request::Memory;
use bench_defs::size::MIB;
use bench_defs::{Capability, Catalogue, Scope, Sizes, Spec, TransportSpec};
use results::protocol::{Inventory, Mpi, MpiFamily, Pmi};

fn benchmarks() -> Vec<Spec> {
    let spec = |name, scope, sizes| Spec::new(name, &format!("about {name}"), scope, sizes);
    let atomics = Scope::Pair(Capability::Atomics);
    let rma = Scope::Pair(Capability::Rma);
    let bytes = Sizes::Bytes(1, MIB);
    let words = Sizes::Words(8, MIB);
    let local =
        |name, flag| Spec { flags: vec![flag], has_checks: true, ..spec(name, Scope::Pe, bytes) };
    let stride = Param::new("stride", "the gap", ParamKind::Size(8, MIB), Some("64"));
    vec![
        Spec { flags: vec![Flag::AtomicOp], ..spec("atomic-bw", atomics, words) },
        Spec {
            flags: vec![Flag::AtomicOp],
            latency: true,
            ..spec("atomic-lat", atomics, Sizes::OneWord)
        },
        spec("put-bw", rma, bytes),
        spec("get-bw", rma, bytes),
        Spec { latency: true, ..spec("put-lat", rma, bytes) },
        local("prefetch", Flag::Advise),
        local("host-copy", Flag::AlignGpuPages),
        Spec { params: vec![stride], ..spec("strided-put", rma, bytes) },
        spec("allreduce", Scope::Group(Capability::Rma), words),
    ]
}

fn transports() -> Vec<TransportSpec> {
    let on_cpu = |name| TransportSpec::new(name, &format!("about {name}"));
    let on_gpu = |name| TransportSpec { runs_on_gpu: true, ..on_cpu(name) };
    let ucx = TransportSpec {
        memories: vec![Memory::Host, Memory::Gpu],
        params: vec![Param::new("rails", "devices at once", ParamKind::Count(1, 4), None)],
        ..on_cpu("ucx")
    };
    vec![on_gpu("nvshmem"), on_gpu("cuda-ipc"), on_cpu("shm"), ucx, on_cpu("mpi")]
}

pub fn inventory() -> Inventory {
    Inventory {
        version: String::new(),
        mpi: Mpi {
            family: MpiFamily::OpenMpi,
            library: Default::default(),
            mpirun: None,
            pmi: Pmi::Pmix,
        },
        catalogue: Catalogue { benchmarks: benchmarks(), transports: transports() },
        libraries: Vec::new(),
        gpus: Err("no GPU".into()),
        host: Default::default(),
        transports: vec![("nvshmem".into(), Some("no NVSHMEM".into())), ("shm".into(), None)],
    }
}

/// Looks a variable up in a text such as `A=1 B=2`.
pub fn environment(variables: &str) -> impl Fn(&str) -> Option<String> {
    move |name| {
        let mut pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
    }
}
