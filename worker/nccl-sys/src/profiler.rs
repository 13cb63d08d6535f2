//! A profiler plug-in that learns which algorithm and protocol NCCL picks. Its events are masked
//! except while it is asked.
//!
//! NCCL 2.27 and later find it in a program that exports `ncclProfiler_v4`. The layouts are those of
//! `profiler_v4.h` in NCCL's source, which is not installed with it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};
use std::sync::{Mutex, PoisonError};

type Handle = *mut c_void;

/// `ncclProfileColl`.
const COLLECTIVE: u8 = 1 << 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub algorithm: String,
    pub protocol: String,
    pub channels: u8,
}

/// NCCL's mask of the events to report.
static MASK: AtomicPtr<c_int> = AtomicPtr::new(null_mut());
static LAST: Mutex<Option<Choice>> = Mutex::new(None);

/// What NCCL picked for the last collective of `work`, which must wait for its calls.
pub fn watch<T>(work: impl FnOnce() -> T) -> (T, Option<Choice>) {
    set_mask(COLLECTIVE);
    let outcome = work();
    set_mask(0);
    (outcome, LAST.lock().unwrap_or_else(PoisonError::into_inner).take())
}

fn set_mask(events: u8) {
    // SAFETY: it is null, or a global of NCCL's that it reads atomically. NCCL is never unloaded.
    let mask = unsafe { MASK.load(SeqCst).cast::<AtomicI32>().as_ref() };
    mask.inspect(|mask| mask.store(events.into(), SeqCst));
}

/// `ncclProfilerEventDescr_v4_t`, as it is for a collective.
#[repr(C)]
struct Event {
    kind: u8,
    parent: Handle,
    rank: c_int,
    sequence_number: u64,
    function: *const c_char,
    buffers: [Handle; 2],
    count: usize,
    root: c_int,
    datatype: *const c_char,
    channels: u8,
    warps: u8,
    algorithm: *const c_char,
    protocol: *const c_char,
}

#[repr(C)]
struct Plugin {
    name: &'static u8,
    init: extern "C" fn(*mut Handle, *mut c_int, Handle, u64, c_int, c_int, c_int, Handle) -> c_int,
    start_event: unsafe extern "C" fn(Handle, *mut Handle, *const Event) -> c_int,
    stop_event: extern "C" fn(Handle) -> c_int,
    record_state: extern "C" fn(Handle, c_int, Handle) -> c_int,
    finalize: extern "C" fn(Handle) -> c_int,
}

#[unsafe(export_name = "ncclProfiler_v4")]
static PLUGIN: Plugin = Plugin {
    name: &b"linkgauge\0"[0],
    init,
    start_event,
    stop_event: ignore,
    record_state: ignore_state,
    finalize: ignore,
};

extern "C" fn init(
    _: *mut Handle,
    mask: *mut c_int,
    _: Handle,
    _: u64,
    _: c_int,
    _: c_int,
    _: c_int,
    _: Handle,
) -> c_int {
    MASK.store(mask, SeqCst);
    0
}

unsafe extern "C" fn start_event(_: Handle, handle: *mut Handle, event: *const Event) -> c_int {
    // SAFETY: NCCL gives a place for the handle, and an event whose names are null or C strings.
    unsafe {
        *handle = null_mut();
        if (*event).kind != COLLECTIVE {
            return 0;
        }
        let Event { algorithm, protocol, channels, .. } = *event;
        let text = |name: *const c_char| {
            name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
        };
        let names = text(algorithm).zip(text(protocol));
        *LAST.lock().unwrap_or_else(PoisonError::into_inner) =
            names.map(|(algorithm, protocol)| Choice { algorithm, protocol, channels });
    }
    0
}

extern "C" fn ignore(_: Handle) -> c_int {
    0
}

extern "C" fn ignore_state(_: Handle, _: c_int, _: Handle) -> c_int {
    0
}
