//! No GPU figure may depend on what ran before it: `./dev bench gpu_order [TEXT]`.
//!
//! Each family of benchmarks runs after each that can precede it in a job, and every point is held
//! against the same point alone. TEXT keeps the pairs whose name holds it.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use linkgauge_tests::{bench_argument, need_gpu, points_of, value};

/// How far apart two figures may be, as a factor.
const TOLERANCE: f64 = 1.15;
/// A pair with a point outside the tolerance is launched again, up to so many times in all.
const LAUNCHES: usize = 5;

const ATOMICS: &str = "atomic-bw atomic-lat";
const TRANSFERS: &str = "put-bw get-lat";
const WITHIN_A_PE: [&str; 4] = ["prefetch", "memset", "host-copy", "async-copy"];
const KEY: [&str; 8] =
    ["benchmark", "op", "size_bytes", "origin", "memory", "source", "destination", "variant"];

struct Pair {
    first: &'static str,
    second: &'static str,
    transport: Option<&'static str>,
}

/// A job has one transport, and closes it before the first benchmark within a PE.
fn pairs() -> Vec<Pair> {
    let between_pes = [ATOMICS, TRANSFERS];
    let mut pairs = Vec::new();
    for transport in [Some("nvshmem"), Some("cuda-ipc"), None] {
        let firsts = if transport.is_some() { &between_pes[..] } else { &WITHIN_A_PE };
        let seconds = between_pes.into_iter().filter(|_| transport.is_some()).chain(WITHIN_A_PE);
        for second in seconds {
            let firsts = firsts.iter().filter(|&&first| first != second);
            pairs.extend(firsts.map(|first| Pair { first, second, transport }));
        }
    }
    pairs
}

impl Pair {
    fn name(&self) -> String {
        let on = self.transport.map(|name| format!(" on {name}")).unwrap_or_default();
        format!("{} after {}{on}", self.second, self.first)
    }

    /// The arguments that run `benchmarks` on the pair's PEs.
    fn arguments(&self, benchmarks: &str) -> String {
        let pes = if self.transport.is_some() { 2 } else { 1 };
        let mut arguments = format!("{benchmarks} --np {pes} -b 4M -e 4M --budget 0.004");
        if let Some(transport) = self.transport.filter(|_| !WITHIN_A_PE.contains(&benchmarks)) {
            arguments += &format!(" --transport {transport}");
        }
        if benchmarks.contains(ATOMICS) {
            arguments += " -a add,fetch_add";
        }
        arguments
    }
}

/// The best speed that each point has had in the launches of a command. Noise only slows a point, while
/// what an earlier benchmark leaves behind shows in every launch.
#[derive(Default)]
struct Launches {
    count: usize,
    best: BTreeMap<String, f64>,
}

impl Launches {
    fn add(&mut self, arguments: &str) {
        self.count += 1;
        for point in points_of(arguments).iter().filter(|point| point["status"] == "ok") {
            let fields = KEY.iter().map(|&field| &point[field]).filter(|field| !field.is_null());
            let key: Vec<String> = fields.map(|field| field.to_string().replace('"', "")).collect();
            let speed = if point["unit"] == "us" { 1.0 / value(point) } else { value(point) };
            let best = self.best.entry(key.join(" ")).or_default();
            *best = best.max(speed);
        }
    }

    /// Each point of `alone` with its speed here over its speed there, the furthest from 1 first.
    fn ratios(&self, alone: &Self) -> Vec<(String, f64)> {
        let ratio = |(key, speed): (&String, &f64)| {
            (key.clone(), self.best.get(key).unwrap_or(&0.0) / speed)
        };
        let mut ratios: Vec<_> = alone.best.iter().map(ratio).collect();
        ratios.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
        ratios
    }
}

fn is_apart((_, ratio): &(String, f64)) -> bool {
    !(1.0 / TOLERANCE..=TOLERANCE).contains(ratio)
}

/// Prints the pair's line, and gives whether it holds. `known` has the launches of each family alone.
fn holds(pair: &Pair, known: &mut HashMap<String, Launches>) -> bool {
    let by_itself = pair.arguments(pair.second);
    let alone = known.entry(by_itself.clone()).or_default();
    let mut after = Launches::default();
    let ratios = loop {
        after.add(&pair.arguments(&format!("{} {}", pair.first, pair.second)));
        if alone.count < after.count {
            alone.add(&by_itself);
        }
        let ratios = after.ratios(alone);
        if !is_apart(&ratios[0]) || after.count == LAUNCHES {
            break ratios;
        }
    };
    let apart = ratios.iter().filter(|ratio| is_apart(ratio)).count();
    let verdict = if apart == 0 { "ok".into() } else { format!("{apart} MISSED") };
    let (point, ratio) = &ratios[0];
    println!(
        "{:56}{:4} points, {} launches, {verdict}; furthest {ratio:.3}: {point}",
        pair.name(),
        ratios.len(),
        after.count,
    );
    apart == 0
}

fn main() -> ExitCode {
    let mut pairs = pairs();
    let wanted = bench_argument().unwrap_or_default();
    pairs.retain(|pair| pair.name().contains(&wanted));
    assert!(!pairs.is_empty(), "no pair's name holds {wanted:?}");
    let Some(()) = need_gpu() else { return ExitCode::FAILURE };
    let mut known = HashMap::new();
    let missed = pairs.iter().filter(|pair| !holds(pair, &mut known)).count();
    println!(
        "{missed} of {} pairs have a point that moves by a factor over {TOLERANCE}",
        pairs.len()
    );
    ExitCode::from(u8::from(missed > 0))
}
