//! linkgauge's own benchmarks.

pub mod async_copy;
pub mod atomic;
mod collective;
pub mod host_copy;
pub mod memset;
pub mod ping_pong;
pub mod prefetch;
pub mod rma;
pub mod send;
