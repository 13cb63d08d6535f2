//! The driver's calls on managed memory, in terms of places.

use std::ops::Range;

use anyhow::Result;
use bench_defs::local::prefetch::{Card, Location};

use crate::gpu::sys::{CUdevice, CUdevice_attribute::*, CUmem_advise, CUmem_range_attribute};
use crate::gpu::{CudaError, Device, Stream, cu};
use crate::local::allocation::Allocation;

/// `CU_DEVICE_CPU` and `CU_DEVICE_INVALID`.
const CPU: CUdevice = -1;
const INVALID: CUdevice = -2;

pub fn card(device: &Device) -> Card {
    let needs = [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    if needs.into_iter().all(|need| device.has(need)) { Card::Capable } else { Card::Incapable }
}

fn id(place: Location) -> CUdevice {
    match place {
        Location::Host => CPU,
        Location::Gpu(ordinal) => ordinal as CUdevice,
    }
}

pub fn page_bytes() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn prefetch(address: u64, bytes: u64, to: Location, stream: &Stream) -> Result<(), CudaError> {
    stream.context.make_current()?;
    // SAFETY: the driver checks the range, and moving pages changes no data.
    unsafe { cu!(cuMemPrefetchAsync(address, bytes as usize, id(to), stream.raw)) }
}

/// Gives the advice `set` until the buffer is freed. Small allocations share the driver's ranges, so
/// the next one might inherit it if it were not `unset`.
pub fn advise(
    buffer: &mut Allocation,
    [set, unset]: [CUmem_advise; 2],
    place: Location,
) -> Result<()> {
    let (address, bytes) = (buffer.address(), buffer.bytes() as usize);
    // SAFETY: the driver checks the range, and advice changes no data.
    let give = move |advice| unsafe { cu!(cuMemAdvise(address, bytes, advice, id(place))) };
    give(set)?;
    buffer.on_drop(move || give(unset));
    Ok(())
}

/// Where all of these addresses were last prefetched to; `None` for the invalid id.
pub fn last_prefetch(addresses: Range<u64>) -> Result<Option<Location>> {
    let (mut id, bytes): (CUdevice, _) = (INVALID, (addresses.end - addresses.start) as usize);
    let what = CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION;
    // SAFETY: this attribute is one 32-bit integer, and the driver checks the range.
    unsafe { cu!(cuMemRangeGetAttribute((&raw mut id).cast(), 4, what, addresses.start, bytes)) }?;
    Ok(match id {
        INVALID => None,
        CPU => Some(Location::Host),
        ordinal => Some(Location::Gpu(ordinal as u32)),
    })
}
