//! Loops of nothing but atomics: the limits of `--transport shm`.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::thread;
use std::time::Instant;

use linkgauge_tests::median;

const TIMINGS: u64 = 31;

/// Millions of fetching adds a second over 64 KiB of this core's own cache.
pub fn add_rate() -> f64 {
    const WORDS: usize = 64 * 1024 / 8;
    const ROUNDS: usize = 50;
    let words: Vec<AtomicU64> = (0..WORDS).map(|_| AtomicU64::new(0)).collect();
    let timing = |_| {
        let start = Instant::now();
        let mut seen = 0u64;
        for _ in 0..ROUNDS {
            for word in black_box(&words) {
                seen = seen.wrapping_add(word.fetch_add(3, SeqCst));
            }
        }
        black_box(seen);
        (WORDS * ROUNDS) as f64 / start.elapsed().as_secs_f64() / 1e6
    };
    median((0..TIMINGS).map(timing).collect())
}

/// The microseconds that a cache line takes one way, as two CPUs hand it back and forth.
pub fn bounce(cpus: [usize; 2]) -> f64 {
    const HANDOVERS: u64 = 20_000;
    #[repr(align(256))]
    struct Line(AtomicU64);
    let line = Line(AtomicU64::new(0));
    let side = |parity: u64| {
        pin_to(cpus[parity as usize]);
        let timing = |index: u64| {
            let start = Instant::now();
            for turn in (index * HANDOVERS + parity..(index + 1) * HANDOVERS).step_by(2) {
                while line.0.load(Acquire) != turn {}
                line.0.store(turn + 1, Release);
            }
            start.elapsed().as_secs_f64() * 1e6 / HANDOVERS as f64
        };
        median((0..TIMINGS).map(timing).collect())
    };
    thread::scope(|scope| {
        scope.spawn(|| side(1));
        scope.spawn(|| side(0)).join().unwrap()
    })
}

fn pin_to(cpu: usize) {
    // SAFETY: zeros are an empty set, which outlives the call.
    let status = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    assert_eq!(status, 0, "cannot run on CPU {cpu}");
}
