//! What a PE does with its core while it waits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

static CORES_ARE_SHORT: AtomicBool = AtomicBool::new(false);

/// From now on, spinning gives way: two PEs that spin on one core take a time slice for each exchange.
pub fn cores_are_short() {
    CORES_ARE_SHORT.store(true, Relaxed);
}

/// Whether spinning gives way, which a library's own wait might not do.
#[inline]
pub fn gives_way() -> bool {
    CORES_ARE_SHORT.load(Relaxed)
}

/// One turn of a wait that must end promptly.
#[inline]
pub fn spin() {
    if gives_way() {
        std::thread::yield_now();
    }
}

/// A wait that leaves the core to others, such as NVSHMEM's proxy thread.
pub struct Nap(Instant);

impl Nap {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    /// One turn of it. Short waits stay awake, and none oversleeps by more than a small share of its length.
    pub fn take(&self) {
        match self.0.elapsed() {
            waited if waited < Duration::from_micros(200) => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 32).min(Duration::from_millis(1))),
        }
    }
}
