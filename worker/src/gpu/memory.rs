//! Plain allocations on the GPU and in pinned host memory.

use anyhow::{Context as _, Result, ensure};
use bench_defs::request::Memory;
use bench_defs::size;

use super::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUmemorytype, CUpointer_attribute,
};
use super::{CudaContext, cu, cu_get};

/// Where the memory that kernels reach at `address` lies.
pub fn memory_at(context: CudaContext, address: u64) -> Result<Memory> {
    context.make_current()?;
    let mut kind = 0u32;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: that attribute is an unsigned integer, and the driver checks the address.
    unsafe { cu!(cuPointerGetAttribute((&raw mut kind).cast(), attribute, address)) }?;
    Ok(if kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32 { Memory::Host } else { Memory::Gpu })
}

/// Memory from `cuMemAlloc`, which CUDA IPC can share. Its contents start out undefined.
pub struct DeviceMemory {
    address: u64,
    bytes: u64,
    context: CudaContext,
}

impl DeviceMemory {
    pub fn new(context: CudaContext, bytes: u64) -> Result<Self> {
        context.make_current()?;
        // SAFETY: the call has no preconditions.
        let address = unsafe { cu_get!(cuMemAlloc_v2(_, bytes as usize)) }.with_context(|| {
            let free = context.free_bytes().map_or("nothing".into(), size::approximate);
            format!("cannot allocate {} on a GPU with {free} free", size::approximate(bytes))
        })?;
        Ok(Self { address, bytes, context })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    fn at(&self, offset: u64, length: usize) -> Result<u64> {
        let inside = offset.checked_add(length as u64).is_some_and(|end| end <= self.bytes);
        ensure!(inside, "{length} bytes at {offset} are outside a GPU buffer of {}", self.bytes);
        self.context.make_current()?;
        Ok(self.address + offset)
    }

    /// Copies `data` in, and returns once it has arrived. It does not wait for a [`super::Stream`].
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let to = self.at(offset, data.len())?;
        // SAFETY: both ranges are live. From pageable memory the copy returns once it is staged,
        // hence the wait.
        unsafe {
            cu!(cuMemcpyHtoD_v2(to, data.as_ptr().cast(), data.len()))?;
            Ok(cu!(cuStreamSynchronize(std::ptr::null_mut()))?)
        }
    }

    /// Copies out into `data`. It does not wait for a [`super::Stream`].
    pub fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        let from = self.at(offset, data.len())?;
        // SAFETY: both ranges are live, and the copy is over when the call returns.
        Ok(unsafe { cu!(cuMemcpyDtoH_v2(data.as_mut_ptr().cast(), from, data.len())) }?)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for work that uses it.
        let _ = self.context.make_current().and(unsafe { cu!(cuMemFree_v2(self.address)) });
    }
}

/// Zeroed, page-locked, cached host memory. Every GPU's kernels reach it at the host's own address.
pub struct PinnedMemory {
    pointer: *mut u8,
}

impl PinnedMemory {
    pub fn new(context: CudaContext, bytes: u64) -> Result<Self> {
        context.make_current()?;
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call has no preconditions.
        let pointer = unsafe { cu_get!(cuMemHostAlloc(_, bytes as usize, flags)) }
            .with_context(|| format!("cannot pin {} of host memory", size::approximate(bytes)))?;
        // SAFETY: that many bytes have just been allocated.
        unsafe { pointer.write_bytes(0, bytes as usize) };
        Ok(Self { pointer: pointer.cast() })
    }

    pub fn address(&self) -> u64 {
        self.pointer as u64
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for work that uses it.
        let _ = unsafe { cu!(cuMemFreeHost(self.pointer.cast())) };
    }
}
