//! What the transports that a CPU drives have in common: the loops, compiled once for each of them.

mod loops;
mod rma;
mod transport;

pub use self::rma::{HostRma, Slot, Word};
pub use self::transport::HostTransport;
