//! A kernel that calls NVSHMEM's device API on the symmetric heap.

mod network;
mod open;
mod proxy;
mod rma;
mod settings;
mod start;
mod teams;

pub use self::open::NvshmemProvider;
