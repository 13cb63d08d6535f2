//! Memory that a device may read and write.

use std::ffi::c_uint;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::rc::Rc;

use crate::device::Device;
use crate::library::{Error, created};
use crate::raw;

pub struct Region {
    device: Rc<Device>,
    raw: *mut raw::ibv_mr,
    pub local_key: u32,
    pub remote_key: u32,
}

/// Without relaxed ordering some processors, such as AMD's, take writes at a part of the link's
/// rate. A device or kernel that lacks it ignores the flag.
fn access(device: &Device) -> c_uint {
    raw::IBV_ACCESS_LOCAL_WRITE | raw::IBV_ACCESS_RELAXED_ORDERING | device.remote_access()
}

impl Region {
    /// Host memory, or a GPU's if the kernel has a peer memory module.
    ///
    /// # Safety
    /// The range must stay allocated while this lives. Whoever has a key may write it at any time.
    pub unsafe fn new(device: &Rc<Device>, address: u64, len: u64) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the range.
        unsafe { Self::register(device, address, len, access(device)) }
    }

    /// The same, but a write to it overtakes no earlier one.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn ordered(device: &Rc<Device>, address: u64, len: u64) -> Result<Self, Error> {
        let access = access(device) & !raw::IBV_ACCESS_RELAXED_ORDERING;
        // SAFETY: the caller vouches for the range.
        unsafe { Self::register(device, address, len, access) }
    }

    unsafe fn register(
        device: &Rc<Device>,
        address: u64,
        len: u64,
        access: c_uint,
    ) -> Result<Self, Error> {
        let register = device.api.ibv_reg_mr_iova2;
        // SAFETY: the caller vouches for the range.
        let raw = unsafe { register(device.domain, address as _, len as usize, address, access) };
        Self::own(device, "ibv_reg_mr", raw)
    }

    /// The first `len` bytes of a dma-buf, which requests then find at `address`.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn of_dma_buf(
        device: &Rc<Device>,
        file: BorrowedFd,
        address: u64,
        len: u64,
    ) -> Result<Self, Error> {
        let register = device.api.ibv_reg_dmabuf_mr;
        let file = file.as_raw_fd();
        // SAFETY: the caller vouches for the range.
        let raw =
            unsafe { register(device.domain, 0, len as usize, address, file, access(device)) };
        Self::own(device, "ibv_reg_dmabuf_mr", raw)
    }

    fn own(device: &Rc<Device>, call: &'static str, raw: *mut raw::ibv_mr) -> Result<Self, Error> {
        let raw = created(call, raw)?;
        // SAFETY: the library has just made it.
        let raw::ibv_mr { lkey, rkey, .. } = unsafe { *raw };
        Ok(Self { device: device.clone(), raw, local_key: lkey, remote_key: rkey })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (self.device.api.ibv_dereg_mr)(self.raw) };
    }
}
