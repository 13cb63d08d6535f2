//! Where a device reports the requests that it has carried out.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::rc::Rc;

use crate::device::Device;
use crate::library::{Error, created};
use crate::raw;

/// The most completions that one poll takes.
const AT_ONCE: usize = 16;

pub struct CompletionQueue {
    pub(crate) device: Rc<Device>,
    pub(crate) raw: *mut raw::ibv_cq,
    poll: raw::PollCq,
}

impl CompletionQueue {
    pub fn new(device: &Rc<Device>, entries: u32) -> Result<Rc<Self>, Error> {
        let create = device.api.ibv_create_cq;
        // SAFETY: the context is live, no channel is needed, and every provider fills in `poll_cq`.
        unsafe {
            let raw = create(device.context, entries as c_int, null_mut(), null_mut(), 0);
            let raw = created("ibv_create_cq", raw)?;
            let poll = (*device.context).ops[raw::POLL_CQ];
            let poll = std::mem::transmute::<usize, raw::PollCq>(poll);
            Ok(Rc::new(Self { device: device.clone(), raw, poll }))
        }
    }

    /// Gives `done` the id of each completion that has come, and says whether any had. After an
    /// error, the queue pair that had it takes no more requests.
    #[inline(always)]
    pub fn poll(&self, mut done: impl FnMut(u64)) -> Result<bool, Error> {
        let mut completions = [MaybeUninit::<raw::ibv_wc>::uninit(); AT_ONCE];
        // SAFETY: the queue is live, and there is room for so many.
        let count = unsafe { (self.poll)(self.raw, AT_ONCE as _, completions.as_mut_ptr().cast()) };
        if count < 0 {
            return Err(Error::Call { call: "ibv_poll_cq", errno: libc::EIO });
        }
        for completion in &completions[..count as usize] {
            let completion = completion.as_ptr();
            // SAFETY: the library sets these fields of every completion.
            unsafe {
                if (*completion).status != raw::IBV_WC_SUCCESS {
                    return Err(self.failure((*completion).status, (*completion).vendor_err));
                }
                done((*completion).wr_id);
            }
        }
        Ok(count > 0)
    }

    #[cold]
    fn failure(&self, status: u32, vendor: u32) -> Error {
        // SAFETY: every status has a static text.
        let words = unsafe { CStr::from_ptr((self.device.api.ibv_wc_status_str)(status)) };
        Error::Completion { status: words.to_string_lossy().into_owned(), vendor }
    }
}

impl Drop for CompletionQueue {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its queue pairs have kept it alive.
        unsafe { (self.device.api.ibv_destroy_cq)(self.raw) };
    }
}
