//! Time and memory for each pair with 1,024 PEs, against 256: `cargo bench --bench many_pes`.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../results/tests/output/made_up.rs"]
mod made_up;
#[path = "../../results/tests/output/simulation.rs"]
mod simulation;

use bench_defs::request::Pairs;

fn main() {
    let [small, large] = [256, 1024].map(|pes| simulation::run(pes, Pairs::All));
    let growth = large.pairs as f64 / small.pairs as f64;
    println!(
        "{}\n{} pairs, and for each pair the ratio to {}:",
        large.table, large.pairs, small.pairs
    );
    println!("step      seconds  ratio    MiB  ratio  allocations  ratio");
    for (small, large) in small.costs.iter().zip(&large.costs) {
        println!(
            "{:8} {:8.2} {:6.2} {:6} {:6.2} {:12} {:6.2}",
            large.step,
            large.time.as_secs_f64(),
            large.time.div_duration_f64(small.time) / growth,
            large.peak_bytes >> 20,
            large.peak_bytes as f64 / small.peak_bytes as f64 / growth,
            large.allocations,
            large.allocations as f64 / small.allocations as f64 / growth,
        );
    }
}
