//! The buffer of one fill: allocating it, filling it and reading it back.

use std::ops::Range;
use std::ptr::{null, null_mut};

use anyhow::Result;
use bench_defs::local::memset::{Fill, Kind, Memory, Mode};
use bench_defs::local::region::Region;

use crate::gpu::sys::CUmemorytype::{CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_UNIFIED};
use crate::gpu::sys::{self, CUdevice_attribute::*};
use crate::gpu::{Device, Stream, cu};
use crate::local::allocation::Allocation;
use crate::local::harness::GpuHarness;

/// Why `device` cannot fill such memory, if it cannot.
pub fn waiver(memory: Memory, device: &Device) -> Option<String> {
    let needs = match memory {
        Memory::Device | Memory::Pinned => return None,
        Memory::Registered => CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
        Memory::RegisteredMapped => CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY,
    };
    let able = device.has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) && device.has(needs);
    (!able).then(|| format!("this GPU cannot use {memory} host memory"))
}

pub struct MemsetTarget {
    pub fill: Fill,
    pub region: Region,
    pub buffer: Allocation,
    pub stream: Stream,
}

impl MemsetTarget {
    pub fn new(harness: &GpuHarness, fill: Fill) -> Result<Self> {
        let (context, mut region) = (harness.context, fill.region());
        let ([width, rows, slices], bytes) = (region.buffer, region.buffer_bytes());
        let buffer = match fill.memory {
            Memory::Device if fill.kind.has_rows() => {
                let (buffer, pitch) = Allocation::pitched(context, width, rows * slices)?;
                region.buffer[0] = pitch;
                buffer
            }
            Memory::Device => Allocation::device(context, bytes)?,
            Memory::Pinned => Allocation::pinned(context, bytes)?,
            Memory::Registered => Allocation::registered(context, bytes, false)?,
            Memory::RegisteredMapped => Allocation::registered(context, bytes, true)?,
        };
        let created = fill.mode == Mode::CreatedStream;
        let stream = if created { Stream::new(context)? } else { Stream::null(context) };
        Ok(Self { fill, region, buffer, stream })
    }

    /// How many rows of a slice, or else elements, the fill covers.
    pub fn units(&self) -> u64 {
        let Fill { kind, .. } = self.fill;
        if kind.has_rows() {
            self.region.extent[1]
        } else {
            self.region.extent[0] / kind.element_bytes()
        }
    }

    /// Makes every byte differ from what a fill with `value` leaves.
    pub fn poison(&self, harness: &GpuHarness, value: u32) -> Result<()> {
        harness.fill(
            &self.buffer,
            self.region.buffer_bytes(),
            self.fill.kind.pattern(value).inverse(),
        )
    }

    /// Starts setting these units to the low element of `value`.
    pub fn issue(&self, units: Range<u64>, value: u32) -> Result<()> {
        let (kind, count) = (self.fill.kind, (units.end - units.start) as usize);
        /// Calls the synchronous or the asynchronous form.
        macro_rules! memset {
            ($plain:ident / $queued:ident($($argument:expr),*)) => {
                // SAFETY: `region` lies inside the buffer, which waits for the GPU when it is freed.
                unsafe {
                    match self.fill.mode {
                        Mode::Sync => cu!($plain($($argument),*)),
                        _ => cu!($queued($($argument,)* self.stream.raw)),
                    }
                }
            };
        }
        if kind.has_rows() {
            let (pitch, width) = (self.region.buffer[0] as usize, self.region.extent[0] as usize);
            // The driver has no 3D fill, so that is a 2D fill of each slice.
            for slice in 0..self.region.extent[2] {
                let at = self.buffer.address() + self.region.offset_of(units.start, slice);
                memset!(cuMemsetD2D8_v2 / cuMemsetD2D8Async(at, pitch, value as u8, width, count))?;
            }
            return Ok(());
        }
        let at = self.buffer.address()
            + self.region.offset_of(0, 0)
            + units.start * kind.element_bytes();
        Ok(match kind {
            Kind::D32 => memset!(cuMemsetD32_v2 / cuMemsetD32Async(at, value, count)),
            Kind::D16 => memset!(cuMemsetD16_v2 / cuMemsetD16Async(at, value as u16, count)),
            _ => memset!(cuMemsetD8_v2 / cuMemsetD8Async(at, value as u8, count)),
        }?)
    }

    /// The bytes of a box in the buffer, by a copy of as many dimensions as the fill has.
    pub fn read(&self, part: Region) -> Result<Vec<u8>> {
        let mut bytes = vec![0; part.payload_bytes() as usize];
        let [[pitch, rows, _], [x, y, z], [width, height, depth]] =
            [part.buffer, part.origin, part.extent].map(|axes| axes.map(|n| n as usize));
        let (from, to) = (self.buffer.at(0, part.buffer_bytes())?, bytes.as_mut_ptr());
        /// The fields that the two kinds of description share.
        macro_rules! description {
            ($type:ident { $($field:ident: $value:expr),* }) => {
                sys::$type {
                    srcMemoryType: CU_MEMORYTYPE_UNIFIED, srcDevice: from, srcHost: null(), srcArray: null_mut(),
                    srcXInBytes: x, srcY: y, srcPitch: pitch,
                    dstMemoryType: CU_MEMORYTYPE_HOST, dstHost: to.cast(), dstDevice: 0, dstArray: null_mut(),
                    dstXInBytes: 0, dstY: 0, dstPitch: width,
                    WidthInBytes: width, Height: height, $($field: $value),*
                }
            };
        }
        // SAFETY: the box lies inside the buffer, `bytes` holds it, and the copy is over once the GPU is idle.
        unsafe {
            match self.fill.kind {
                Kind::TwoD => cu!(cuMemcpy2D_v2(&description!(CUDA_MEMCPY2D {}))),
                Kind::ThreeD => cu!(cuMemcpy3D_v2(&description!(CUDA_MEMCPY3D {
                    srcZ: z,
                    srcHeight: rows,
                    srcLOD: 0,
                    reserved0: null_mut(),
                    dstZ: 0,
                    dstHeight: height,
                    dstLOD: 0,
                    reserved1: null_mut(),
                    Depth: depth
                }))),
                _ => cu!(cuMemcpy(to as u64, from + x as u64, width)),
            }?;
        }
        self.stream.context.synchronize()?;
        Ok(bytes)
    }
}
