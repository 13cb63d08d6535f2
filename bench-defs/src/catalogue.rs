//! The benchmarks, check suites and transports that exist, by the names users type.

use crate::size::{GIB, KIB, MIB};

/// Defines an enum that is parsed, printed and stored under its kebab-case names.
macro_rules! named {
    ($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        $(#[$meta])*
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($body)* }
    };
}
pub(crate) use named;

named! {
    pub enum Benchmark {
        AtomicBw,
        AtomicLat,
        PutBw,
        GetBw,
        PutLat,
        GetLat,
        Prefetch,
        Memset,
        HostCopy,
        AsyncCopy,
    }
}

/// What a benchmark needs, which also decides the flags that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Atomics between two PEs, over a transport.
    Atomic,
    /// Puts or gets between two PEs, over a transport.
    Transfer,
    /// One PE and its GPUs.
    Local,
}

/// A benchmark's line in the catalogue.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub summary: &'static str,
    pub family: Family,
    /// Whether it keeps one operation in flight and reports time rather than rate.
    pub latency: bool,
    /// The ends of its sweep when the user gives none.
    pub sizes: (u64, u64),
}

impl Benchmark {
    /// What `run` measures when no benchmark is named.
    pub const MAIN_JOB: [Self; 2] = [Self::AtomicBw, Self::Prefetch];

    pub fn entry(self) -> Entry {
        use Family::{Atomic, Local, Transfer};
        let (summary, family, latency, sizes) = match self {
            Self::AtomicBw => ("rate of remote atomics", Atomic, false, (8, 4 * MIB)),
            Self::AtomicLat => ("round trip of one remote atomic", Atomic, true, (8, 8)),
            Self::PutBw => ("rate of one-sided writes", Transfer, false, (1, 4 * MIB)),
            Self::GetBw => ("rate of one-sided reads", Transfer, false, (1, 4 * MIB)),
            Self::PutLat => ("time to complete one write", Transfer, true, (1, 4 * MIB)),
            Self::GetLat => ("time to complete one read", Transfer, true, (1, 4 * MIB)),
            Self::Prefetch => ("migration of managed memory", Local, false, (4 * KIB, 64 * MIB)),
            Self::Memset => ("GPU fills", Local, false, (4 * KIB, GIB)),
            Self::HostCopy => ("copies between CPU and GPU", Local, false, (1, 256 * MIB)),
            Self::AsyncCopy => ("copies from global to shared memory", Local, false, (GIB, GIB)),
        };
        Entry { summary, family, latency, sizes }
    }

    /// Whether it runs between PEs, over a transport.
    pub fn is_remote(self) -> bool {
        self.entry().family != Family::Local
    }
}

named! {
    /// A group of pass/fail cases of `linkgauge check`.
    pub enum Suite {
        Prefetch,
        Memset,
        HostCopy,
        AsyncCopy,
    }
}

named! {
    pub enum Transport {
        Shm,
        Mpi,
        Ucx,
        CudaIpc,
        Nvshmem,
    }
}

impl Transport {
    /// The order in which `auto` tries them.
    pub const AUTO: [Self; 4] = [Self::Nvshmem, Self::CudaIpc, Self::Shm, Self::Mpi];

    pub fn summary(self) -> &'static str {
        match self {
            Self::Shm => "CPU instructions on memory that both processes map",
            Self::Mpi => "MPI-3 windows",
            Self::Ucx => "UCX's UCP",
            Self::CudaIpc => "a GPU kernel on the peer's mapped GPU memory",
            Self::Nvshmem => "a GPU kernel calling NVSHMEM's device API",
        }
    }

    /// Whether a GPU kernel issues the operations.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::CudaIpc | Self::Nvshmem)
    }
}
