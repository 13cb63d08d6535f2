//! A stand-in for GDRCopy's library, to test linkgauge's side where the real one cannot open.
//!
//!     rustc --edition=2024 --crate-type=cdylib gdrapi_stand_in.rs -o libgdrapi.so.2
//!
//! It aborts on a call out of order. Its mapping is a made-up address, so that using it other than
//! through the copy functions faults. They copy with CUDA where the thread has a context, and
//! otherwise take the pinned range for host memory. `STAND_IN_LOSES_A_BYTE` makes copies short.

use std::ffi::{c_char, c_int, c_void};

const EINVAL: c_int = 22;
const GPU_PAGE: usize = 1 << 16;
const MAPPING: usize = 1 << 60;

pub struct Connection {
    pins: usize,
}

pub struct Pin {
    address: usize,
    size: usize,
    mapped: bool,
}

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Calls a function of the CUDA driver with up to three word-sized arguments, if it has been loaded.
unsafe fn cuda(name: &std::ffi::CStr, [a, b, c]: [usize; 3]) -> Option<c_int> {
    const LAZY_IF_LOADED: c_int = 1 | 4;
    type Function = unsafe extern "C" fn(usize, usize, usize) -> c_int;
    // SAFETY: the calling conventions that CUDA supports ignore surplus arguments.
    unsafe {
        let driver = dlopen(c"libcuda.so.1".as_ptr(), LAZY_IF_LOADED).as_mut()?;
        let function: Option<Function> = std::mem::transmute(dlsym(driver, name.as_ptr()));
        Some(function?(a, b, c))
    }
}

unsafe fn copy(to: usize, from: usize, size: usize) -> c_int {
    let size = size - usize::from(std::env::var_os("STAND_IN_LOSES_A_BYTE").is_some());
    let mut context = 0usize;
    // SAFETY: both ranges are the caller's, and are host memory unless there is a context.
    unsafe {
        cuda(c"cuCtxGetCurrent", [&raw mut context as usize, 0, 0]);
        if context == 0 {
            std::ptr::copy(from as *const u8, to as *mut u8, size);
            return 0;
        }
        cuda(c"cuMemcpy", [to, from, size]).unwrap_or(EINVAL)
    }
}

impl Pin {
    fn behind(&self, mapped: usize, size: usize) -> usize {
        assert!(self.mapped && mapped >= MAPPING && mapped - MAPPING + size <= self.size);
        self.address + (mapped - MAPPING)
    }
}

#[unsafe(no_mangle)]
extern "C" fn gdr_runtime_get_version(major: &mut c_int, minor: &mut c_int) {
    (*major, *minor) = (2, 99);
}

#[unsafe(no_mangle)]
extern "C" fn gdr_open() -> Option<Box<Connection>> {
    (!cfg!(no_driver)).then(|| Box::new(Connection { pins: 0 }))
}

#[unsafe(no_mangle)]
extern "C" fn gdr_close(connection: Box<Connection>) -> c_int {
    assert_eq!(connection.pins, 0);
    0
}

#[unsafe(no_mangle)]
extern "C" fn gdr_pin_buffer(
    connection: &mut Connection,
    address: usize,
    size: usize,
    p2p_token: u64,
    va_space: u32,
    handle: &mut *mut Pin,
) -> c_int {
    if size == 0 || address % GPU_PAGE != 0 || (p2p_token, va_space) != (0, 0) {
        return EINVAL;
    }
    connection.pins += 1;
    *handle = Box::into_raw(Box::new(Pin { address, size, mapped: false }));
    0
}

#[unsafe(no_mangle)]
extern "C" fn gdr_unpin_buffer(connection: &mut Connection, pin: Box<Pin>) -> c_int {
    assert!(!pin.mapped);
    connection.pins -= 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn gdr_map(_: &Connection, pin: &mut Pin, mapping: &mut usize, size: usize) -> c_int {
    assert!(!pin.mapped && size == pin.size);
    (pin.mapped, *mapping) = (true, MAPPING);
    0
}

#[unsafe(no_mangle)]
extern "C" fn gdr_unmap(_: &Connection, pin: &mut Pin, mapping: usize, size: usize) -> c_int {
    assert!(pin.mapped && (mapping, size) == (MAPPING, pin.size));
    pin.mapped = false;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gdr_copy_to_mapping(pin: &Pin, to: usize, from: usize, size: usize) -> c_int {
    // SAFETY: the caller vouches for `from`.
    unsafe { copy(pin.behind(to, size), from, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gdr_copy_from_mapping(pin: &Pin, to: usize, from: usize, size: usize) -> c_int {
    // SAFETY: the caller vouches for `to`.
    unsafe { copy(to, pin.behind(from, size), size) }
}
