//! The time and memory of `qualify`'s planner and judge on 10,000 simulated hosts, against 1,000.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../results/tests/qualify/simulated.rs"]
mod simulated;

use std::time::Instant;

const TARGET: f64 = 15.0;

fn main() {
    let [small, large] = [1000, 10_000].map(|hosts| {
        let once = |seed| {
            let mut cluster = simulated::Simulated::new(hosts, seed);
            cluster.plant();
            let start = Instant::now();
            let used = allocation_counter::measure(|| drop(cluster.report()));
            (start.elapsed(), used.bytes_max)
        };
        (0..15).map(once).min().expect("it has run")
    });
    let time = large.0.div_duration_f64(small.0);
    let memory = large.1 as f64 / small.1 as f64;
    println!("10,000 hosts: {:.2?} and {} MiB", large.0, large.1 >> 20);
    println!("against 1,000: {time:.1} times the time and {memory:.1} times the memory");
    assert!(time <= TARGET && memory <= TARGET, "the target is {TARGET}");
}
