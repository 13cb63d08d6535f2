//! NCCL's messages and collectives, on GPU memory.

mod calls;
mod load;
mod log;
mod messages;
mod open;
mod queue;
mod transport;

pub use self::open::NcclProvider;
