//! The benchmarks and transports that a worker has.

use bench_defs::Catalogue;
use bench_defs::collectives::Collective;

use crate::benchmark::Benchmark;
use crate::benchmarks::{async_copy, atomic, host_copy, memset, ping_pong, prefetch, rma, send};
use crate::transport::provider::Provider;
use crate::transport::{cuda_ipc, mpi, nccl, nvshmem, shm, ucx, verbs};

/// The benchmarks and transports that a worker has. The default has none.
#[derive(Default)]
pub struct Registry {
    pub(crate) benchmarks: Vec<Box<dyn Benchmark>>,
    pub(crate) transports: Vec<Box<dyn Provider>>,
}

impl Registry {
    /// linkgauge's own.
    pub fn builtin() -> Self {
        Self::default()
            .with(atomic::BANDWIDTH)
            .with(atomic::LATENCY)
            .with(rma::PUT_BANDWIDTH)
            .with(rma::GET_BANDWIDTH)
            .with(rma::PUT_LATENCY)
            .with(rma::GET_LATENCY)
            .with(ping_pong::PingPong)
            .with(send::BANDWIDTH)
            .with(send::LATENCY)
            .with(Collective::Allreduce)
            .with(Collective::Allgather)
            .with(Collective::ReduceScatter)
            .with(Collective::Alltoall)
            .with(Collective::Broadcast)
            .with(Collective::Barrier)
            .with(prefetch::Prefetch)
            .with(memset::Memset)
            .with(host_copy::HostCopy)
            .with(async_copy::AsyncCopy)
            .with_transport(nccl::NcclProvider)
            .with_transport(nvshmem::NvshmemProvider)
            .with_transport(cuda_ipc::CudaIpcProvider)
            .with_transport(shm::ShmProvider)
            .with_transport(verbs::VerbsProvider)
            .with_transport(ucx::UcxProvider)
            .with_transport(mpi::MpiProvider)
    }

    /// Adds a benchmark.
    ///
    /// # Panics
    /// If its name is taken: results are matched by name.
    pub fn with(mut self, benchmark: impl Benchmark + 'static) -> Self {
        let name = benchmark.spec().name;
        assert!(self.benchmark(&name).is_none(), "there is a benchmark {name} already");
        self.benchmarks.push(Box::new(benchmark));
        self
    }

    /// Adds a transport, which `auto` tries after those before it.
    ///
    /// # Panics
    /// If its name is taken.
    pub fn with_transport(mut self, provider: impl Provider + 'static) -> Self {
        let name = provider.spec().name;
        let is_taken = name == "auto" || self.catalogue().transport(&name).is_some();
        assert!(!is_taken, "there is a transport {name} already");
        self.transports.push(Box::new(provider));
        self
    }

    pub(crate) fn benchmark(&self, name: &str) -> Option<&dyn Benchmark> {
        self.benchmarks.iter().map(Box::as_ref).find(|benchmark| benchmark.spec().name == name)
    }

    pub(crate) fn catalogue(&self) -> Catalogue {
        Catalogue {
            benchmarks: self.benchmarks.iter().map(|benchmark| benchmark.spec()).collect(),
            transports: self.transports.iter().map(|provider| provider.spec()).collect(),
        }
    }
}
