//! The library, and a group's calls.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::ptr::null_mut;
use std::rc::Rc;

use dylib::{Failed, call};

use crate::raw::{Api, Handle, ncclSum, ncclUint8, ncclUniqueId};

pub type UniqueId = [u8; 128];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] dylib::Error),
    #[error("{call}: {words}")]
    Call { call: &'static str, words: String },
}

pub struct Nccl {
    api: Api,
}

impl Nccl {
    /// # Safety
    /// `file` must be NCCL, if it exists.
    pub unsafe fn load(file: &Path) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the file.
        Ok(Self { api: unsafe { Api::load(file, "") }? })
    }

    /// Such as `2.28.9`.
    pub fn version(&self) -> Result<String, Error> {
        let mut code = 0;
        // SAFETY: the integer is live.
        self.explain(unsafe { call!(self.api, ncclGetVersion(&mut code)) })?;
        Ok(format!("{}.{}.{}", code / 10000, code / 100 % 100, code % 100))
    }

    /// For one member of a new group to make, and to give to the others.
    pub fn unique_id(&self) -> Result<UniqueId, Error> {
        let mut id = ncclUniqueId::default();
        // SAFETY: the id is live.
        self.explain(unsafe { call!(self.api, ncclGetUniqueId(&mut id)) })?;
        Ok(id.internal)
    }

    #[inline(always)]
    fn explain(&self, outcome: Result<(), Failed>) -> Result<(), Error> {
        outcome.map_err(|Failed { call, status }| {
            // SAFETY: both give static texts, the second without a communicator too.
            let [kind, last] = unsafe {
                [(self.api.ncclGetErrorString)(status), (self.api.ncclGetLastError)(null_mut())]
                    .map(|text| CStr::from_ptr(text).to_string_lossy())
            };
            Error::Call { call, words: if last.is_empty() { kind } else { last }.trim().into() }
        })
    }
}

/// What one call works on, in a GPU's memory.
#[derive(Clone, Copy)]
pub struct Elements {
    pub input: u64,
    pub output: u64,
    /// For each rank, where the collective divides its data among them.
    pub count: usize,
    pub datatype: c_int,
}

/// One end of a message, in a GPU's memory.
#[derive(Clone, Copy)]
pub struct Message {
    pub sends: bool,
    pub peer: u32,
    pub address: u64,
    pub bytes: u64,
}

/// Its calls are queued on one stream. Dropping it gives up those that are not complete.
pub struct Communicator {
    library: Rc<Nccl>,
    raw: Handle,
    stream: Handle,
}

/// Each of these needs its ranges to be valid, and to be left alone until the stream has got past the call.
#[allow(clippy::missing_safety_doc)]
impl Communicator {
    /// Returns once all `ranks` have called it.
    ///
    /// # Safety
    /// `id` must be from [`Nccl::unique_id`]. `stream` must be of the current CUDA context, and outlive this.
    pub unsafe fn join(
        library: &Rc<Nccl>,
        id: UniqueId,
        rank: u32,
        ranks: u32,
        stream: Handle,
    ) -> Result<Self, Error> {
        let mut raw = null_mut();
        let id = ncclUniqueId { internal: id };
        // SAFETY: the caller vouches for the id.
        let joined = unsafe {
            call!(library.api, ncclCommInitRank(&mut raw, ranks as c_int, id, rank as c_int))
        };
        library.explain(joined)?;
        Ok(Self { library: library.clone(), raw, stream })
    }

    /// Gives the error that a queued call has met, if there is one.
    pub fn check(&self) -> Result<(), Error> {
        let mut status = 0;
        // SAFETY: the handle and the integer are live.
        let asked =
            unsafe { call!(self.library.api, ncclCommGetAsyncError(self.raw, &mut status)) };
        let failed = Failed { call: "a queued call of NCCL", status };
        self.library.explain(asked.and(if status == 0 { Ok(()) } else { Err(failed) }))
    }

    pub unsafe fn all_reduce(&self, of: Elements) -> Result<(), Error> {
        let Elements { input, output, count, datatype } = of;
        // SAFETY: the caller vouches for the ranges.
        self.library.explain(unsafe {
            call!(
                self.library.api,
                ncclAllReduce(
                    input as _,
                    output as _,
                    count,
                    datatype,
                    ncclSum,
                    self.raw,
                    self.stream
                )
            )
        })
    }

    pub unsafe fn all_gather(&self, of: Elements) -> Result<(), Error> {
        let Elements { input, output, count, datatype } = of;
        // SAFETY: the caller vouches for the ranges.
        self.library.explain(unsafe {
            call!(
                self.library.api,
                ncclAllGather(input as _, output as _, count, datatype, self.raw, self.stream)
            )
        })
    }

    pub unsafe fn reduce_scatter(&self, of: Elements) -> Result<(), Error> {
        let Elements { input, output, count, datatype } = of;
        // SAFETY: the caller vouches for the ranges.
        self.library.explain(unsafe {
            call!(
                self.library.api,
                ncclReduceScatter(
                    input as _,
                    output as _,
                    count,
                    datatype,
                    ncclSum,
                    self.raw,
                    self.stream
                )
            )
        })
    }

    /// From rank 0.
    pub unsafe fn broadcast(&self, of: Elements) -> Result<(), Error> {
        let Elements { input, output, count, datatype } = of;
        // SAFETY: the caller vouches for the ranges.
        self.library.explain(unsafe {
            call!(
                self.library.api,
                ncclBroadcast(input as _, output as _, count, datatype, 0, self.raw, self.stream)
            )
        })
    }

    /// As one group, so that none waits for another. Those to or from one rank are matched in order.
    pub unsafe fn exchange(
        &self,
        messages: impl IntoIterator<Item = Message>,
    ) -> Result<(), Error> {
        let api = &self.library.api;
        // SAFETY: the caller vouches for the ranges.
        self.library.explain(unsafe {
            let post = |Message { sends, peer, address, bytes }| {
                let at = address as Handle;
                let count = bytes as usize;
                let peer = peer as c_int;
                match sends {
                    true => call!(api, ncclSend(at, count, ncclUint8, peer, self.raw, self.stream)),
                    false => {
                        call!(api, ncclRecv(at, count, ncclUint8, peer, self.raw, self.stream))
                    }
                }
            };
            let listed =
                call!(api, ncclGroupStart()).and_then(|()| messages.into_iter().try_for_each(post));
            listed.and(call!(api, ncclGroupEnd()))
        })
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. Unlike destroying it, this waits for no other rank.
        unsafe { (self.library.api.ncclCommAbort)(self.raw) };
    }
}
