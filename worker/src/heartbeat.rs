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
static POLLED: AtomicBool = AtomicBool::new(false);
static EXPECTED_SECONDS: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    std::thread::spawn(|| {
        loop {
            beat();
            std::thread::sleep(INTERVAL);
        }
    });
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

/// Runs `call`, which cannot tick but should be over in about `seconds`.
pub fn expecting<T>(seconds: f64, call: impl FnOnce() -> T) -> T {
    let outer = EXPECTED_SECONDS.load(Relaxed);
    EXPECTED_SECONDS.store((f64::from_bits(outer) + seconds).to_bits(), Relaxed);
    let outcome = call();
    tick();
    EXPECTED_SECONDS.store(outer, Relaxed);
    outcome
}
