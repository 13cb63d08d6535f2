//! `qualify`'s planner and judge on simulated hosts: rounds, accuracy, and time and memory at scale.

#[path = "../../results/tests/qualify/accuracy.rs"]
mod accuracy;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../results/tests/qualify/simulated.rs"]
mod simulated;

use std::time::Instant;

const HOSTS: usize = 1024;
const CLUSTERS: u64 = 200;
const MOST_ROUNDS: u32 = 30;
const LEAST_PERCENT_NAMED: f64 = 99.0;
const MOST_PERCENT_BLAMED: f64 = 1.0;
const MOST_GROWTH: f64 = 15.0;

fn main() {
    let met = [is_accurate(), scales()];
    assert!(!met.contains(&false), "a target was missed");
}

fn is_accurate() -> bool {
    let accuracy::Detection { planted, named, wronged, most_rounds } =
        accuracy::detection(HOSTS, CLUSTERS);
    let alarms = accuracy::false_alarms(HOSTS, CLUSTERS);
    let percent_named = 100.0 * named as f64 / planted as f64;
    let percent_blamed = 100.0 * alarms as f64 / CLUSTERS as f64;
    println!(
        "{CLUSTERS} clusters of {HOSTS} hosts with 3% noise, and one host in 50 a fifth slow:"
    );
    println!("  at most {most_rounds} rounds (target {MOST_ROUNDS})");
    println!(
        "  {named} of {planted} slow hosts named, or {percent_named:.2}% (target {LEAST_PERCENT_NAMED}%), and {wronged} sound ones"
    );
    println!(
        "{CLUSTERS} healthy ones: {alarms} had a finding, or {percent_blamed:.1}% (target {MOST_PERCENT_BLAMED}%)"
    );
    most_rounds <= MOST_ROUNDS
        && percent_named >= LEAST_PERCENT_NAMED
        && percent_blamed <= MOST_PERCENT_BLAMED
}

fn scales() -> bool {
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
    println!(
        "against 1,000: {time:.1} times the time and {memory:.1} times the memory (target {MOST_GROWTH})"
    );
    time <= MOST_GROWTH && memory <= MOST_GROWTH
}
