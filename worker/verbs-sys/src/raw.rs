//! Declarations that mirror `infiniband/verbs.h`. Posting and polling are inline functions there,
//! which call through the table in a device's context.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Handle = *mut c_void;
pub type PollCq = unsafe extern "C" fn(*mut ibv_cq, c_int, *mut ibv_wc) -> c_int;
pub type PostSend =
    unsafe extern "C" fn(*mut ibv_qp, *mut ibv_send_wr, *mut *mut ibv_send_wr) -> c_int;
pub type PostRecv =
    unsafe extern "C" fn(*mut ibv_qp, *mut ibv_recv_wr, *mut *mut ibv_recv_wr) -> c_int;

/// Indices into `ibv_context::ops`.
pub const POLL_CQ: usize = 11;
pub const POST_SEND: usize = 25;
pub const POST_RECV: usize = 26;

/// `ibv_send_wr::wr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Target {
    pub rdma: wr_rdma,
    pub atomic: wr_atomic,
}

dylib::binding! {
    const IBV_TRANSPORT_IB: c_int = 0;
    const IBV_ATOMIC_NONE: c_uint = 0;
    const IBV_PORT_ACTIVE: c_uint = 4;
    const IBV_LINK_LAYER_ETHERNET: u8 = 2;
    const IBV_QPF_GRH_REQUIRED: u8 = 1;
    const IBV_GID_TYPE_ROCE_V2: u32 = 2;
    const IBV_MTU_256: c_uint = 1;
    const IBV_ACCESS_LOCAL_WRITE: c_uint = 1 << 0;
    const IBV_ACCESS_REMOTE_WRITE: c_uint = 1 << 1;
    const IBV_ACCESS_REMOTE_READ: c_uint = 1 << 2;
    const IBV_ACCESS_REMOTE_ATOMIC: c_uint = 1 << 3;
    const IBV_ACCESS_RELAXED_ORDERING: c_uint = 1 << 20;
    const IBV_QPT_RC: c_uint = 2;
    const IBV_QPS_INIT: c_uint = 1;
    const IBV_QPS_RTR: c_uint = 2;
    const IBV_QPS_RTS: c_uint = 3;
    const IBV_QPS_ERR: c_uint = 6;
    const IBV_QP_STATE: c_int = 1 << 0;
    const IBV_QP_ACCESS_FLAGS: c_int = 1 << 3;
    const IBV_QP_PKEY_INDEX: c_int = 1 << 4;
    const IBV_QP_PORT: c_int = 1 << 5;
    const IBV_QP_AV: c_int = 1 << 7;
    const IBV_QP_PATH_MTU: c_int = 1 << 8;
    const IBV_QP_TIMEOUT: c_int = 1 << 9;
    const IBV_QP_RETRY_CNT: c_int = 1 << 10;
    const IBV_QP_RNR_RETRY: c_int = 1 << 11;
    const IBV_QP_RQ_PSN: c_int = 1 << 12;
    const IBV_QP_MAX_QP_RD_ATOMIC: c_int = 1 << 13;
    const IBV_QP_MIN_RNR_TIMER: c_int = 1 << 15;
    const IBV_QP_SQ_PSN: c_int = 1 << 16;
    const IBV_QP_MAX_DEST_RD_ATOMIC: c_int = 1 << 17;
    const IBV_QP_DEST_QPN: c_int = 1 << 20;
    const IBV_WR_RDMA_WRITE: c_uint = 0;
    const IBV_WR_SEND: c_uint = 2;
    const IBV_WR_RDMA_READ: c_uint = 4;
    const IBV_WR_ATOMIC_CMP_AND_SWP: c_uint = 5;
    const IBV_WR_ATOMIC_FETCH_AND_ADD: c_uint = 6;
    const IBV_SEND_FENCE: c_uint = 1 << 0;
    const IBV_SEND_SIGNALED: c_uint = 1 << 1;
    const IBV_SEND_INLINE: c_uint = 1 << 3;
    const IBV_WC_SUCCESS: c_uint = 0;

    struct ibv_device {
        _ops: [usize; 2], node_type: c_int, transport_type: c_int, name: [c_char; 64],
        dev_name: [c_char; 64], dev_path: [c_char; 256], ibdev_path: [c_char; 256],
    }
    struct ibv_context { device: *mut ibv_device, ops: [usize; 32], rest: [u64; 16] }
    struct ibv_device_attr {
        fw_ver: [c_char; 64], node_guid: u64, sys_image_guid: u64, max_mr_size: u64, page_size_cap: u64,
        vendor_id: u32, vendor_part_id: u32, hw_ver: u32, max_qp: c_int, max_qp_wr: c_int,
        device_cap_flags: c_uint, max_sge: c_int, max_sge_rd: c_int, max_cq: c_int, max_cqe: c_int,
        max_mr: c_int, max_pd: c_int, max_qp_rd_atom: c_int, max_ee_rd_atom: c_int,
        max_res_rd_atom: c_int, max_qp_init_rd_atom: c_int, max_ee_init_rd_atom: c_int,
        atomic_cap: c_uint, max_ee: c_int, max_rdd: c_int, max_mw: c_int, max_raw_ipv6_qp: c_int,
        max_raw_ethy_qp: c_int, max_mcast_grp: c_int, max_mcast_qp_attach: c_int,
        max_total_mcast_qp_attach: c_int, max_ah: c_int, max_fmr: c_int, max_map_per_fmr: c_int,
        max_srq: c_int, max_srq_wr: c_int, max_srq_sge: c_int, max_pkeys: u16, local_ca_ack_delay: u8,
        phys_port_cnt: u8,
    }
    struct ibv_port_attr {
        state: c_uint, max_mtu: c_uint, active_mtu: c_uint, gid_tbl_len: c_int, port_cap_flags: u32,
        max_msg_sz: u32, bad_pkey_cntr: u32, qkey_viol_cntr: u32, pkey_tbl_len: u16, lid: u16,
        sm_lid: u16, lmc: u8, max_vl_num: u8, sm_sl: u8, subnet_timeout: u8, init_type_reply: u8,
        active_width: u8, active_speed: u8, phys_state: u8, link_layer: u8, flags: u8, rest: [u32; 8],
    }
    struct ibv_gid_entry { gid: [u64; 2], gid_index: u32, port_num: u32, gid_type: u32, ndev_ifindex: u32 }
    struct ibv_mr {
        context: *mut ibv_context, pd: Handle, addr: u64, length: usize, handle: u32, lkey: u32, rkey: u32,
    }
    struct ibv_cq { context: *mut ibv_context, rest: [u64; 24] }
    struct ibv_wc { wr_id: u64, status: c_uint, opcode: c_uint, vendor_err: u32, rest: [u32; 7] }
    struct ibv_qp {
        context: *mut ibv_context, qp_context: Handle, pd: Handle, send_cq: *mut ibv_cq,
        recv_cq: *mut ibv_cq, srq: Handle, handle: u32, qp_num: u32, rest: [u64; 24],
    }
    struct ibv_qp_cap {
        max_send_wr: u32, max_recv_wr: u32, max_send_sge: u32, max_recv_sge: u32, max_inline_data: u32,
    }
    struct ibv_qp_init_attr {
        qp_context: Handle, send_cq: *mut ibv_cq, recv_cq: *mut ibv_cq, srq: Handle, cap: ibv_qp_cap,
        qp_type: c_uint, sq_sig_all: c_int,
    }
    struct ibv_global_route { dgid: [u64; 2], flow_label: u32, sgid_index: u8, hop_limit: u8, traffic_class: u8 }
    struct ibv_ah_attr {
        grh: ibv_global_route, dlid: u16, sl: u8, src_path_bits: u8, static_rate: u8, is_global: u8,
        port_num: u8,
    }
    struct ibv_qp_attr {
        qp_state: c_uint, cur_qp_state: c_uint, path_mtu: c_uint, path_mig_state: c_uint, qkey: u32,
        rq_psn: u32, sq_psn: u32, dest_qp_num: u32, qp_access_flags: c_uint, cap: ibv_qp_cap,
        ah_attr: ibv_ah_attr, alt_ah_attr: ibv_ah_attr, pkey_index: u16, alt_pkey_index: u16,
        en_sqd_async_notify: u8, sq_draining: u8, max_rd_atomic: u8, max_dest_rd_atomic: u8,
        min_rnr_timer: u8, port_num: u8, timeout: u8, retry_cnt: u8, rnr_retry: u8, rest: [u32; 8],
    }
    struct ibv_sge { addr: u64, length: u32, lkey: u32 }
    struct wr_rdma { remote_addr: u64, rkey: u32 }
    struct wr_atomic { remote_addr: u64, compare_add: u64, swap: u64, rkey: u32 }
    struct ibv_send_wr {
        wr_id: u64, next: *mut ibv_send_wr, sg_list: *mut ibv_sge, num_sge: c_int, opcode: c_uint,
        send_flags: c_uint, imm_data: u32, wr: Target, rest: [u64; 7],
    }
    struct ibv_recv_wr { wr_id: u64, next: *mut ibv_recv_wr, sg_list: *mut ibv_sge, num_sge: c_int }

    fn ibv_get_device_list(*mut c_int) -> *mut *mut ibv_device;
    fn ibv_free_device_list(*mut *mut ibv_device);
    fn ibv_open_device(*mut ibv_device) -> *mut ibv_context;
    fn ibv_close_device(*mut ibv_context) -> c_int;
    fn ibv_query_device(*mut ibv_context, *mut ibv_device_attr) -> c_int;
    fn ibv_query_port(*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
    fn _ibv_query_gid_ex(*mut ibv_context, u32, u32, *mut ibv_gid_entry, u32, usize) -> c_int;
    fn ibv_alloc_pd(*mut ibv_context) -> Handle;
    fn ibv_dealloc_pd(Handle) -> c_int;
    fn ibv_reg_mr_iova2(Handle, *mut c_void, usize, u64, c_uint) -> *mut ibv_mr;
    fn ibv_reg_dmabuf_mr(Handle, u64, usize, u64, c_int, c_uint) -> *mut ibv_mr;
    fn ibv_dereg_mr(*mut ibv_mr) -> c_int;
    fn ibv_create_cq(*mut ibv_context, c_int, Handle, Handle, c_int) -> *mut ibv_cq;
    fn ibv_destroy_cq(*mut ibv_cq) -> c_int;
    fn ibv_create_qp(Handle, *mut ibv_qp_init_attr) -> *mut ibv_qp;
    fn ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, c_int) -> c_int;
    fn ibv_destroy_qp(*mut ibv_qp) -> c_int;
    fn ibv_wc_status_str(c_uint) -> *const c_char;
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::{has_header, skip};

    use super::*;

    #[test]
    fn the_binding_matches_the_header() {
        if !has_header("infiniband/verbs.h") {
            skip::<()>("libibverbs-dev is not installed");
            return;
        }
        let mut claims = claims();
        for (name, index) in
            [("poll_cq", POLL_CQ), ("post_send", POST_SEND), ("post_recv", POST_RECV)]
        {
            let offset = index * size_of::<usize>();
            claims.value(&format!("offsetof(ibv_context_ops, {name})"), offset as i128);
        }
        // Completions come in an array.
        claims.value("sizeof(ibv_wc)", size_of::<ibv_wc>() as i128);
        claims.value("IBV_MTU_4096 - IBV_MTU_256", 4);
        let header = "#include <infiniband/verbs.h>\n\
                      using wr_rdma = decltype(ibv_send_wr::wr.rdma);\n\
                      using wr_atomic = decltype(ibv_send_wr::wr.atomic);";
        claims.hold_for(header, &[]);
    }
}
