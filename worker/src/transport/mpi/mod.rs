//! MPI-3: one-sided operations on a window, messages and collectives.

mod collectives;
mod large;
mod messages;
mod open;
pub mod osc;
mod plain;
mod rma;
mod room;
mod window;

pub use self::collectives::audit_barrier;
pub use self::open::MpiProvider;
