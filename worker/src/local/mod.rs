//! What the benchmarks within one PE share: its GPUs, their memory, and filling, timing and verifying there.

pub mod allocation;
pub mod gpus;
pub mod harness;
