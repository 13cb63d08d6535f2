//! linkgauge's CUDA kernels, compiled at run time and cached.

pub mod cache;
pub mod catalogue;
mod error;
mod ffi;
mod nvjitlink;
mod nvrtc;
mod nvshmem;
pub mod search;
mod toolchain;

pub use catalogue::Program;
pub use error::Error;
pub use nvrtc::{Nvrtc, Target};
pub use nvshmem::Nvshmem;
pub use toolchain::Toolchain;
