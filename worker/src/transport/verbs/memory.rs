//! Memory that is registered with a device.

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use bench_defs::size::{self, MIB};
use memmap2::{Advice, MmapMut, MmapRaw};
use verbs_sys::{Device, Region};

use crate::gpu::sys::{CUdevice_attribute, CUmemRangeHandleType, CUpointer_attribute};
use crate::gpu::{CudaContext, cu};
use crate::memory::{Buffer, GpuBuffer};
use crate::setup::limits::Ulimit;
use crate::skip::Skip;

/// A GPU's large page. An allocation of whole ones starts on one, as a dma-buf must.
const GPU_PAGE: u64 = 2 * MIB;

/// Zeroed host memory.
pub struct Pinned {
    /// Before the memory, which must outlive it.
    pub region: Region,
    map: MmapRaw,
}

impl Pinned {
    pub fn new(device: &Rc<Device>, bytes: u64) -> Result<Self> {
        let map = MmapRaw::from(MmapMut::map_anon(bytes as usize)?);
        // Large pages spare the device's address cache. A kernel without them says so.
        let _ = map.advise(Advice::HugePage);
        // SAFETY: the region goes before the map.
        let region = unsafe { Region::new(device, map.as_ptr() as u64, bytes) }.map_err(explain)?;
        Ok(Self { region, map })
    }

    pub fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr()
    }
}

/// This PE's own buffer.
pub enum Registered {
    /// With a second region for signals, if they are needed.
    Host(Option<Region>, Pinned),
    Gpu(Region),
}

impl Registered {
    #[inline(always)]
    pub fn region(&self) -> &Region {
        match self {
            Self::Host(_, memory) => &memory.region,
            Self::Gpu(region) => region,
        }
    }

    pub fn for_signals(&self) -> &Region {
        match self {
            Self::Host(Some(ordered), _) => ordered,
            _ => self.region(),
        }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self, Self::Host(..))
    }
}

/// Lets this process pin all that its hard limit allows. Gives a sentence if that is more than before.
pub fn raise_limit() -> Option<String> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a live `rlimit`.
    let is_raised = unsafe {
        libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) == 0
            && limit.rlim_cur < limit.rlim_max
            && libc::setrlimit(
                libc::RLIMIT_MEMLOCK,
                &libc::rlimit { rlim_cur: limit.rlim_max, ..limit },
            ) == 0
    };
    is_raised
        .then(|| "raised ulimit -l to its hard limit: an RDMA device needs pinned memory".into())
}

/// Names the limit on pinned memory, where that may be why `error` came. A privileged process is
/// not held to it, so it cannot be checked beforehand.
pub fn explain(error: verbs_sys::Error) -> anyhow::Error {
    let Some(limit) = Ulimit::Locked.bytes().filter(|_| error.is_out_of_memory()) else {
        return error.into();
    };
    anyhow!(Skip::refused(format!(
        "{} allows only {} of pinned memory ({error}); raise it (memlock in limits.conf, slurmd's \
         LimitMEMLOCK, Docker's --ulimit memlock)",
        Ulimit::Locked,
        size::approximate(limit)
    )))
}

/// A buffer on the GPU, its region, which must go first, and how the device reaches it.
pub fn on_gpu(
    device: &Rc<Device>,
    context: CudaContext,
    bytes: u64,
) -> Result<(Region, GpuBuffer, &'static str)> {
    let buffer = GpuBuffer::allocate(context, bytes.next_multiple_of(GPU_PAGE))?;
    let address = buffer.address();
    // CUDA's own copies to it are then complete when they return, as the device needs them to be.
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS;
    let yes = 1u32;
    // SAFETY: that attribute is an unsigned integer, and the allocation is live.
    unsafe { cu!(cuPointerSetAttribute((&raw const yes).cast(), attribute, address)) }?;
    // SAFETY: the caller drops the region before the buffer.
    let no_dma_buf = match unsafe { through_dma_buf(device, context, &buffer) } {
        Ok(region) => return Ok((region, buffer, "dma-buf")),
        Err(error) => error,
    };
    // SAFETY: as above.
    match unsafe { Region::new(device, address, buffer.bytes()) } {
        Ok(region) => Ok((region, buffer, "peer memory")),
        Err(error) if error.is_out_of_memory() => Err(explain(error)),
        Err(error) => Err(anyhow!(Skip::waived(format!(
            "{} reaches GPU memory neither through dma-buf ({no_dma_buf}) nor as peer memory \
             ({error}); use NVIDIA's open kernel modules, or load nvidia-peermem",
            device.name
        )))),
    }
}

/// # Safety
/// The region must go before `buffer`.
unsafe fn through_dma_buf(
    device: &Rc<Device>,
    context: CudaContext,
    buffer: &GpuBuffer,
) -> Result<Region> {
    let is_supported =
        context.device.has(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
    anyhow::ensure!(is_supported, "the GPU's driver has none");
    let kind = CUmemRangeHandleType::CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
    let address = buffer.address();
    let len = buffer.bytes();
    let mut descriptor = -1;
    // SAFETY: that kind of handle is a descriptor, which is then ours. The region keeps the dma-buf.
    unsafe {
        cu!(cuMemGetHandleForAddressRange(
            (&raw mut descriptor).cast(),
            address,
            len as usize,
            kind,
            0
        ))?;
        let file = OwnedFd::from_raw_fd(descriptor);
        Ok(Region::of_dma_buf(device, file.as_fd(), address, len)?)
    }
}
