//! One operation for a send queue.

use std::ffi::{c_int, c_uint};

use crate::raw::{self, Target};

/// A range of this process's registered memory.
#[derive(Clone, Copy)]
pub struct Local {
    pub address: u64,
    pub len: u32,
    pub key: u32,
}

/// A place in the peer's registered memory.
#[derive(Clone, Copy, Default)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Local {
    /// With how many entries it is listed: some devices take a length of 0 for 2 GiB.
    #[inline(always)]
    pub(crate) fn listed(self) -> (raw::ibv_sge, c_int) {
        let entry = raw::ibv_sge { addr: self.address, length: self.len, lkey: self.key };
        (entry, c_int::from(self.len > 0))
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    pub(crate) raw: raw::ibv_send_wr,
    pub(crate) local: raw::ibv_sge,
}

impl Request {
    #[inline(always)]
    fn new(opcode: c_uint, local: Local, wr: Target) -> Self {
        let (local, num_sge) = local.listed();
        Self { raw: raw::ibv_send_wr { opcode, wr, num_sge, ..Default::default() }, local }
    }

    /// To the next receive that the peer has posted.
    #[inline(always)]
    pub fn send(from: Local) -> Self {
        Self::new(raw::IBV_WR_SEND, from, Target { rdma: raw::wr_rdma::default() })
    }

    #[inline(always)]
    pub fn write(from: Local, to: Remote) -> Self {
        let rdma = raw::wr_rdma { remote_addr: to.address, rkey: to.key };
        Self::new(raw::IBV_WR_RDMA_WRITE, from, Target { rdma })
    }

    #[inline(always)]
    pub fn read(to: Local, from: Remote) -> Self {
        let rdma = raw::wr_rdma { remote_addr: from.address, rkey: from.key };
        Self::new(raw::IBV_WR_RDMA_READ, to, Target { rdma })
    }

    #[inline(always)]
    pub fn fetch_add(answer: Local, word: Remote, value: u64) -> Self {
        let Remote { address: remote_addr, key: rkey } = word;
        let atomic = raw::wr_atomic { remote_addr, compare_add: value, swap: 0, rkey };
        Self::new(raw::IBV_WR_ATOMIC_FETCH_AND_ADD, answer, Target { atomic })
    }

    #[inline(always)]
    pub fn compare_swap(answer: Local, word: Remote, compare: u64, swap: u64) -> Self {
        let Remote { address: remote_addr, key: rkey } = word;
        let atomic = raw::wr_atomic { remote_addr, compare_add: compare, swap, rkey };
        Self::new(raw::IBV_WR_ATOMIC_CMP_AND_SWP, answer, Target { atomic })
    }

    /// The CPU copies so little data into the queue, which saves the device a trip to memory.
    #[inline(always)]
    pub fn inline_up_to(mut self, bytes: u32) -> Self {
        if self.local.length <= bytes {
            self.raw.send_flags |= raw::IBV_SEND_INLINE;
        }
        self
    }

    /// It starts only when the reads and atomics before it in its queue are complete.
    #[inline(always)]
    pub fn set_fence(&mut self) {
        self.raw.send_flags |= raw::IBV_SEND_FENCE;
    }

    /// The bytes that it moves.
    #[inline(always)]
    pub fn bytes(&self) -> u32 {
        self.local.length
    }
}
