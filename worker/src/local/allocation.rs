//! Every kind of memory that the benchmarks within one PE use, behind one owning type.

use std::cell::OnceCell;
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use bench_defs::local::host_copy::GPU_PAGE;
use bench_defs::size;
use memmap2::MmapMut;

use crate::gpu::sys::{self, CUdevice_attribute::*};
use crate::gpu::{CudaContext, DeviceMemory, PinnedMemory, Settings, cu, cu_get};

pub struct Allocation {
    address: u64,
    bytes: u64,
    /// Whether the CPU may use that address.
    on_cpu: bool,
    /// The steps that free it, to be taken last first.
    undo: Vec<Box<dyn FnOnce()>>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.undo.drain(..).rev().for_each(|step| step());
    }
}

impl Allocation {
    fn owning(address: u64, bytes: u64, on_cpu: bool, owner: impl Sized + 'static) -> Self {
        Self { address, bytes, on_cpu, undo: vec![Box::new(move || drop(owner))] }
    }

    /// In the address space that the CPU and all GPUs share. A multiple of 16.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds a step to freeing it. If that fails there is nothing better to do than go on.
    pub fn on_drop<E>(&mut self, step: impl FnOnce() -> Result<(), E> + 'static) {
        self.undo.push(Box::new(|| drop(step())));
    }

    pub fn device(context: CudaContext, bytes: u64) -> Result<Self> {
        let memory = DeviceMemory::new(context, bytes)?;
        Ok(Self::owning(memory.address(), bytes, false, memory))
    }

    /// Also gives the pitch that the driver chose for rows of `width` bytes.
    pub fn pitched(context: CudaContext, width: u64, rows: u64) -> Result<(Self, u64)> {
        context.make_current()?;
        let mut pitch = 0;
        // SAFETY: both pointers are to live integers.
        let address = unsafe {
            cu_get!(cuMemAllocPitch_v2(_, &mut pitch, width as usize, rows as usize, 16))
        }
        .with_context(|| format!("cannot allocate {rows} rows of {width} B on the GPU"))?;
        let mut buffer = Self::owning(address, pitch as u64 * rows, false, ());
        // SAFETY: the allocation is ours.
        buffer.on_drop(move || unsafe { cu!(cuMemFree_v2(address)) });
        Ok((buffer, pitch as u64))
    }

