//! Why a log is refused.

use std::io;

/// A longer line means that the file is no log.
pub const MAX_LINE: u64 = 16 << 20;
/// With the limit on a line, this bounds the memory that a log can take.
pub const MAX_POINTS: usize = 200_000;
pub const MAX_JSON: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {0} is longer than {mib} MiB, so this is no result and no log", mib = MAX_LINE >> 20)]
    LongLine(u64),
    #[error("it is JSON of nccl-tests, but not under {mib} MiB", mib = MAX_JSON >> 20)]
    LongJson,
    #[error("it holds more than {MAX_POINTS} points; split it")]
    TooManyPoints,
    #[error(
        "it does not say what it measured: ucx_perftest's CSV names neither the test nor the size. \
         Measure with `linkgauge run --transport ucx` instead"
    )]
    UcxPerftest,
    #[error(
        "it does not say what it measured: it is no linkgauge result (as --output saves one), and \
         holds no titled table of OSU, nccl-tests, NVSHMEM perftest, nvbandwidth, the ib_* tests, \
         the Intel MPI Benchmarks or ucx_perftest"
    )]
    Unrecognised,
    #[error("it holds no measurement that can be read. {0}")]
    NothingMeasured(String),
}
