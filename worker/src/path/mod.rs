//! Finds the devices that carry some work, and why they are not the fastest that the host has.

mod counters;
mod fallback;
mod ports;
mod sockets;
mod trace;

pub use self::counters::{TCP, beneath};
pub use self::fallback::why_tcp;
pub use self::trace::Tracer;

/// The names of this host's interfaces, and of its RDMA ports as `DEVICE:PORT`.
pub fn devices() -> Vec<String> {
    counters::interfaces().into_keys().map(|device| device.name).chain(ports::names()).collect()
}
