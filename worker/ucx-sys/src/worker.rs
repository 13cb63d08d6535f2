//! A UCP context with its one worker and one mapped buffer.

use std::ptr::null_mut;

use crate::raw::{self, Handle, Masked};
use crate::{API_VERSION, Config, Error, Ucx};

/// What another process needs to reach a worker's buffer.
pub struct Address {
    pub worker: Vec<u8>,
    pub key: Vec<u8>,
    pub buffer: u64,
}

pub struct Worker {
    pub(crate) ucx: &'static Ucx,
    pub(crate) raw: Handle,
    pub(crate) memory_type: u32,
    context: Handle,
    memory: Handle,
}

impl Worker {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let ucx = config.ucx;
        let mut worker = Self {
            ucx,
            raw: null_mut(),
            memory_type: raw::MEMORY_HOST,
            context: null_mut(),
            memory: null_mut(),
        };
        let features = Masked::new(
            raw::PARAM_FEATURES,
            raw::FEATURE_RMA | raw::FEATURE_AMO32 | raw::FEATURE_AMO64,
        );
        let (major, minor) = API_VERSION;
        // SAFETY: the parameters and the configuration are live.
        unsafe {
            ucx.check(
                "ucp_init",
                (ucx.api.ucp_init_version)(
                    major,
                    minor,
                    &features,
                    config.raw,
                    &mut worker.context,
                ),
            )?;
            ucx.check(
                "ucp_worker_create",
                (ucx.api.ucp_worker_create)(worker.context, &Masked::new(0, 0), &mut worker.raw),
            )?;
        }
        Ok(worker)
    }

    pub fn takes_cuda_memory(&self) -> Result<bool, Error> {
        let mut attributes =
            raw::ContextAttr { field_mask: raw::ATTR_MEMORY_TYPES, ..Default::default() };
        // SAFETY: the context is live, and only the field in the mask is written.
        self.ucx.check("ucp_context_query", unsafe {
            (self.ucx.api.ucp_context_query)(self.context, &mut attributes)
        })?;
        Ok(attributes.memory_types & (1 << raw::MEMORY_CUDA) != 0)
    }

    /// Maps the worker's buffer: CUDA memory at `cuda`, or else host memory that UCX allocates.
    ///
    /// # Safety
    /// It may be called once, and `bytes` at `cuda` must stay allocated until the worker is dropped.
    pub unsafe fn map(&mut self, bytes: usize, cuda: Option<u64>) -> Result<Address, Error> {
        let (ucx, api) = (self.ucx, &self.ucx.api);
        self.memory_type = if cuda.is_some() { raw::MEMORY_CUDA } else { raw::MEMORY_HOST };
        let parameters = raw::MemMapParams {
            field_mask: raw::MAP_ADDRESS | raw::MAP_LENGTH | raw::MAP_FLAGS | raw::MAP_MEMORY_TYPE,
            address: cuda.unwrap_or(0),
            length: bytes,
            flags: if cuda.is_some() { 0 } else { raw::MAP_ALLOCATE },
            prot: 0,
            memory_type: self.memory_type,
        };
        let mut attributes = Masked::new(raw::MEM_ATTR_ADDRESS, 0);
        let (mut blob, mut length) = (null_mut(), 0);
        // SAFETY: the handles are live, and each blob is copied before it is released.
        unsafe {
            ucx.check(
                "ucp_mem_map",
                (api.ucp_mem_map)(self.context, &parameters, &mut self.memory),
            )?;
            ucx.check("ucp_mem_query", (api.ucp_mem_query)(self.memory, &mut attributes))?;
            ucx.check(
                "ucp_rkey_pack",
                (api.ucp_rkey_pack)(self.context, self.memory, &mut blob, &mut length),
            )?;
            let key = std::slice::from_raw_parts(blob, length).to_vec();
            (api.ucp_rkey_buffer_release)(blob);
            ucx.check(
                "ucp_worker_get_address",
                (api.ucp_worker_get_address)(self.raw, &mut blob, &mut length),
            )?;
            let worker = std::slice::from_raw_parts(blob, length).to_vec();
            (api.ucp_worker_release_address)(self.raw, blob);
            Ok(Address { worker, key, buffer: cuda.unwrap_or(attributes.first) })
        }
    }

    /// Advances this process's operations, and serves those of others.
    #[inline]
    pub fn progress(&self) {
        // SAFETY: the worker is live.
        unsafe { (self.ucx.api.ucp_worker_progress)(self.raw) };
    }

    /// Orders the operations issued so far before all later ones.
    #[inline]
    pub fn fence(&self) -> Result<(), Error> {
        // SAFETY: the worker is live.
        self.ucx.check("ucp_worker_fence", unsafe { (self.ucx.api.ucp_worker_fence)(self.raw) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let api = &self.ucx.api;
        // SAFETY: each handle is live or null, and every endpoint holds a reference to its worker.
        unsafe {
            if !self.raw.is_null() {
                (api.ucp_worker_destroy)(self.raw);
            }
            if !self.memory.is_null() {
                (api.ucp_mem_unmap)(self.context, self.memory);
            }
            if !self.context.is_null() {
                (api.ucp_cleanup)(self.context);
            }
        }
    }
}
