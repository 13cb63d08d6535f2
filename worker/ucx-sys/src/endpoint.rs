//! One-sided operations on another worker's buffer.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

use dylib::{Failed, call};

use crate::library::{Error, Ucx, printed};
use crate::raw::*;
use crate::worker::{Address, Worker};

/// `ucp_atomic_op_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add = 0,
    Swap = 1,
    CompareSwap = 2,
    And = 3,
    Or = 4,
    Xor = 5,
}

/// The connection itself lasts as long as its worker, whose end closes it without waiting for the peer.
pub struct Endpoint {
    ucx: &'static Ucx,
    worker: Rc<Worker>,
    raw: Handle,
    key: Handle,
    buffer: u64,
    transfer: ucp_request_param_t,
    /// The requests of operations that are not complete here yet.
    pending: Vec<*mut c_void>,
    /// Something was issued that brings no answer, so only a flush shows that it has arrived.
    unanswered: bool,
}

impl Endpoint {
    /// # Safety
    /// `address` must be unchanged from the [`Worker::map`] of a worker that outlives the endpoint,
    /// in any process. UCX parses it without a length, so it cannot be checked.
    pub unsafe fn connect(worker: &Rc<Worker>, address: &Address) -> Result<Self, Error> {
        let ucx = worker.ucx;
        // SAFETY: the caller vouches for the address.
        let raw = unsafe { worker.endpoint(address) }?;
        let mut key = null_mut();
        // SAFETY: and for its key.
        unsafe { call!(ucx.api, ucp_ep_rkey_unpack(raw, address.key.as_ptr(), &mut key)) }?;
        let transfer = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_MEMORY_TYPE,
            memory_type: worker.memory_type,
            ..Default::default()
        };
        let worker = worker.clone();
        let buffer = address.buffer;
        Ok(Self { ucx, worker, raw, key, buffer, transfer, pending: Vec::new(), unanswered: true })
    }

    /// An atomic on the word of type `W` at `offset`. For `CompareSwap`, `operand` is the value to
    /// compare and `reply` holds the new one. `Swap` needs a `reply` too.
    ///
    /// # Safety
    /// The word must be of 4 or 8 bytes, aligned and inside the buffer. The endpoint must be kept,
    /// and both pointers be left alone, until [`Self::complete`].
    #[inline(always)]
    pub unsafe fn atomic<W>(
        &mut self,
        op: Atomic,
        offset: u64,
        operand: *const W,
        reply: Option<*mut W>,
    ) -> Result<(), Error> {
        let parameters = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_DATATYPE
                | UCP_OP_ATTR_FIELD_MEMORY_TYPE
                | reply.map_or(0, |_| UCP_OP_ATTR_FIELD_REPLY_BUFFER),
            datatype: (size_of::<W>() as u64) << UCP_DATATYPE_SHIFT,
            reply_buffer: reply.map_or(0, |reply| reply as usize),
            memory_type: UCS_MEMORY_TYPE_HOST,
            ..Default::default()
        };
        self.unanswered |= reply.is_none();
        let call = self.ucx.api.ucp_atomic_op_nbx;
        // SAFETY: the handles are live, and the caller vouches for the rest.
        self.track("ucp_atomic_op_nbx", unsafe {
            call(
                self.raw,
                op as i32,
                operand.cast(),
                1,
                self.buffer + offset,
                self.key,
                &parameters,
            )
        })
    }

    /// # Safety
    /// Both ranges must be inside their workers' buffers. The endpoint must be kept, and they be
    /// left alone, until [`Self::complete`].
    #[inline(always)]
    pub unsafe fn put(&mut self, from: *const u8, offset: u64, len: usize) -> Result<(), Error> {
        self.unanswered = true;
        let call = self.ucx.api.ucp_put_nbx;
        // SAFETY: the handles are live, and the caller vouches for the rest.
        self.track("ucp_put_nbx", unsafe {
            call(self.raw, from, len, self.buffer + offset, self.key, &self.transfer)
        })
    }

    /// # Safety
    /// As for [`Self::put`].
    #[inline(always)]
    pub unsafe fn get(&mut self, to: *mut u8, offset: u64, len: usize) -> Result<(), Error> {
        let call = self.ucx.api.ucp_get_nbx;
        // SAFETY: the handles are live, and the caller vouches for the rest.
        self.track("ucp_get_nbx", unsafe {
            call(self.raw, to, len, self.buffer + offset, self.key, &self.transfer)
        })
    }

    /// Waits until everything issued is complete at both ends, calling `idle` between polls.
    #[inline]
    pub fn complete(&mut self, idle: impl Fn()) -> Result<(), Error> {
        let api = &self.ucx.api;
        if std::mem::take(&mut self.unanswered) {
            // SAFETY: the endpoint is live.
            self.track("ucp_ep_flush_nbx", unsafe {
                (api.ucp_ep_flush_nbx)(self.raw, &ucp_request_param_t::default())
            })?;
        }
        let mut outcome = Ok(());
        for request in self.pending.drain(..) {
            // SAFETY: UCX gave out the request, and it is freed once, after its last use.
            unsafe {
                let mut status = (api.ucp_request_check_status)(request);
                while status == UCS_INPROGRESS {
                    self.worker.progress();
                    status = (api.ucp_request_check_status)(request);
                    if status == UCS_INPROGRESS {
                        idle();
                    }
                }
                (api.ucp_request_free)(request);
                outcome = outcome.and(check("a UCP operation", status));
            }
        }
        outcome
    }

    /// Finishes connecting, which UCX otherwise leaves to the first operation. False if `give_up` says
    /// so first; the worker must then not be dropped, as UCX 1.13 aborts on a connection that is half made.
    pub fn shake_hands(&mut self, give_up: impl Fn() -> bool) -> Result<bool, Error> {
        let api = &self.ucx.api;
        // SAFETY: the endpoint is live, and so are the requests until `complete` frees them.
        unsafe {
            let flush = (api.ucp_ep_flush_nbx)(self.raw, &ucp_request_param_t::default());
            self.track("ucp_ep_flush_nbx", flush)?;
            while self
                .pending
                .iter()
                .any(|&request| (api.ucp_request_check_status)(request) == UCS_INPROGRESS)
            {
                if give_up() {
                    return Ok(false);
                }
                self.worker.progress();
            }
        }
        self.unanswered = false;
        self.complete(|| ()).map(|()| true)
    }

    #[inline(always)]
    fn track(&mut self, call: &'static str, outcome: StatusOrRequest) -> Result<(), Error> {
        self.pending.extend(pending(call, outcome)?);
        Ok(())
    }

    /// What `ucp_ep_print_info` says: among other things, a line for each lane.
    pub fn description(&self) -> String {
        // SAFETY: the endpoint is live.
        printed(|stream| unsafe { (self.ucx.api.ucp_ep_print_info)(self.raw, stream) })
    }
}

/// The request of an operation that has not ended yet.
#[inline(always)]
pub(crate) fn pending(
    call: &'static str,
    outcome: StatusOrRequest,
) -> Result<Option<*mut c_void>, Error> {
    if (isize::from(UCS_ERR_LAST)..=0).contains(&(outcome as isize)) {
        return check(call, outcome as Status).map(|()| None);
    }
    Ok(Some(outcome))
}

#[inline(always)]
pub(crate) fn check(call: &'static str, status: Status) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Failed { call, status: status.into() }.into()) }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // SAFETY: the key is ours, and its worker is still live.
        unsafe { (self.ucx.api.ucp_rkey_destroy)(self.key) };
    }
}
