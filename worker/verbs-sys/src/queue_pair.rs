//! One end of a reliable connection.

use std::ffi::c_int;
use std::net::Ipv6Addr;
use std::ptr::null_mut;
use std::rc::Rc;

use dylib::call;

use crate::completion::CompletionQueue;
use crate::library::{Error, created};
use crate::raw::{self, ibv_qp_attr};
use crate::request::{Local, Request};

/// No call tells how much a device takes inline, so these are tried in turn.
const INLINE_BYTES: [u32; 4] = [220, 96, 32, 0];
/// A packet is sent again after 4.096 us times two to this power, which is 67 ms.
const TIMEOUT: u8 = 14;
/// The most that there can be. For a receiver that is not ready, it means without end.
const RETRIES: u8 = 7;
/// 0.64 ms.
const NOT_READY_PAUSE: u8 = 12;
const HOP_LIMIT: u8 = 64;

/// The other end, and the way to it.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub queue_pair: u32,
    /// Of each end's first packet. It has 24 bits.
    pub sequence_number: u32,
    pub lid: u16,
    pub global: Option<GlobalRoute>,
    /// In bytes: a power of two from 256 to 4096.
    pub mtu: u32,
    /// The reads and atomics that this end may have under way.
    pub reads: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct GlobalRoute {
    pub own_gid_index: u8,
    pub peer_gid: Ipv6Addr,
    pub traffic_class: u8,
}

pub struct QueuePair {
    completions: Rc<CompletionQueue>,
    raw: *mut raw::ibv_qp,
    post: raw::PostSend,
    port: u8,
    /// The longest write that may be inline.
    pub inline_bytes: u32,
}

impl QueuePair {
    /// Its queues hold so many requests and receives.
    pub fn new(
        completions: &Rc<CompletionQueue>,
        port: u8,
        [sends, receives]: [u32; 2],
    ) -> Result<Self, Error> {
        let device = &completions.device;
        let create = |inline_bytes| {
            let cap = raw::ibv_qp_cap {
                max_send_wr: sends,
                max_recv_wr: receives,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: inline_bytes,
            };
            let mut attributes = raw::ibv_qp_init_attr {
                send_cq: completions.raw,
                recv_cq: completions.raw,
                cap,
                qp_type: raw::IBV_QPT_RC,
                ..Default::default()
            };
            // SAFETY: the domain and the queue are live, and every provider fills in `post_send`.
            unsafe {
                let raw = (device.api.ibv_create_qp)(device.domain, &mut attributes);
                let raw = created("ibv_create_qp", raw)?;
                let post = (*device.context).ops[raw::POST_SEND];
                let post = std::mem::transmute::<usize, raw::PostSend>(post);
                Ok(Self { completions: completions.clone(), raw, post, port, inline_bytes })
            }
        };
        let [most, fewer @ ..] = INLINE_BYTES;
        let try_fewer = |tried: Result<Self, Error>, bytes| tried.or_else(|_| create(bytes));
        let queue_pair = fewer.into_iter().fold(create(most), try_fewer)?;
        let attributes = ibv_qp_attr {
            qp_state: raw::IBV_QPS_INIT,
            port_num: port,
            qp_access_flags: device.remote_access(),
            ..Default::default()
        };
        let fields = raw::IBV_QP_PKEY_INDEX | raw::IBV_QP_PORT | raw::IBV_QP_ACCESS_FLAGS;
        queue_pair.modify(attributes, fields)?;
        Ok(queue_pair)
    }

    pub fn number(&self) -> u32 {
        // SAFETY: the handle is live.
        unsafe { (*self.raw).qp_num }
    }

