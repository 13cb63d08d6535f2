//! Declarations that mirror `ucp/api/ucp.h`. UCX reads only the fields named in a structure's mask,
//! so each structure ends with the last field that linkgauge uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Handle = *mut c_void;
/// A packed C enum.
pub type Status = i8;
/// Null when the operation is complete, a small negative status, or a request.
pub type StatusOrRequest = *mut c_void;

pub const OK: Status = 0;
pub const IN_PROGRESS: Status = 1;
pub const LAST_ERROR: Status = -100;

pub const PRINT_CONFIG: c_uint = 1 << 0;
pub const PARAM_FEATURES: u64 = 1 << 0;
pub const FEATURE_RMA: u64 = 1 << 1;
pub const FEATURE_AMO32: u64 = 1 << 2;
pub const FEATURE_AMO64: u64 = 1 << 3;
pub const ATTR_MEMORY_TYPES: u64 = 1 << 2;
pub const EP_REMOTE_ADDRESS: u64 = 1 << 0;
pub const MAP_ADDRESS: u64 = 1 << 0;
pub const MAP_LENGTH: u64 = 1 << 1;
pub const MAP_FLAGS: u64 = 1 << 2;
pub const MAP_MEMORY_TYPE: u64 = 1 << 4;
pub const MAP_ALLOCATE: c_uint = 1 << 1;
pub const MEM_ATTR_ADDRESS: u64 = 1 << 0;
pub const OP_DATATYPE: u32 = 1 << 3;
pub const OP_REPLY_BUFFER: u32 = 1 << 5;
pub const OP_MEMORY_TYPE: u32 = 1 << 6;
pub const MEMORY_HOST: c_uint = 0;
pub const MEMORY_CUDA: c_uint = 1;
pub const DATATYPE_SHIFT: u32 = 3;

/// `ucp_params_t`, `ucp_worker_params_t`, `ucp_ep_params_t` and `ucp_mem_attr_t` all begin with a
/// mask and one word. The rest is padding, as some calls copy the whole structure.
#[repr(C)]
pub struct Masked {
    pub field_mask: u64,
    pub first: u64,
    rest: [u64; 62],
}

impl Masked {
    pub fn new(field_mask: u64, first: u64) -> Self {
        Self { field_mask, first, rest: [0; 62] }
    }
}

#[repr(C)]
#[derive(Default)]
pub struct ContextAttr {
    pub field_mask: u64,
    pub request_size: usize,
    pub thread_mode: c_uint,
    pub memory_types: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct MemMapParams {
    pub field_mask: u64,
    pub address: u64,
    pub length: usize,
    pub flags: c_uint,
    pub prot: c_uint,
    pub memory_type: c_uint,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RequestParam {
    pub op_attr_mask: u32,
    pub flags: u32,
    pub request: usize,
    pub cb: usize,
    pub datatype: u64,
    pub user_data: usize,
    pub reply_buffer: usize,
    pub memory_type: c_uint,
    pub recv_info: usize,
    pub memh: usize,
}

macro_rules! api {
    ($(fn $name:ident($($argument:ty),*) $(-> $output:ty)?;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $output)?,)*
            _library: libloading::Library,
        }

        impl Api {
            pub fn load(file: &str) -> Result<Self, libloading::Error> {
                // SAFETY: UCX's initialisers may run at any time, and these are its functions' signatures.
                unsafe {
                    let library = libloading::Library::new(file)?;
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library })
                }
            }
        }
    };
}

api! {
    fn ucs_status_string(Status) -> *const c_char;
    fn ucp_get_version(*mut c_uint, *mut c_uint, *mut c_uint);
    fn ucp_config_read(*const c_char, *const c_char, *mut Handle) -> Status;
    fn ucp_config_modify(Handle, *const c_char, *const c_char) -> Status;
    fn ucp_config_print(Handle, *mut libc::FILE, *const c_char, c_uint);
    fn ucp_config_release(Handle);
    fn ucp_init_version(c_uint, c_uint, *const Masked, Handle, *mut Handle) -> Status;
    fn ucp_cleanup(Handle);
    fn ucp_context_query(Handle, *mut ContextAttr) -> Status;
    fn ucp_worker_create(Handle, *const Masked, *mut Handle) -> Status;
    fn ucp_worker_destroy(Handle);
    fn ucp_worker_get_address(Handle, *mut *mut u8, *mut usize) -> Status;
    fn ucp_worker_release_address(Handle, *mut u8);
    fn ucp_worker_progress(Handle) -> c_uint;
    fn ucp_worker_fence(Handle) -> Status;
    fn ucp_mem_map(Handle, *const MemMapParams, *mut Handle) -> Status;
    fn ucp_mem_query(Handle, *mut Masked) -> Status;
    fn ucp_mem_unmap(Handle, Handle) -> Status;
    fn ucp_rkey_pack(Handle, Handle, *mut *mut u8, *mut usize) -> Status;
    fn ucp_rkey_buffer_release(*mut u8);
    fn ucp_rkey_destroy(Handle);
    fn ucp_ep_create(Handle, *const Masked, *mut Handle) -> Status;
    fn ucp_ep_rkey_unpack(Handle, *const u8, *mut Handle) -> Status;
    fn ucp_ep_print_info(Handle, *mut libc::FILE);
    fn ucp_ep_flush_nbx(Handle, *const RequestParam) -> StatusOrRequest;
    fn ucp_atomic_op_nbx(Handle, c_int, *const c_void, usize, u64, Handle, *const RequestParam) -> StatusOrRequest;
    fn ucp_put_nbx(Handle, *const u8, usize, u64, Handle, *const RequestParam) -> StatusOrRequest;
    fn ucp_get_nbx(Handle, *mut u8, usize, u64, Handle, *const RequestParam) -> StatusOrRequest;
    fn ucp_request_check_status(*mut c_void) -> Status;
    fn ucp_request_free(*mut c_void);
}
