//! MPI's single messages.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use anyhow::Result;
use mpi::ffi::{self, MPI_Comm, MPI_Request};

use super::rma::{BYTE, calls};
use super::window::call;
use crate::comm::Comm;
use crate::transport::host::{HostMessages, Message, Tag};

pub struct MpiMessages {
    /// For timed messages, and for the others, whose receive from any source would slow the matching.
    comms: [Comm; 2],
}

impl MpiMessages {
    /// Collective.
    pub fn new(world: &Comm) -> Self {
        Self { comms: [(); 2].map(|()| world.split(Some(0)).expect("every PE is a member")) }
    }

    /// The peer, the tag and the communicator.
    #[inline(always)]
    fn envelope(&self, message: &Message) -> (c_int, c_int, MPI_Comm) {
        let is_timed = matches!(message.tag, Tag::Data | Tag::Answer);
        (message.peer as c_int, message.tag as c_int, self.comms[usize::from(!is_timed)].raw())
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
        calls(message.len, |done, count| {
            let from = (message.address + done) as _;
            // SAFETY: the caller vouches for the memory.
            push(requests, |to| unsafe { call!(MPI_Isend(from, count, BYTE, peer, tag, comm, to)) })
        })
    }

    #[inline(always)]
    unsafe fn receive(&mut self, message: Message, requests: &mut Vec<MPI_Request>) -> Result<()> {
        let (peer, tag, comm) = self.envelope(&message);
        calls(message.len, |done, count| {
            let into = (message.address + done) as _;
            // SAFETY: the caller vouches for the memory.
            push(requests, |to| unsafe {
                let peer =
                    if message.tag == Tag::Announcement { ffi::RSMPI_ANY_SOURCE } else { peer };
                call!(MPI_Irecv(into, count, BYTE, peer, tag, comm, to))
            })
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
        calls(message.len, |done, count| {
            let at = message.address + done;
            // SAFETY: the caller vouches for the memory.
            unsafe {
                match sends {
                    true => call!(MPI_Send(at as _, count, BYTE, peer, tag, comm)),
                    false => call!(MPI_Recv(
                        at as _,
                        count,
                        BYTE,
                        peer,
                        tag,
                        comm,
                        ffi::RSMPI_STATUS_IGNORE
                    )),
                }
            }
        })
    }

    fn cancel(&mut self, mut requests: Vec<MPI_Request>) {
        // SAFETY: the requests are live. An error here changes no result.
        requests.iter_mut().for_each(|request| _ = unsafe { ffi::MPI_Cancel(request) });
        let _ = self.wait(&mut requests);
    }
}