    /// Makes it ready to receive, and then to send.
    pub fn connect(&self, peer: &Peer) -> Result<(), Error> {
        let mut address =
            raw::ibv_ah_attr { dlid: peer.lid, port_num: self.port, ..Default::default() };
        if let Some(route) = peer.global {
            let gid = route.peer_gid.to_bits();
            address.is_global = 1;
            address.grh = raw::ibv_global_route {
                dgid: [(gid >> 64) as u64, gid as u64].map(u64::to_be),
                flow_label: 0,
                sgid_index: route.own_gid_index,
                hop_limit: HOP_LIMIT,
                traffic_class: route.traffic_class,
            };
        }
        let attributes = ibv_qp_attr {
            qp_state: raw::IBV_QPS_RTR,
            ah_attr: address,
            path_mtu: raw::IBV_MTU_256 + (peer.mtu / 256).max(1).ilog2(),
            dest_qp_num: peer.queue_pair,
            rq_psn: peer.sequence_number,
            max_dest_rd_atomic: self.completions.device.limits.reads_served,
            min_rnr_timer: NOT_READY_PAUSE,
            ..Default::default()
        };
        let path = raw::IBV_QP_AV | raw::IBV_QP_PATH_MTU | raw::IBV_QP_DEST_QPN;
        let receiving =
            raw::IBV_QP_RQ_PSN | raw::IBV_QP_MAX_DEST_RD_ATOMIC | raw::IBV_QP_MIN_RNR_TIMER;
        self.modify(attributes, path | receiving)?;

        let attributes = ibv_qp_attr {
            qp_state: raw::IBV_QPS_RTS,
            sq_psn: peer.sequence_number,
            max_rd_atomic: peer.reads,
            timeout: TIMEOUT,
            retry_cnt: RETRIES,
            rnr_retry: RETRIES,
            ..Default::default()
        };
        let sending = raw::IBV_QP_SQ_PSN | raw::IBV_QP_MAX_QP_RD_ATOMIC;
        let retrying = raw::IBV_QP_TIMEOUT | raw::IBV_QP_RETRY_CNT | raw::IBV_QP_RNR_RETRY;
        self.modify(attributes, sending | retrying)
    }

    /// Gives up whatever is under way.
    pub fn abort(&self) -> Result<(), Error> {
        self.modify(ibv_qp_attr { qp_state: raw::IBV_QPS_ERR, ..Default::default() }, 0)
    }

    fn modify(&self, mut attributes: ibv_qp_attr, fields: c_int) -> Result<(), Error> {
        let api = self.completions.device.api;
        let fields = fields | raw::IBV_QP_STATE;
        // SAFETY: the handle is live, and the library checks the attributes.
        Ok(unsafe { call!(api, ibv_modify_qp(self.raw, &mut attributes, fields)) }?)
    }

    /// Hands `chain` to the device at once. One completion with `id` tells that all of it is done.
    ///
    /// # Safety
    /// Each local range must be left alone until then, and be readable by the CPU if it is inline.
    #[inline(always)]
    pub unsafe fn post(&mut self, chain: &mut [Request], id: u64) -> Result<(), Error> {
        let mut next: *mut raw::ibv_send_wr = null_mut();
        for request in chain.iter_mut().rev() {
            if next.is_null() {
                request.raw.wr_id = id;
                request.raw.send_flags |= raw::IBV_SEND_SIGNALED;
            }
            request.raw.sg_list = &raw mut request.local;
            request.raw.next = next;
            next = &raw mut request.raw;
        }
        // SAFETY: the library has copied the chain when it returns. The caller vouches for the ranges.
        match unsafe { (self.post)(self.raw, next, &mut null_mut()) } {
            0 => Ok(()),
            errno => Err(Error::Call { call: "ibv_post_send", errno: errno.abs() }),
        }
    }

    /// Gives one of the peer's sends its place. It completes with `id`.
    ///
    /// # Safety
    /// The range must be left alone until then.
    #[inline(always)]
    pub unsafe fn receive(&mut self, to: Local, id: u64) -> Result<(), Error> {
        let (mut entry, num_sge) = to.listed();
        let mut request =
            raw::ibv_recv_wr { wr_id: id, next: null_mut(), sg_list: &raw mut entry, num_sge };
        // SAFETY: every provider fills in `post_recv`, which copies the request. The caller vouches for the range.
        let errno = unsafe {
            let post = (*self.completions.device.context).ops[raw::POST_RECV];
            std::mem::transmute::<usize, raw::PostRecv>(post)(
                self.raw,
                &mut request,
                &mut null_mut(),
            )
        };
        match errno {
            0 => Ok(()),
            errno => Err(Error::Call { call: "ibv_post_recv", errno: errno.abs() }),
        }
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (self.completions.device.api.ibv_destroy_qp)(self.raw) };
    }
}
