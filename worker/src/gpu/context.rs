//! A GPU's primary context, the one that NVSHMEM and UCX use too.

use super::sys::{CUcontext, CUresult};
use super::{CudaError, Device, Settings, cu, cu_get};

/// It lasts as long as the process: other libraries hold on to it, and exit frees it sooner.
#[derive(Clone, Copy, Debug)]
pub struct CudaContext {
    pub device: &'static Device,
    pub raw: CUcontext,
}

impl CudaContext {
    /// Also makes it current.
    pub fn of(device: &'static Device) -> Result<Self, CudaError> {
        // SAFETY: the call has no preconditions.
        let raw = unsafe { cu_get!(cuDevicePrimaryCtxRetain(_, device.raw)) }?;
        let context = Self { device, raw };
        context.make_current()?;
        let settings = Settings::read()?;
        device.first_settings.get_or_init(|| settings);
        Ok(context)
    }

    /// Undoes what earlier work has done to its [`Settings`]. No transport may be open on it.
    pub fn restore_settings(self) -> Result<(), CudaError> {
        self.make_current()?;
        self.device.first_settings.get().map_or(Ok(()), Settings::apply)
    }

    /// Makes it the one that this thread's driver calls act on.
    pub fn make_current(self) -> Result<(), CudaError> {
        // SAFETY: the context is never released.
        unsafe { cu!(cuCtxSetCurrent(self.raw)) }
    }

    pub fn free_bytes(self) -> Result<u64, CudaError> {
        self.make_current()?;
        let mut total = 0;
        // SAFETY: both pointers are to live integers.
        unsafe { cu_get!(cuMemGetInfo_v2(_, &mut total)) }.map(|free| free as u64)
    }

    /// Lets its kernels and copies use the memory of `peer` directly, where the hardware allows it.
    pub fn open_peer(self, peer: Self) -> Result<(), CudaError> {
        if !self.device.reaches(peer.device) {
            return Ok(());
        }
        self.make_current()?;
        // SAFETY: neither context is ever released.
        match unsafe { cu!(cuCtxEnablePeerAccess(peer.raw, 0)) } {
            Err(error) if error.is(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            outcome => outcome,
        }
    }

    /// Blocks until all of its streams are idle.
    pub fn synchronize(self) -> Result<(), CudaError> {
        self.make_current()?;
        // SAFETY: the call has no preconditions.
        unsafe { cu!(cuCtxSynchronize()) }
    }
}
