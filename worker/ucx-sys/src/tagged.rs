//! Two-sided messages, which are matched by their tags.

use std::ffi::c_void;
use std::rc::Rc;

use crate::endpoint::{check, pending};
use crate::library::Error;
use crate::raw::*;
use crate::worker::{Address, Worker};

/// A message that is not complete yet.
pub struct Request(*mut c_void);

/// Where a message lies.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub len: usize,
    /// It is of the same kind of memory as the worker's buffer, and not just of the host's.
    pub like_buffer: bool,
}

/// The connection lasts as long as its worker.
pub struct Sender {
    worker: Rc<Worker>,
    raw: Handle,
}

impl Sender {
    /// # Safety
    /// As for [`Endpoint::connect`](crate::Endpoint::connect).
    pub unsafe fn connect(worker: &Rc<Worker>, address: &Address) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the address.
        Ok(Self { worker: worker.clone(), raw: unsafe { worker.endpoint(address) }? })
    }

    /// # Safety
    /// `from` must be valid, and be left alone until the request is complete.
    #[inline(always)]
    pub unsafe fn send(&self, tag: u64, from: Region) -> Result<Option<Request>, Error> {
        let send = self.worker.ucx.api.ucp_tag_send_nbx;
        // SAFETY: the endpoint is live, and the caller vouches for the rest.
        let outcome = unsafe {
            send(self.raw, from.address as _, from.len, tag, &self.worker.parameters(from))
        };
        Ok(pending("ucp_tag_send_nbx", outcome)?.map(Request))
    }
}

impl Worker {
    #[inline(always)]
    fn parameters(&self, region: Region) -> ucp_request_param_t {
        let memory_type = if region.like_buffer { self.memory_type } else { UCS_MEMORY_TYPE_HOST };
        ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_MEMORY_TYPE,
            memory_type,
            ..Default::default()
        }
    }

    /// # Safety
    /// As for [`Sender::send`].
    #[inline(always)]
    pub unsafe fn receive(&self, tag: u64, into: Region) -> Result<Option<Request>, Error> {
        let receive = self.ucx.api.ucp_tag_recv_nbx;
        // SAFETY: the worker is live, and the caller vouches for the rest.
        let outcome = unsafe {
            receive(self.raw, into.address as _, into.len, tag, u64::MAX, &self.parameters(into))
        };
        Ok(pending("ucp_tag_recv_nbx", outcome)?.map(Request))
    }

    /// Makes progress, drops the last of `requests` for as long as it is complete, and says whether none is left.
    ///
    /// # Safety
    /// They must be this worker's.
    #[inline(always)]
    pub unsafe fn test(&self, requests: &mut Vec<Request>) -> Result<bool, Error> {
        self.progress();
        while let Some(&Request(request)) = requests.last() {
            // SAFETY: UCX gave out the request, and it is freed once, after its last use.
            unsafe {
                let status = (self.ucx.api.ucp_request_check_status)(request);
                if status == UCS_INPROGRESS {
                    return Ok(false);
                }
                requests.pop();
                (self.ucx.api.ucp_request_free)(request);
                check("a UCP message", status)?;
            }
        }
        Ok(true)
    }

    /// # Safety
    /// `request` must be one of this worker's receives.
    pub unsafe fn cancel(&self, request: Request) {
        // SAFETY: the request is live until it is freed here.
        unsafe {
            (self.ucx.api.ucp_request_cancel)(self.raw, request.0);
            (self.ucx.api.ucp_request_free)(request.0);
        }
    }
}
