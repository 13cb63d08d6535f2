//! MPI-3 one-sided operations on a window.

mod open;
pub mod osc;
mod rma;
mod room;
mod window;

pub use self::open::MpiProvider;
