//! Filling and checking a PE's own buffer, wherever it lies.

mod buffer;
mod device;
mod host;

pub use self::buffer::Buffer;
pub use self::device::GpuBuffer;
pub use self::host::HostBuffer;
