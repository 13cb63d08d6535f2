//! A buffer on the host, one on the GPU, and one way of copying between them.

use anyhow::Result;
use bench_defs::local::host_copy::{Allocator, Direction, Method, Way};

use super::gdrcopy::{self, Session};
use crate::gpu::sys::CUdevice_attribute::*;
use crate::gpu::{Device, Kernel, cu};
use crate::local::buffer::Buffer;
use crate::local::rig::{Hands, Rig};

/// Why `way` cannot work on `device`, if it cannot.
pub fn waiver(way: Way, device: &Device) -> Option<String> {
    let vmm = way.allocator == Allocator::Vmm;
    if vmm && !device.has(CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED) {
        return Some("this GPU does not support the VMM API".into());
    }
    if way.method != Method::Gdrcopy {
        return None;
    }
    if !device.has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)
        || vmm && !device.has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED)
    {
        return Some("no GDRCopy support: this GPU has no GPUDirect RDMA for such memory".into());
    }
    gdrcopy::open().err()
}

pub fn gpu_buffer(rig: &Rig, allocator: Allocator, bytes: u64) -> Result<Buffer> {
    match allocator {
        Allocator::Device => Buffer::synchronous(rig.context, bytes),
        Allocator::Vmm => Buffer::vmm(rig.context, bytes),
    }
}

enum Mover {
    Blocking,
    Queued,
    Kernel(Kernel),
    Mapping(Session),
}

pub struct Ends<'a> {
    pub rig: &'a Rig,
    direction: Direction,
    /// Before the buffers, so that a mapping is dropped before its memory.
    mover: Mover,
    pub host: Buffer,
    pub gpu: Buffer,
}

impl<'a> Ends<'a> {
    pub fn new(rig: &'a Rig, way: Way, bytes: u64) -> Result<Self> {
        let gpu = gpu_buffer(rig, way.allocator, bytes)?;
        let host = match way.method {
            Method::Pinned | Method::Kernel => Buffer::pinned(rig.context, bytes)?,
            Method::Pageable | Method::Gdrcopy => Buffer::pageable(bytes)?,
        };
        let mover = match way.method {
            Method::Pageable => Mover::Blocking,
            Method::Pinned => Mover::Queued,
            Method::Kernel => Mover::Kernel(rig.buffers.kernel("copy")?),
            Method::Gdrcopy => {
                let mut session = gdrcopy::open().map_err(anyhow::Error::msg)?;
                // SAFETY: the session is dropped before `gpu`.
                unsafe { session.pin(gpu.address, gpu.bytes) }?;
                session.map()?;
                Mover::Mapping(session)
            }
        };
        Ok(Self { rig, direction: way.direction, mover, host, gpu })
    }

    /// Whether copies go on the rig's stream, rather than being made by the CPU.
    pub fn are_queued(&self) -> bool {
        matches!(self.mover, Mover::Queued | Mover::Kernel(_))
    }

    /// The source and the destination, each with the quickest hands for it.
    pub fn both(&mut self) -> [(&mut Buffer, Hands<'a>); 2] {
        let host_hands = if self.are_queued() { Hands::Gpu(self.rig) } else { Hands::Cpu };
        self.direction.order((&mut self.host, host_hands), (&mut self.gpu, Hands::Gpu(self.rig)))
    }

    /// Starts a copy between two offsets.
    pub fn issue(&self, from: u64, to: u64, size: u64) -> Result<()> {
        let [source, destination] = self.direction.order(&self.host, &self.gpu);
        let (source, destination) = (source.at(from, size)?, destination.at(to, size)?);
        let (stream, length) = (&self.rig.stream, size as usize);
        // SAFETY: both ranges are inside buffers that nothing else borrows, and that wait for the GPU
        // when they are freed. The kernel's parameters are these.
        unsafe {
            match (&self.mover, self.direction) {
                (Mover::Blocking, _) => Ok(cu!(cuMemcpy(destination, source, length))?),
                (Mover::Queued, _) => {
                    Ok(cu!(cuMemcpyAsync(destination, source, length, stream.raw))?)
                }
                (Mover::Kernel(copy), _) => {
                    copy.launch(stream, self.rig.grid(size / 16), &[&destination, &source, &size])
                }
                (Mover::Mapping(session), Direction::ToGpu) => {
                    session.write(to, std::slice::from_raw_parts(source as _, length))
                }
                (Mover::Mapping(session), Direction::ToHost) => {
                    session.read(from, std::slice::from_raw_parts_mut(destination as _, length))
                }
            }
        }
    }

    /// Returns once every copy has reached its destination.
    pub fn complete(&self) -> Result<()> {
        match (&self.mover, self.direction) {
            (Mover::Queued | Mover::Kernel(_), _) => Ok(self.rig.stream.synchronize()?),
            (Mover::Mapping(session), Direction::ToGpu) => session.flush(),
            // The GPU's buffer has synchronous memory operations set.
            (Mover::Blocking, _) | (Mover::Mapping(_), Direction::ToHost) => Ok(()),
        }
    }
}
