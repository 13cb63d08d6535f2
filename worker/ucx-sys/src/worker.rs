//! A UCP context with its one worker and one mapped buffer.

use std::ptr::null_mut;

use dylib::call;

use crate::config::Config;
use crate::library::{API_VERSION, Error, Ucx};
use crate::raw::*;

/// What another process needs to reach a worker's buffer.
#[derive(Clone)]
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
    /// Only one that is made `with_messages` can send or receive any.
    pub fn new(config: &Config, with_messages: bool) -> Result<Self, Error> {
        let ucx = config.ucx;
        let mut worker = Self {
            ucx,
            raw: null_mut(),
            memory_type: UCS_MEMORY_TYPE_HOST,
            context: null_mut(),
            memory: null_mut(),
        };
        let features = ucp_params_t {
            field_mask: UCP_PARAM_FIELD_FEATURES,
            features: UCP_FEATURE_RMA
                | UCP_FEATURE_AMO32
                | UCP_FEATURE_AMO64
                | if with_messages { UCP_FEATURE_TAG } else { 0 },
            ..Default::default()
        };
        let (major, minor) = API_VERSION;
        let api = &ucx.api;
        // SAFETY: the parameters and the configuration are live.
        unsafe {
            call!(api, ucp_init_version(major, minor, &features, config.raw, &mut worker.context))?;
            call!(api, ucp_worker_create(worker.context, &Default::default(), &mut worker.raw))?;
        }
        Ok(worker)
    }

    pub fn takes_cuda_memory(&self) -> Result<bool, Error> {
        let field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
        let mut attributes = ucp_context_attr_t { field_mask, ..Default::default() };
        // SAFETY: the context is live, and only the field in the mask is written.
        unsafe { call!(self.ucx.api, ucp_context_query(self.context, &mut attributes)) }?;
        Ok(attributes.memory_types & (1 << UCS_MEMORY_TYPE_CUDA) != 0)
    }

    /// Maps the worker's buffer: CUDA memory at `cuda`, or else host memory that UCX allocates.
    ///
    /// # Safety
    /// It may be called once, and `bytes` at `cuda` must stay allocated until the worker is dropped.
    pub unsafe fn map(&mut self, bytes: usize, cuda: Option<u64>) -> Result<Address, Error> {
        let api = &self.ucx.api;
        self.memory_type = if cuda.is_some() { UCS_MEMORY_TYPE_CUDA } else { UCS_MEMORY_TYPE_HOST };
        let parameters = ucp_mem_map_params_t {
            field_mask: UCP_MEM_MAP_PARAM_FIELD_ADDRESS
                | UCP_MEM_MAP_PARAM_FIELD_LENGTH
                | UCP_MEM_MAP_PARAM_FIELD_FLAGS
                | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
            address: cuda.unwrap_or(0),
            length: bytes,
            flags: if cuda.is_some() { 0 } else { UCP_MEM_MAP_ALLOCATE },
            memory_type: self.memory_type,
            ..Default::default()
        };
        let field_mask = UCP_MEM_ATTR_FIELD_ADDRESS;
        let mut attributes = ucp_mem_attr_t { field_mask, ..Default::default() };
        let (mut blob, mut length) = (null_mut(), 0);
        // SAFETY: the handles are live, and each blob is copied before it is released.
        unsafe {
            call!(api, ucp_mem_map(self.context, &parameters, &mut self.memory))?;
            call!(api, ucp_mem_query(self.memory, &mut attributes))?;
            call!(api, ucp_rkey_pack(self.context, self.memory, &mut blob, &mut length))?;
            let key = std::slice::from_raw_parts(blob, length).to_vec();
            (api.ucp_rkey_buffer_release)(blob);
            call!(api, ucp_worker_get_address(self.raw, &mut blob, &mut length))?;
            let worker = std::slice::from_raw_parts(blob, length).to_vec();
            (api.ucp_worker_release_address)(self.raw, blob);
            Ok(Address { worker, key, buffer: cuda.unwrap_or(attributes.address) })
        }
    }

    /// # Safety
    /// `address` must be unchanged from another worker's [`Self::map`].
    pub(crate) unsafe fn endpoint(&self, address: &Address) -> Result<Handle, Error> {
        let parameters = ucp_ep_params_t {
            field_mask: UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
            address: address.worker.as_ptr(),
            ..Default::default()
        };
        let mut raw = null_mut();
        // SAFETY: the worker is live, and the caller vouches for the address.
        unsafe { call!(self.ucx.api, ucp_ep_create(self.raw, &parameters, &mut raw)) }?;
        Ok(raw)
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
        Ok(unsafe { call!(self.ucx.api, ucp_worker_fence(self.raw)) }?)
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
