//! Declarations that mirror `nccl.h`.

#![allow(non_camel_case_types, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_void};

pub type Handle = *mut c_void;

dylib::binding! {
    const ncclSum: c_int = 0;
    const ncclUint8: c_int = 1;
    const ncclInt32: c_int = 2;
    const ncclInt64: c_int = 4;
    const ncclFloat16: c_int = 6;
    const ncclFloat32: c_int = 7;
    const ncclFloat64: c_int = 8;
    const ncclBfloat16: c_int = 9;

    struct ncclUniqueId { internal: [u8; 128] }

    fn ncclGetVersion(*mut c_int) -> c_int;
    fn ncclGetErrorString(c_int) -> *const c_char;
    fn ncclGetLastError(Handle) -> *const c_char;
    fn ncclGetUniqueId(*mut ncclUniqueId) -> c_int;
    fn ncclCommInitRank(*mut Handle, c_int, ncclUniqueId, c_int) -> c_int;
    fn ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
    fn ncclCommAbort(Handle) -> c_int;
    fn ncclGroupStart() -> c_int;
    fn ncclGroupEnd() -> c_int;
    fn ncclAllReduce(Handle, Handle, usize, c_int, c_int, Handle, Handle) -> c_int;
    fn ncclAllGather(Handle, Handle, usize, c_int, Handle, Handle) -> c_int;
    fn ncclReduceScatter(Handle, Handle, usize, c_int, c_int, Handle, Handle) -> c_int;
    fn ncclBroadcast(Handle, Handle, usize, c_int, c_int, Handle, Handle) -> c_int;
    fn ncclSend(Handle, usize, c_int, c_int, Handle, Handle) -> c_int;
    fn ncclRecv(Handle, usize, c_int, c_int, Handle, Handle) -> c_int;
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::need_wheel;

    #[test]
    fn the_binding_matches_the_header() {
        let folders = ["nvidia/nccl/include", "nvidia/cu13/include", "nvidia/cu13/include/cccl"];
        let includes = folders.iter().map(|path| need_wheel("venv", path));
        let Some(includes) = includes.collect::<Option<Vec<_>>>() else { return };
        super::claims().hold_for("#include <nccl.h>", &includes);
    }
}
