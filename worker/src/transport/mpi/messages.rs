//! MPI's single messages.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use anyhow::Result;
use mpi::ffi::{self, MPI_Comm, MPI_Request};

use super::large::call_moving;
use super::rma::BYTE;
use super::window::call;
use crate::comm::Comm;
use crate::transport::host::{HostMessages, Message, Tag};

pub struct MpiMessages {
    /// For timed messages, and for the others, whose receive from any source would slow the matching.
    comms: [MPI_Comm; 2],
    _owners: [Comm; 2],
}

impl MpiMessages {
    /// Collective.
    pub fn new(world: &Comm) -> Self {
        let owners = [(); 2].map(|()| world.split(Some(0)).expect("every PE is a member"));
        Self { comms: owners.each_ref().map(Comm::raw), _owners: owners }
    }

    /// The peer, the tag and the communicator.
    #[inline(always)]
    fn envelope(&self, message: &Message) -> (c_int, c_int, MPI_Comm) {
        let is_timed = matches!(message.tag, Tag::Data | Tag::Answer);
        (message.peer as c_int, message.tag as c_int, self.comms[usize::from(!is_timed)])
    }
}

/// Starts a request with `start`, and adds it.
#[inline(always)]
fn push(
    requests: &mut Vec<MPI_Request>,
    start: impl FnOnce(*mut MPI_Request) -> Result<()>,
) -> Result<()> {
    let mut request = MaybeUninit::uninit();
    start(request.as_mut_ptr())?;
    // SAFETY: a call that succeeds has set it.
    requests.push(unsafe { request.assume_init() });
    Ok(())
}

impl HostMessages for MpiMessages {
    type Request = MPI_Request;

    #[inline(always)]
    unsafe fn send(&mut self, message: Message, requests: &mut Vec<MPI_Request>) -> Result<()> {
        let (peer, tag, comm) = self.envelope(&message);
        let from = message.address as *const c_void;
        // SAFETY: the caller vouches for the memory.
        push(requests, |to| unsafe {
            let byte = BYTE;
            call_moving!(n = message.len, byte, MPI_Isend(from, n, byte, peer, tag, comm, to))
        })
    }

    #[inline(always)]
    unsafe fn receive(&mut self, message: Message, requests: &mut Vec<MPI_Request>) -> Result<()> {
        let (peer, tag, comm) = self.envelope(&message);
        let into = message.address as *mut c_void;
        // SAFETY: the caller vouches for the memory.
        push(requests, |to| unsafe {
            let peer = if message.tag == Tag::Announcement { ffi::RSMPI_ANY_SOURCE } else { peer };
            let byte = BYTE;
            call_moving!(n = message.len, byte, MPI_Irecv(into, n, byte, peer, tag, comm, to))
        })
    }

    fn test(&mut self, requests: &mut Vec<MPI_Request>) -> Result<bool> {
        let count = requests.len() as c_int;
        let mut done = 0;
        // SAFETY: the requests are live.
        unsafe {
            call!(MPI_Testall(count, requests.as_mut_ptr(), &mut done, ffi::RSMPI_STATUSES_IGNORE))
        }?;
        if done != 0 {
            requests.clear();
        }
        Ok(done != 0)
    }

    #[inline(always)]
    fn wait(&mut self, requests: &mut Vec<MPI_Request>) -> Result<()> {
        let count = requests.len() as c_int;
        // SAFETY: the requests are live.
        unsafe { call!(MPI_Waitall(count, requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE)) }?;
        requests.clear();
        Ok(())
    }

    #[inline(always)]
    unsafe fn blocking(
        &mut self,
        sends: bool,
        message: Message,
        _: &mut Vec<MPI_Request>,
    ) -> Result<()> {
        let (peer, tag, comm) = self.envelope(&message);
        let at = message.address as *mut c_void;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let byte = BYTE;
            if sends {
                return call_moving!(n = message.len, byte, MPI_Send(at, n, byte, peer, tag, comm));
            }
            let status = ffi::RSMPI_STATUS_IGNORE;
            call_moving!(n = message.len, byte, MPI_Recv(at, n, byte, peer, tag, comm, status))
        }
    }

    fn cancel(&mut self, mut requests: Vec<MPI_Request>) {
        // SAFETY: the requests are live. An error here changes no result.
        requests.iter_mut().for_each(|request| _ = unsafe { ffi::MPI_Cancel(request) });
        let _ = self.wait(&mut requests);
    }
}
