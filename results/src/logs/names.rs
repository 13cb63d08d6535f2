//! What OSU and nccl-tests call linkgauge's benchmarks and types, for reading and for printing.

use bench_defs::collectives::Collective::{self, Allgather, Allreduce, Alltoall, Broadcast};

/// What a title has between `OSU` and `Test`, then our benchmark and operation.
/// Work that differs from ours keeps a name of its own.
pub const OSU_TESTS: [(&str, &str, &str); 25] = [
    ("MPI_Put Bandwidth", "put-bw", "put"),
    ("MPI_Put Bi-directional Bandwidth", "put-bw", "put"),
    ("MPI_Get Bandwidth", "get-bw", "get"),
    ("MPI_Put Latency", "put-lat", "put"),
    ("MPI_Get latency", "get-lat", "get"),
    ("MPI_Fetch_and_op latency", "atomic-lat", "fetch_add"),
    ("MPI_Compare_and_swap latency", "atomic-lat", "compare_swap"),
    ("MPI_Accumulate latency", "accumulate-lat", "accumulate"),
    ("MPI_Get_accumulate latency", "accumulate-lat", "get_accumulate"),
    ("MPI Bandwidth", "send-bw", "send"),
    ("MPI Bi-Directional Bandwidth", "send-bw", "send"),
    ("MPI Bandwidth Persistent", "send-bw", "persistent"),
    ("MPI Bi-Directional Bandwidth Persistent", "send-bw", "persistent"),
    ("MPI Multiple Bandwidth / Message Rate", "send-bw", "multi-pair"),
    ("MPI Latency", "send-lat", "send"),
    ("MPI Latency Persistent", "send-lat", "persistent"),
    ("MPI Multi Latency", "send-lat", "multi-pair"),
    ("MPI Multi-threaded Latency", "send-lat", "multi-thread"),
    ("MPI Multi-process Latency", "send-lat", "multi-process"),
    ("MPI Allreduce Latency", "allreduce", "sum"),
    ("MPI Allgather Latency", "allgather", "allgather"),
    ("MPI Reduce_scatter Latency", "reduce-scatter", "sum"),
    ("MPI All-to-All Personalized Exchange Latency", "alltoall", "alltoall"),
    ("MPI Broadcast Latency", "broadcast", "broadcast"),
    ("MPI Barrier Latency", "barrier", "barrier"),
];

pub fn osu_is_bidir(title: &str) -> bool {
    title.to_lowercase().contains("bi-directional")
}

/// Whether OSU's size is one rank's share of ours.
pub fn osu_counts_per_rank(collective: Collective) -> bool {
    matches!(collective, Allgather | Alltoall)
}

/// Our name for a type, then MPI's.
const MPI_TYPES: [(&str, &str); 5] = [
    ("float32", "MPI_FLOAT"),
    ("float64", "MPI_DOUBLE"),
    ("int32", "MPI_INT"),
    ("int64", "MPI_LONG_LONG"),
    ("int8", "MPI_CHAR"),
];

/// Our name for one of MPI's types, or else the name as it is. Bytes that are only moved have none.
pub fn dtype_of_mpi(name: &str, collective: Collective) -> Option<String> {
    let is_untyped = !collective.reduces() && ["MPI_CHAR", "MPI_BYTE"].contains(&name);
    let ours = MPI_TYPES.iter().find(|(_, mpi)| *mpi == name).map_or(name, |(ours, _)| ours);
    (!is_untyped && collective != Collective::Barrier).then(|| ours.into())
}

pub fn mpi_type(dtype: &str) -> &str {
    MPI_TYPES.iter().find(|(ours, _)| *ours == dtype).map_or(dtype, |(_, mpi)| mpi)
}

/// Our name for a type, that of nccl-tests, and its bytes.
pub const NCCL_TYPES: [(&str, &str, u64); 14] = [
    ("float32", "float", 4),
    ("float16", "half", 2),
    ("bfloat16", "bfloat16", 2),
    ("float64", "double", 8),
    ("int8", "int8", 1),
    ("uint8", "uint8", 1),
    ("int32", "int32", 4),
    ("uint32", "uint32", 4),
    ("int64", "int64", 8),
    ("uint64", "uint64", 8),
    ("f8e4m3", "f8e4m3", 1),
    ("f8e5m2", "f8e5m2", 1),
    ("fp8_e4m3", "fp8_e4m3", 1),
    ("fp8_e5m2", "fp8_e5m2", 1),
];

/// One program of nccl-tests.
#[derive(Clone, Copy, PartialEq)]
pub struct NcclProgram {
    /// Without `_perf`.
    pub name: &'static str,
    pub benchmark: &'static str,
    /// The collective whose bus factor it shares.
    pub counts_as: Collective,
    pub reduces: bool,
    pub has_root: bool,
}

impl NcclProgram {
    /// Whether its `count` is one rank's share of its size.
    pub fn counts_per_rank(self) -> bool {
        self.counts_as != Allreduce && self.counts_as != Broadcast
    }
}

const fn program(
    name: &'static str,
    benchmark: &'static str,
    counts_as: Collective,
) -> NcclProgram {
    NcclProgram { name, benchmark, counts_as, reduces: false, has_root: false }
}

pub const NCCL_PROGRAMS: [NcclProgram; 9] = [
    NcclProgram { reduces: true, ..program("all_reduce", "allreduce", Allreduce) },
    NcclProgram {
        reduces: true,
        ..program("reduce_scatter", "reduce-scatter", Collective::ReduceScatter)
    },
    program("all_gather", "allgather", Allgather),
    program("alltoall", "alltoall", Alltoall),
    program("sendrecv", "sendrecv", Broadcast),
    NcclProgram { has_root: true, ..program("broadcast", "broadcast", Broadcast) },
    NcclProgram { has_root: true, reduces: true, ..program("reduce", "reduce", Broadcast) },
    NcclProgram { has_root: true, ..program("gather", "gather", Allgather) },
    NcclProgram { has_root: true, ..program("scatter", "scatter", Allgather) },
];
