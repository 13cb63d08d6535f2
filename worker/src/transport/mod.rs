//! The ways one PE reaches another's buffer.

pub mod api;
pub mod choose;
pub mod cuda_ipc;
mod device;
pub mod host;
pub mod mpi;
pub mod nccl;
pub mod nvshmem;
pub mod provider;
mod room;
pub mod shm;
pub mod ucx;
pub mod verbs;
