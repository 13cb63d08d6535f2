//! The programs that exist. Their sources are part of the binary.

use bench_defs::collectives::Collective;
use bench_defs::numbers::Dtype;
use bench_defs::{Width, atomics, ramp};
use strum::VariantArray;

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
pub(crate) const HEADERS: &[(&str, &str)] = &[
    embedded!("common.cuh"),
    embedded!("pattern.cuh"),
    embedded!("shared.cuh"),
    embedded!("remote.cuh"),
    embedded!("atomics.cuh"),
    embedded!("latency.cuh"),
    embedded!("ping_pong.cuh"),
];

impl Program {
    const fn plain((name, source): (&'static str, &'static str)) -> Self {
        Self { name, source, defines: Vec::new(), nvshmem: false }
    }
}

pub const GATE: Program = Program::plain(embedded!("gate.cu"));
pub const BUFFERS: Program = Program::plain(embedded!("buffers.cu"));
pub const ASYNC_CHECK: Program = Program::plain(embedded!("async_check.cu"));
pub const ASYNC_STREAM: Program = Program::plain(embedded!("async_stream.cu"));

/// A program that shares the model's constants, and reaches its peer through NVSHMEM or by itself.
fn remote(file: (&'static str, &'static str), nvshmem: bool) -> Program {
    let constants = [
        ("STEP", ramp::STEP),
        ("STEP_INVERSE", ramp::STEP_INVERSE),
        ("SLOPE", ramp::SLOPE),
        ("SCRAMBLE", ramp::SCRAMBLE),
        ("REPEATED_BITS", atomics::REPEATED_BITS),
    ];
    let constants = constants.into_iter().map(|(name, value)| format!("{name}={value:#x}ull"));
    let defines = constants.chain(nvshmem.then(|| "NVSHMEM".into())).collect();
    Program { defines, nvshmem, ..Program::plain(file) }
}

pub fn ramp() -> Program {
    remote(embedded!("ramp.cu"), false)
}

pub fn atomics(width: Width, nvshmem: bool) -> Program {
    let mut program = remote(embedded!("atomics.cu"), nvshmem);
    program.defines.push(format!("WIDTH={}", width.bits()));
    program
}

pub fn transfers(nvshmem: bool) -> Program {
    remote(embedded!("transfers.cu"), nvshmem)
}

pub fn collective(collective: Collective, dtype: Dtype) -> Program {
    let (name, in_cuda) = match dtype {
        Dtype::Float16 => ("half", "half"),
        Dtype::Bfloat16 => ("bfloat16", "__nv_bfloat16"),
        Dtype::Float32 => ("float", "float"),
        Dtype::Float64 => ("double", "double"),
        Dtype::Int32 => ("int", "int"),
        Dtype::Int64 => ("longlong", "long long"),
    };
    let mut program = remote(embedded!("collectives.cu"), true);
    program.defines.push(format!("COLLECTIVE={collective:?}"));
    program.defines.push(format!("ELEMENT={in_cuda}"));
    program.defines.push(format!("ELEMENT_NAME={name}"));
    program
}

/// Every program, in every variant that is used, but each type in only one of the collectives.
pub fn all() -> Vec<Program> {
    let between_pes = [false, true].map(|nvshmem| {
        [atomics(Width::Bits32, nvshmem), atomics(Width::Bits64, nvshmem), transfers(nvshmem)]
    });
    let variants = Collective::VARIANTS.iter().zip(Dtype::VARIANTS);
    let collectives = variants.map(|(&which, &dtype)| collective(which, dtype));
    [GATE, BUFFERS, ASYNC_CHECK, ASYNC_STREAM, ramp()]
        .into_iter()
        .chain(between_pes.concat())
        .chain(collectives)
        .collect()
}
