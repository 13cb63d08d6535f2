//! The hosts of an MPI job as PMIx knows them, which needs no word from the other ranks.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::setup::mpi::symbol;

/// `PMIX_STRING`.
const STRING: u16 = 3;

/// `pmix_proc_t`.
#[repr(C)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

/// The start of `pmix_value_t`.
#[repr(C)]
struct Value {
    kind: u16,
    text: *const c_char,
}

type Get =
    unsafe extern "C" fn(&Process, *const c_char, *const c_void, usize, &mut *mut Value) -> c_int;

/// By rank. `None` under an MPI that has not started PMIx.
pub fn hosts(ranks: u32) -> Option<Vec<String>> {
    let name = std::env::var("PMIX_NAMESPACE").ok().filter(|name| name.len() < 256)?;
    let mut namespace = [0; 256];
    namespace[..name.len()].copy_from_slice(name.as_bytes());
    // SAFETY: every version of the library declares it so.
    let get = unsafe { std::mem::transmute::<usize, Get>(symbol(c"PMIx_Get")?) };
    let host = |rank| {
        let process = Process { namespace, rank };
        let mut value = null_mut();
        // SAFETY: on success it points `value` at one that is never freed, whose kind says what it holds.
        unsafe {
            let status = get(&process, c"pmix.hname".as_ptr(), null(), 0, &mut value);
            let value = value.as_ref().filter(|_| status == 0)?;
            let is_text = value.kind == STRING && !value.text.is_null();
            is_text.then(|| CStr::from_ptr(value.text).to_string_lossy().into_owned())
        }
    };
    (0..ranks).map(host).collect()
}
