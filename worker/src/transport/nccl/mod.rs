//! NCCL's collectives, on GPU memory.

mod calls;
mod log;
mod open;
mod transport;

pub use self::open::NcclProvider;
