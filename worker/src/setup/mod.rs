//! Finding out what a PE runs on.

pub mod binding;
pub mod environment;
pub mod host;
pub mod limits;
pub mod mpi;
pub mod nics;
mod placement;

pub use self::placement::{Placement, short_of_cores};
