//! Verified benchmarks for the paths between processes, CPUs and GPUs.
fn main() {}
