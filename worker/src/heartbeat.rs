//! Tells the launcher what this worker is doing and whether it is getting anywhere.
//!
//! The measuring thread only stores to these variables; a thread of its own sends them.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use results::protocol::{Beat, Event, Phase};

use crate::launcher;

const INTERVAL: Duration = Duration::from_millis(250);

static PHASE: Mutex<Phase> = Mutex::new(Phase::StartUp);
static PROGRESS: AtomicU64 = AtomicU64::new(0);
static WAITING: AtomicBool = AtomicBool::new(false);
static SPINNING: AtomicBool = AtomicBool::new(false);
static POLLED: AtomicBool = AtomicBool::new(false);
static EXPECTED_SECONDS: AtomicU64 = AtomicU64::new(0);

/// Call it on the measuring thread.
pub fn start() {
    let mut clock = 0;
    // SAFETY: the thread and the integer are live.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    std::thread::spawn(move || {
        let mut used = (0, 0);
        loop {
            let before = std::mem::replace(&mut used, read(clock));
            if SPINNING.load(Relaxed) && used != before {
                polled();
            }
            beat();
            std::thread::sleep(INTERVAL);
        }
    });
}

fn read(clock: libc::clockid_t) -> (libc::time_t, libc::c_long) {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the structure is live.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec, time.tv_nsec)
}

fn beat() {
    // Held while sending, so that a beat cannot overtake one from a later phase.
    let phase = PHASE.lock().expect("nothing panics under this lock");
    launcher::send(Event::Beat(Beat {
        phase: *phase,
        progress: PROGRESS.load(Relaxed),
        waiting: POLLED.swap(false, Relaxed) || WAITING.load(Relaxed),
        expected_seconds: f64::from_bits(EXPECTED_SECONDS.load(Relaxed)),
    }));
}

/// Work has advanced. Cheap enough for a timed loop.
#[inline]
pub fn tick() {
    PROGRESS.store(PROGRESS.load(Relaxed) + 1, Relaxed);
}

pub fn enter(phase: Phase) {
    *PHASE.lock().expect("nothing panics under this lock") = phase;
    tick();
    // The phases of a sample pass too quickly to announce each, and that would disturb the timing.
    if matches!(phase, Phase::SetUp | Phase::ShutDown) {
        beat();
    }
}

/// One turn of a wait for other ranks. A rank that is stuck inside the library stops saying so,
/// which tells it from those that wait for it.
#[inline]
pub fn polled() {
    POLLED.store(true, Relaxed);
}

/// Runs `wait`, which returns only when other ranks have done their part.
pub fn waiting<T>(wait: impl FnOnce() -> T) -> T {
    WAITING.store(true, Relaxed);
    let outcome = wait();
    WAITING.store(false, Relaxed);
    outcome
}

/// Runs `calls` into a library that spins while it waits for other ranks. A rank that stops using its
/// CPU in them is stuck, and no longer counts as waiting.
#[inline(always)]
pub fn spinning<T>(calls: impl FnOnce() -> T) -> T {
    SPINNING.store(true, Relaxed);
    let outcome = calls();
    SPINNING.store(false, Relaxed);
    outcome
}

/// Runs `call`, which cannot tick but should be over in about `seconds`.
pub fn expecting<T>(seconds: f64, call: impl FnOnce() -> T) -> T {
    let outer = EXPECTED_SECONDS.load(Relaxed);
    EXPECTED_SECONDS.store((f64::from_bits(outer) + seconds).to_bits(), Relaxed);
    let outcome = call();
    tick();
    EXPECTED_SECONDS.store(outer, Relaxed);
    outcome
}
