//! What the transports that a CPU drives have in common: the loops, compiled once for each of them.

mod loops;
mod messages;
mod messenger;
mod rma;
mod signals;
mod transport;
mod two_sided;

pub use self::messages::{HostMessages, Message, Tag};
pub use self::rma::{HostRma, Slot, Word};
pub use self::transport::HostTransport;
pub use self::two_sided::TwoSided;
