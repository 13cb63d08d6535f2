//! Finding out what a PE runs on.

pub mod binding;
mod cards;
mod cpu;
pub mod environment;
mod ethtool;
pub mod host;
pub mod ibverbs;
pub mod limits;
pub mod mpi;
pub mod nics;
mod pci;
mod placement;
pub mod survey;
mod ucx_modules;

pub use self::placement::{Placement, short_of_cores};