    /// Whole GPU pages from `cuMemAlloc`, on which a synchronous copy is complete when it returns.
    pub fn synchronous(context: CudaContext, bytes: u64) -> Result<Self> {
        let pages = bytes.div_ceil(GPU_PAGE).saturating_mul(GPU_PAGE);
        let memory = DeviceMemory::new(context, pages.saturating_add(GPU_PAGE))?;
        let (on, what) = (1u32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
        // SAFETY: the attribute's value is an unsigned integer, and the allocation is live.
        unsafe { cu!(cuPointerSetAttribute((&raw const on).cast(), what, memory.address())) }?;
        Ok(Self::owning(memory.address().next_multiple_of(GPU_PAGE), pages, false, memory))
    }

    /// As [`Self::synchronous`], from the VMM API. There the setting belongs to the whole context.
    pub fn vmm(context: CudaContext, bytes: u64) -> Result<Self> {
        context.make_current()?;
        let rdma = context.device.has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
        let type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let location = sys::CUmemLocation { type_, id: context.device.raw };
        let kind = sys::CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location,
            win32HandleMetaData: null_mut(),
            allocFlags: sys::CUmemAllocationProp_st__bindgen_ty_1 {
                compressionType: 0,
                gpuDirectRDMACapable: rdma.into(),
                usage: 0,
                reserved: [0; 4],
            },
        };
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location, flags };
        let which = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED;
        let mut buffer = Self::owning(0, 0, false, ());
        // SAFETY: the structs outlive the calls, and each step is undone once, in reverse order.
        unsafe {
            let grain =
                cu_get!(cuMemGetAllocationGranularity(_, &kind, which))?.max(GPU_PAGE as usize);
            let length = (bytes as usize).div_ceil(grain).saturating_mul(grain);
            let memory = cu_get!(cuMemCreate(_, length, &kind, 0)).with_context(|| {
                format!("cannot allocate {} on the GPU", size::approximate(bytes))
            })?;
            buffer.on_drop(move || cu!(cuMemRelease(memory)));
            let address = cu_get!(cuMemAddressReserve(_, length, grain, 0, 0))?;
            buffer.on_drop(move || cu!(cuMemAddressFree(address, length)));
            cu!(cuMemMap(address, length, 0, memory, 0))?;
            buffer.on_drop(move || context.synchronize().and(cu!(cuMemUnmap(address, length))));
            cu!(cuMemSetAccess(address, length, &access, 1))?;
            let before = Settings::read()?;
            before.with_synchronous_memory().apply()?;
            buffer.on_drop(move || context.make_current().and_then(|()| before.apply()));
            (buffer.address, buffer.bytes) = (address, length as u64);
        }
        Ok(buffer)
    }

    pub fn pageable(bytes: u64) -> Result<Self> {
        fits_on_host(bytes)?;
        let mut pages = MmapMut::map_anon(bytes as usize)
            .with_context(|| format!("cannot allocate {} on the host", size::approximate(bytes)))?;
        Ok(Self::owning(pages.as_mut_ptr() as u64, bytes, true, pages))
    }

    pub fn pinned(context: CudaContext, bytes: u64) -> Result<Self> {
        fits_on_host(bytes)?;
        let memory = PinnedMemory::new(context, bytes)?;
        Ok(Self::owning(memory.address(), bytes, true, memory))
    }

    /// Registered host memory, by its host address or by its device pointer.
    pub fn registered(context: CudaContext, bytes: u64, by_device_pointer: bool) -> Result<Self> {
        context.make_current()?;
        let mut buffer = Self::pageable(bytes)?;
        let host = buffer.address as *mut _;
        // SAFETY: the pages are ours, and are unregistered before they are unmapped.
        unsafe {
            cu!(cuMemHostRegister_v2(host, bytes as usize, sys::CU_MEMHOSTREGISTER_DEVICEMAP))?;
            buffer.on_drop(move || cu!(cuMemHostUnregister(host)));
            if by_device_pointer {
                buffer.address = cu_get!(cuMemHostGetDevicePointer_v2(_, host, 0))?;
                buffer.on_cpu = false;
            }
        }
        Ok(buffer)
    }

    /// The caller must have asked [`bench_defs::local::prefetch::admit`] for every GPU that it visits.
    pub fn managed(context: CudaContext, bytes: u64) -> Result<Self> {
        fits_on_host(bytes)?;
        context.make_current()?;
        let anywhere = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: the call has no preconditions.
        let address = unsafe { cu_get!(cuMemAllocManaged(_, bytes as usize, anywhere)) }?;
        let mut buffer = Self::owning(address, bytes, true, ());
        // SAFETY: the allocation is ours.
        buffer.on_drop(move || unsafe { cu!(cuMemFree_v2(address)) });
        Ok(buffer)
    }

    /// The address of `offset`, if `length` bytes from there lie inside.
    pub fn at(&self, offset: u64, length: u64) -> Result<u64> {
        let inside = offset.checked_add(length).is_some_and(|end| end <= self.bytes);
        ensure!(inside, "{length} bytes at {offset} are outside a buffer of {}", self.bytes);
        Ok(self.address + offset)
    }

    /// Its first `bytes`, for the CPU. No GPU work on them may be pending.
    pub fn words(&mut self, bytes: u64) -> Result<&mut [u32]> {
        ensure!(self.on_cpu, "the CPU cannot reach this buffer");
        // SAFETY: the range is inside, aligned and borrowed from `self`, and any bits make a word.
        Ok(unsafe {
            std::slice::from_raw_parts_mut(self.at(0, bytes)? as *mut u32, bytes as usize / 4)
        })
    }
}

/// Pinning takes a millisecond a megabyte, so the points of a sweep share one allocation.
pub struct PinnedPool {
    bytes: u64,
    shared: OnceCell<Option<Rc<Allocation>>>,
}

impl PinnedPool {
    /// It allocates `bytes` on first use, and holds them until it is dropped.
    pub fn new(bytes: u64) -> Self {
        Self { bytes, shared: OnceCell::new() }
    }

    /// The start of the pool, or else memory of its own.
    pub fn take(&self, context: CudaContext, bytes: u64) -> Result<Allocation> {
        let allocate = || Allocation::pinned(context, self.bytes).ok().map(Rc::new);
        let shared =
            (bytes <= self.bytes).then(|| self.shared.get_or_init(allocate).as_ref()).flatten();
        match shared.filter(|shared| Rc::strong_count(shared) == 1) {
            Some(shared) => Ok(Allocation::owning(shared.address, bytes, true, shared.clone())),
            None => Allocation::pinned(context, bytes),
        }
    }
}

/// Linux grants an allocation that it cannot back, and kills the process when the pages are touched.
fn fits_on_host(bytes: u64) -> Result<()> {
    let available = crate::setup::limits::available_memory();
    let [wanted, free] = [bytes, available].map(size::approximate);
    ensure!(bytes <= available, "cannot allocate {wanted} on a host with {free} available");
    Ok(())
}
