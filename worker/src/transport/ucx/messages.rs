//! UCP's tagged messages.

use std::rc::Rc;

use anyhow::Result;
use ucx_sys::{Address, Region, Request, Sender, Worker};

use crate::transport::host::{HostMessages, Message, Tag};

pub struct UcxMessages {
    worker: Rc<Worker>,
    rank: u32,
    /// By rank, with the connection once there is one.
    peers: Vec<(Address, Option<Sender>)>,
}

impl UcxMessages {
    /// # Safety
    /// The `addresses` must be those of the PEs' workers, which stay until this is dropped on all.
    pub unsafe fn new(worker: Rc<Worker>, rank: u32, addresses: &[Address]) -> Self {
        Self {
            worker,
            rank,
            peers: addresses.iter().map(|address| (address.clone(), None)).collect(),
        }
    }
}

/// A tag names its sender, unless any may send it.
#[inline(always)]
fn tag(tag: Tag, sender: u32) -> u64 {
    (tag as u64) << 32 | u64::from(if tag == Tag::Announcement { 0 } else { sender })
}

#[inline(always)]
fn region(message: Message) -> Region {
    Region { address: message.address, len: message.len as usize, like_buffer: message.in_buffer }
}

impl HostMessages for UcxMessages {
    type Request = Request;

    #[inline(always)]
    unsafe fn send(&mut self, message: Message, requests: &mut Vec<Request>) -> Result<()> {
        let (address, connection) = &mut self.peers[message.peer as usize];
        // SAFETY: the callers of this and of `new` vouch for the memory and the address.
        unsafe {
            let sender = match connection {
                Some(sender) => sender,
                None => connection.insert(Sender::connect(&self.worker, address)?),
            };
            requests.extend(sender.send(tag(message.tag, self.rank), region(message))?);
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn receive(&mut self, message: Message, requests: &mut Vec<Request>) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        requests.extend(unsafe {
            self.worker.receive(tag(message.tag, message.peer), region(message))
        }?);
        Ok(())
    }

    #[inline(always)]
    fn test(&mut self, requests: &mut Vec<Request>) -> Result<bool> {
        // SAFETY: a process has one worker at a time.
        Ok(unsafe { self.worker.test(requests) }?)
    }

    fn cancel(&mut self, requests: Vec<Request>) {
        // SAFETY: as above.
        requests.into_iter().for_each(|request| unsafe { self.worker.cancel(request) });
    }
}
