//! The part of NCCL that linkgauge uses, loaded at run time.

mod communicator;
pub mod profiler;
mod raw;

pub use communicator::{Communicator, Elements, Error, Message, Nccl, UniqueId};
pub use raw::{ncclBfloat16, ncclFloat16, ncclFloat32, ncclFloat64, ncclInt32, ncclInt64};
