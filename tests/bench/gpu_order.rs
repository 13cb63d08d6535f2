//! No GPU figure may depend on what ran before it: `./dev bench gpu_order [TEXT]`.
//!
//! Each family of benchmarks runs after each that can precede it in a job, and every point is held
//! against the same point alone. TEXT keeps the pairs whose name holds it.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use linkgauge_tests::{bench_argument, median, need_gpu, points_of, value};

/// How far apart a point's medians may be, as a factor.
const TOLERANCE: f64 = 1.15;
/// While a point is apart, the pair and the family alone take turns, up to so many launches each.
/// Chance alone parts seven launches from seven others once in 1,716 times.
const LAUNCHES: usize = 7;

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

/// Each point's figures in the launches of one command.
#[derive(Clone, Default)]
struct Launches(BTreeMap<String, Vec<f64>>);

impl Launches {
    fn add(&mut self, arguments: &str) {
        for point in points_of(arguments).iter().filter(|point| point["status"] == "ok") {
            let fields = KEY.iter().map(|&field| &point[field]).filter(|field| !field.is_null());
            let key: Vec<String> = fields.map(|field| field.to_string().replace('"', "")).collect();
            self.0.entry(key.join(" ")).or_default().push(value(point));
        }
    }
}

/// What an earlier benchmark leaves behind shows in every launch. A point that the CPU drives may
/// differ by more than the tolerance between any two launches, but then the two sides overlap.
fn is_apart(after: &[f64], alone: &[f64]) -> bool {
    let all_below = |low: &[f64], high: &[f64]| {
        low.iter().all(|low| high.iter().all(|high| low < high))
            && median(high.to_vec()) > TOLERANCE * median(low.to_vec())
    };
    all_below(after, alone) || all_below(alone, after)
}

/// Prints the pair's verdict, and gives whether it holds. `known` has one launch of each family alone.
fn holds(pair: &Pair, known: &mut HashMap<String, Launches>) -> bool {
    let by_itself = pair.arguments(pair.second);
    let first_launch = known.entry(by_itself.clone()).or_default();
    if first_launch.0.is_empty() {
        first_launch.add(&by_itself);
    }
    let mut alone = first_launch.clone();
    let mut after = Launches::default();
    let mut suspects: Vec<String> = alone.0.keys().cloned().collect();
    assert!(!suspects.is_empty(), "{by_itself} measured nothing");
    let mut launches = 0;
    while !suspects.is_empty() && launches < LAUNCHES {
        if launches > 0 {
            alone.add(&by_itself);
        }
        after.add(&pair.arguments(&format!("{} {}", pair.first, pair.second)));
        launches += 1;
        suspects.retain(|point| is_apart(&after.0[point], &alone.0[point]));
    }
    println!(
        "{:56}{} of {} points apart in {launches} launches",
        pair.name(),
        suspects.len(),
        alone.0.len()
    );
    for point in &suspects {
        println!("  {point}: {:.4?}, but alone {:.4?}", after.0[point], alone.0[point]);
    }
    suspects.is_empty()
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
