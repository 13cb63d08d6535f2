//! A loop of nothing but fetching atomic adds over 64 KiB: the limit of `--transport shm`.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

const WORDS: usize = 64 * 1024 / 8;
const ROUNDS: usize = 50;

/// Millions of adds a second, in the median of 31 timings.
pub fn rate() -> f64 {
    let words: Vec<AtomicU64> = (0..WORDS).map(|_| AtomicU64::new(0)).collect();
    let timing = |_| {
        let (start, mut seen) = (Instant::now(), 0u64);
        for _ in 0..ROUNDS {
            for word in black_box(&words) {
                seen = seen.wrapping_add(word.fetch_add(3, SeqCst));
            }
        }
        black_box(seen);
        (WORDS * ROUNDS) as f64 / start.elapsed().as_secs_f64() / 1e6
    };
    crate::median((0..31).map(timing).collect())
}
