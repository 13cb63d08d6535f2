//! What a library with two-sided messages provides: single sends and receives.

use anyhow::Result;
use bench_defs::pairs::Pair;

use crate::comm::Comm;
use crate::{heartbeat, idle};

/// Messages from one peer with one tag arrive in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Data,
    Answer,
    UnexpectedData,
    UnexpectedAnswer,
    /// It is received from any peer.
    Announcement,
}

/// One message, in this PE's memory.
#[derive(Clone, Copy)]
pub struct Message {
    pub peer: u32,
    pub tag: Tag,
    pub address: u64,
    pub len: u64,
    /// It lies in the transport's buffer, which may be a GPU's, and not elsewhere on the host.
    pub in_buffer: bool,
}

/// A library's single messages.
pub trait HostMessages {
    type Request;
    /// It may wait for one message before it knows of the next.
    const CAN_BLOCK: bool = true;

    /// As [`Transport::pair_up`](crate::Transport::pair_up).
    fn pair_up(&mut self, _world: &Comm, _flows: &[Pair]) {}

    /// # Safety
    /// The message's memory must be valid, and be left alone until `requests` are complete.
    unsafe fn send(&mut self, message: Message, requests: &mut Vec<Self::Request>) -> Result<()>;

    /// # Safety
    /// As for [`Self::send`].
    unsafe fn receive(&mut self, message: Message, requests: &mut Vec<Self::Request>)
    -> Result<()>;

    /// Makes progress, and says whether all `requests` are complete, which leaves none.
    fn test(&mut self, requests: &mut Vec<Self::Request>) -> Result<bool>;

    fn wait(&mut self, requests: &mut Vec<Self::Request>) -> Result<()> {
        while !self.test(requests)? {
            heartbeat::polled();
            idle::spin();
        }
        Ok(())
    }

    /// Sends or receives one message, and waits for that. `spare` is empty, and may be used meanwhile.
    ///
    /// # Safety
    /// The message's memory must be valid.
    #[inline(always)]
    unsafe fn blocking(
        &mut self,
        sends: bool,
        message: Message,
        spare: &mut Vec<Self::Request>,
    ) -> Result<()> {
        // SAFETY: the wait follows.
        unsafe { if sends { self.send(message, spare) } else { self.receive(message, spare) } }?;
        self.wait(spare)
    }

    /// Gives up receives that nothing will match.
    fn cancel(&mut self, requests: Vec<Self::Request>);
}
