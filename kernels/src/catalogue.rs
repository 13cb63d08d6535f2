//! The programs that exist. Their sources are part of the binary.

/// One translation unit. Its kernels are `extern "C"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub name: &'static str,
    pub source: &'static str,
    /// Each is `NAME` or `NAME=value`.
    pub defines: Vec<String>,
    /// It calls NVSHMEM's device API. Only such a program may include CUDA's headers.
    pub nvshmem: bool,
}

/// The name and text of a file in `cuda/`.
macro_rules! embedded {
    ($name:literal) => {
        ($name, include_str!(concat!("../cuda/", $name)))
    };
}

/// What any program may include.
pub(crate) const HEADERS: &[(&str, &str)] =
    &[embedded!("common.cuh"), embedded!("pattern.cuh"), embedded!("shared.cuh")];

impl Program {
    const fn plain((name, source): (&'static str, &'static str)) -> Self {
        Self { name, source, defines: Vec::new(), nvshmem: false }
    }
}

pub const GATE: Program = Program::plain(embedded!("gate.cu"));
pub const BUFFERS: Program = Program::plain(embedded!("buffers.cu"));
pub const ASYNC_CHECK: Program = Program::plain(embedded!("async_check.cu"));
pub const ASYNC_STREAM: Program = Program::plain(embedded!("async_stream.cu"));

/// Every program, in every variant that is used.
pub fn all() -> Vec<Program> {
    vec![GATE, BUFFERS, ASYNC_CHECK, ASYNC_STREAM]
}
