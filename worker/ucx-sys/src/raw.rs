//! Declarations that mirror `ucp/api/ucp.h`. UCX uses only the fields named in a structure's mask,
//! but some calls copy the whole of it, so there is room for those that are left out.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Handle = *mut c_void;
/// A packed C enum.
pub type Status = i8;
/// Null when the operation is complete, a small negative status, or a request.
pub type StatusOrRequest = *mut c_void;

dylib::binding! {
    const UCS_INPROGRESS: Status = 1;
    const UCS_ERR_LAST: Status = -100;
    const UCS_CONFIG_PRINT_CONFIG: c_uint = 1 << 0;
    const UCS_MEMORY_TYPE_HOST: c_uint = 0;
    const UCS_MEMORY_TYPE_CUDA: c_uint = 1;
    const UCP_PARAM_FIELD_FEATURES: u64 = 1 << 0;
    const UCP_FEATURE_TAG: u64 = 1 << 0;
    const UCP_FEATURE_RMA: u64 = 1 << 1;
    const UCP_FEATURE_AMO32: u64 = 1 << 2;
    const UCP_FEATURE_AMO64: u64 = 1 << 3;
    const UCP_ATTR_FIELD_MEMORY_TYPES: u64 = 1 << 2;
    const UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1 << 0;
    const UCP_MEM_MAP_PARAM_FIELD_ADDRESS: u64 = 1 << 0;
    const UCP_MEM_MAP_PARAM_FIELD_LENGTH: u64 = 1 << 1;
    const UCP_MEM_MAP_PARAM_FIELD_FLAGS: u64 = 1 << 2;
    const UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE: u64 = 1 << 4;
    const UCP_MEM_MAP_ALLOCATE: c_uint = 1 << 1;
    const UCP_MEM_ATTR_FIELD_ADDRESS: u64 = 1 << 0;
    const UCP_OP_ATTR_FIELD_DATATYPE: u32 = 1 << 3;
    const UCP_OP_ATTR_FIELD_REPLY_BUFFER: u32 = 1 << 5;
    const UCP_OP_ATTR_FIELD_MEMORY_TYPE: u32 = 1 << 6;
    const UCP_DATATYPE_SHIFT: u32 = 3;

    struct ucp_params_t { field_mask: u64, features: u64, rest: [u64; 62] }
    struct ucp_worker_params_t { field_mask: u64, rest: [u64; 63] }
    struct ucp_ep_params_t { field_mask: u64, address: *const u8, rest: [u64; 62] }
    struct ucp_mem_attr_t { field_mask: u64, address: u64, rest: [u64; 62] }
    struct ucp_context_attr_t {
        field_mask: u64, request_size: usize, thread_mode: c_uint, memory_types: u64, rest: [u64; 60],
    }
    struct ucp_mem_map_params_t {
        field_mask: u64, address: u64, length: usize, flags: c_uint, prot: c_uint,
        memory_type: c_uint, rest: [u64; 59],
    }
    struct ucp_request_param_t {
        op_attr_mask: u32, flags: u32, request: usize, cb: usize, datatype: u64, user_data: usize,
        reply_buffer: usize, memory_type: c_uint, recv_info: usize, memh: usize, rest: [u64; 3],
    }

    fn ucp_get_version(*mut c_uint, *mut c_uint, *mut c_uint);
    fn ucs_status_string(Status) -> *const c_char;
    fn ucp_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
    fn ucp_config_modify(Handle, *const c_char, *const c_char) -> Status;
    fn ucp_config_print(Handle, *mut libc::FILE, *const c_char, c_uint);
    fn ucp_config_release(Handle);
    fn ucp_init_version(c_uint, c_uint, *const ucp_params_t, Handle, *mut Handle) -> Status;
    fn ucp_cleanup(Handle);
    fn ucp_context_query(Handle, *mut ucp_context_attr_t) -> Status;
    fn ucp_worker_create(Handle, *const ucp_worker_params_t, *mut Handle) -> Status;
    fn ucp_worker_destroy(Handle);
    fn ucp_worker_get_address(Handle, *mut *mut u8, *mut usize) -> Status;
    fn ucp_worker_release_address(Handle, *mut u8);
    fn ucp_worker_progress(Handle) -> c_uint;
    fn ucp_worker_fence(Handle) -> Status;
    fn ucp_mem_map(Handle, *const ucp_mem_map_params_t, *mut Handle) -> Status;
    fn ucp_mem_query(Handle, *mut ucp_mem_attr_t) -> Status;
    fn ucp_mem_unmap(Handle, Handle) -> Status;
    fn ucp_rkey_pack(Handle, Handle, *mut *mut u8, *mut usize) -> Status;
    fn ucp_rkey_buffer_release(*mut u8);
    fn ucp_rkey_destroy(Handle);
    fn ucp_ep_create(Handle, *const ucp_ep_params_t, *mut Handle) -> Status;
    fn ucp_ep_rkey_unpack(Handle, *const u8, *mut Handle) -> Status;
    fn ucp_ep_print_info(Handle, *mut libc::FILE);
    fn ucp_ep_flush_nbx(Handle, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_atomic_op_nbx(Handle, c_int, *const c_void, usize, u64, Handle, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_put_nbx(Handle, *const u8, usize, u64, Handle, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_get_nbx(Handle, *mut u8, usize, u64, Handle, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_tag_send_nbx(Handle, *const u8, usize, u64, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_tag_recv_nbx(Handle, *mut u8, usize, u64, u64, *const ucp_request_param_t) -> StatusOrRequest;
    fn ucp_request_cancel(Handle, *mut c_void);
    fn ucp_request_check_status(*mut c_void) -> Status;
    fn ucp_request_free(*mut c_void);
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::{has_header, need_wheel, skip};

    use crate::endpoint::Atomic;

    fn check(includes: &[std::path::PathBuf]) {
        let mut claims = super::claims();
        claims.value("UCS_OK", 0);
        claims.value("ucp_dt_make_contig(8)", 8 << super::UCP_DATATYPE_SHIFT);
        for (name, op) in [
            ("ADD", Atomic::Add),
            ("SWAP", Atomic::Swap),
            ("CSWAP", Atomic::CompareSwap),
            ("AND", Atomic::And),
            ("OR", Atomic::Or),
            ("XOR", Atomic::Xor),
        ] {
            claims.value(&format!("UCP_ATOMIC_OP_{name}"), op as i128);
        }
        claims.hold_for("#include <ucp/api/ucp.h>", includes);
    }

    #[test]
    fn the_binding_matches_the_system_s_header() {
        if has_header("ucp/api/ucp.h") {
            check(&[]);
        } else {
            skip::<()>("libucx-dev is not installed");
        }
    }

    #[test]
    fn the_binding_matches_the_wheel_s_header() {
        let Some(include) = need_wheel("venv", "libucx/include") else { return };
        check(&[include]);
    }
}
