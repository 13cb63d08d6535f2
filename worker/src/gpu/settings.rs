//! What a library or a kernel can change in a context, and so leave behind for the next benchmark.
//!
//! NVSHMEM and UCX set `CU_CTX_SYNC_MEMOPS` for good, which makes every synchronous fill wait for the
//! GPU. The driver raises the stack's limit for a kernel that needs it, and keeps the memory.

use super::sys::{CUctx_flags, CUlimit};
use super::{CudaError, cu, cu_get};

const LIMITS: [CUlimit; 3] = [
    CUlimit::CU_LIMIT_STACK_SIZE,
    CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY,
    CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE,
];

#[derive(Debug)]
pub struct Settings {
    flags: u32,
    /// `None` where the card has no such limit.
    limits: [Option<usize>; LIMITS.len()],
}

impl Settings {
    /// Those of the current context.
    pub fn read() -> Result<Self, CudaError> {
        // SAFETY: the call has no preconditions.
        let flags = unsafe { cu_get!(cuCtxGetFlags(_)) }?;
        // SAFETY: likewise.
        let limits = LIMITS.map(|limit| unsafe { cu_get!(cuCtxGetLimit(_, limit)) }.ok());
        // Host mapping is always on, and is not a flag to set.
        Ok(Self { flags: flags & !(CUctx_flags::CU_CTX_MAP_HOST as u32), limits })
    }

    /// The same, but every synchronous memory operation is complete when it returns.
    pub fn with_synchronous_memory(&self) -> Self {
        Self { flags: self.flags | CUctx_flags::CU_CTX_SYNC_MEMOPS as u32, ..*self }
    }

    /// Gives them to the current context.
    pub fn apply(&self) -> Result<(), CudaError> {
        let present = Self::read()?;
        if present.flags != self.flags {
            // SAFETY: the driver checks the flags.
            unsafe { cu!(cuCtxSetFlags(self.flags)) }?;
        }
        for ((limit, wanted), present) in LIMITS.into_iter().zip(self.limits).zip(present.limits) {
            if let Some(value) = wanted.filter(|_| wanted != present) {
                // SAFETY: the driver checks the value.
                unsafe { cu!(cuCtxSetLimit(limit, value)) }?;
            }
        }
        Ok(())
    }
}
