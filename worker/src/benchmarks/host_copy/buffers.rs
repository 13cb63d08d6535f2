//! A buffer on the host, one on the GPU, and one way of copying between them.

use anyhow::Result;
use bench_defs::local::host_copy::{Allocator, Direction, Method, Way};

use crate::gpu::gdrcopy::{self, Mapping};
use crate::gpu::sys::CUdevice_attribute::*;
use crate::gpu::{Device, Kernel, cu};
use crate::local::allocation::{Allocation, PinnedPool};
use crate::local::harness::{Accessor, GpuHarness};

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

pub fn gpu_buffer(harness: &GpuHarness, allocator: Allocator, bytes: u64) -> Result<Allocation> {
    match allocator {
        Allocator::Device => Allocation::synchronous(harness.context, bytes),
        Allocator::Vmm => Allocation::vmm(harness.context, bytes),
    }
}

enum Mover {
    Blocking,
    Queued,
    Kernel(Kernel),
    Mapping(Mapping),
}

pub struct CopyBuffers<'a> {
    pub harness: &'a GpuHarness,
    direction: Direction,
    /// Before the buffers, so that a mapping is dropped before its memory.
    mover: Mover,
    pub host: Allocation,
    pub gpu: Allocation,
}

impl<'a> CopyBuffers<'a> {
    pub fn new(harness: &'a GpuHarness, way: Way, bytes: u64, pool: &PinnedPool) -> Result<Self> {
        let gpu = gpu_buffer(harness, way.allocator, bytes)?;
        let host = match way.method {
            Method::Pinned | Method::Kernel => pool.take(harness.context, bytes)?,
            Method::Pageable | Method::Gdrcopy => Allocation::pageable(bytes)?,
        };
        let mover = match way.method {
            Method::Pageable => Mover::Blocking,
            Method::Pinned => Mover::Queued,
            Method::Kernel => Mover::Kernel(harness.buffers.kernel("copy")?),
            Method::Gdrcopy => {
                let mut mapping = gdrcopy::open().map_err(anyhow::Error::msg)?;
                // SAFETY: the mapping is dropped before `gpu`.
                unsafe { mapping.pin(gpu.address(), gpu.bytes()) }?;
                mapping.map()?;
                Mover::Mapping(mapping)
            }
        };
        Ok(Self { harness, direction: way.direction, mover, host, gpu })
    }

    /// Whether copies go on the harness's stream, rather than being made by the CPU.
    pub fn are_queued(&self) -> bool {
        matches!(self.mover, Mover::Queued | Mover::Kernel(_))
    }

    /// The source and the destination, each with the quickest hands for it.
    pub fn both(&mut self) -> [(&mut Allocation, Accessor<'a>); 2] {
        let host_accessor =
            if self.are_queued() { Accessor::Gpu(self.harness) } else { Accessor::Cpu };
        self.direction
            .order((&mut self.host, host_accessor), (&mut self.gpu, Accessor::Gpu(self.harness)))
    }

    /// Starts a copy between two offsets.
    pub fn issue(&self, from: u64, to: u64, size: u64) -> Result<()> {
        let [source, destination] = self.direction.order(&self.host, &self.gpu);
        let (source, destination) = (source.at(from, size)?, destination.at(to, size)?);
        let (stream, length) = (&self.harness.stream, size as usize);
        // SAFETY: both ranges are inside buffers that nothing else borrows, and that wait for the GPU
        // when they are freed. The kernel's parameters are these.
        unsafe {
            match (&self.mover, self.direction) {
                (Mover::Blocking, _) => Ok(cu!(cuMemcpy(destination, source, length))?),
                (Mover::Queued, _) => {
                    Ok(cu!(cuMemcpyAsync(destination, source, length, stream.raw))?)
                }
                (Mover::Kernel(copy), _) => copy.launch(
                    stream,
                    self.harness.grid(size / 16),
                    &[&destination, &source, &size],
                ),
                (Mover::Mapping(mapping), Direction::ToGpu) => {
                    mapping.write(to, std::slice::from_raw_parts(source as _, length))
                }
                (Mover::Mapping(mapping), Direction::ToHost) => {
                    mapping.read(from, std::slice::from_raw_parts_mut(destination as _, length))
                }
            }
        }
    }

    /// Returns once every copy has reached its destination.
    pub fn complete(&self) -> Result<()> {
        match (&self.mover, self.direction) {
            (Mover::Queued | Mover::Kernel(_), _) => Ok(self.harness.stream.synchronize()?),
            (Mover::Mapping(mapping), Direction::ToGpu) => mapping.flush(),
            // The GPU's buffer has synchronous memory operations set.
            (Mover::Blocking, _) | (Mover::Mapping(_), Direction::ToHost) => Ok(()),
        }
    }
}
