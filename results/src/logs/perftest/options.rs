//! What each of perftest's tests measures, given the options that it printed.

use bench_defs::Op;

use crate::Unit;
use crate::logs::found::between_two;
use crate::logs::table::Table;

/// What a run said about its arguments.
#[derive(Default)]
pub struct Options {
    sweep: Option<(u64, u64)>,
    ctas: Option<u32>,
    threads: Option<u32>,
    scope: String,
    datatype: String,
    stride: Option<u64>,
}

impl Options {
    pub fn parse(text: &str) -> Self {
        let word = |name| text.split_once(name)?.1.split([' ', ',']).next();
        let number = |name| word(name)?.parse::<u64>().ok();
        let count = |name| word(name)?.parse::<u32>().ok();
        Self {
            sweep: number("step_factor: ").zip(number("max_size: ")),
            ctas: count("number of ctas: "),
            threads: count("threads per cta: "),
            scope: word("threadgroup_scope: ").unwrap_or_default().into(),
            datatype: word("datatype: ").unwrap_or_default().into(),
            stride: number("stride: "),
        }
    }

    /// What the test called `title` measures under these options.
    pub fn table(&self, title: &str, scope: &str) -> Option<Table> {
        let name = title.strip_prefix("shmem_")?;
        let ctas = self.ctas.unwrap_or(1);
        let threads = self.threads.unwrap_or(1);
        let wide = ["long", "size", "ptrdiff", "double", "64"];
        let element = if wide.iter().any(|name| self.datatype.contains(name)) { 8 } else { 1 };
        // Each block, warp or thread moves an equal number of doubles, rounded down.
        let doubles = |each: u32| (8 * u64::from(ctas)).saturating_mul(each.into());
        let narrow =
            |scope: &str| ["thread", "warp"].into_iter().find(|s| *s == scope.to_lowercase());
        let (benchmark, op, grain, variant) = match (name, scope) {
            ("put_bw" | "put_bw_uni" | "put_bw_bidi", _) => match narrow(&self.scope) {
                Some("thread") => ("put-bw", "put", doubles(threads), Some("thread")),
                Some(warp) => ("put-bw", "put", doubles(threads / 32), Some(warp)),
                None => ("put-bw", "put", doubles(1), None),
            },
            ("get_bw" | "get_bw_uni" | "get_bw_bidi", _) => ("get-bw", "get", doubles(1), None),
            ("put_latency", _) => ("put-lat", "put", 4, narrow(scope)),
            // `shmem_get_latency` prints its first table under the name of another test.
            ("get_latency", _) | ("g_latency", "Thread") => ("get-lat", "get", 4, narrow(scope)),
            ("p_bw", _) => ("put-bw", "p", element, None),
            ("st_bw", _) => ("put-bw", "store", 8, None),
            ("g_bw", _) => ("get-bw", "g", element, None),
            ("p_latency", _) => ("put-lat", "p", 1, None),
            ("g_latency", _) => ("get-lat", "g", 1, None),
            ("put_ping_lat", _) => ("ping-pong-lat", "put_signal", 4, narrow(scope)),
            ("ping_pong_lat" | "sig_ping_lat" | "at_ping_lat", _) => {
                ("ping-pong-lat", name, 1, None)
            }
            _ => match atomic_rate(name) {
                Some(op) => ("atomic-bw", op.into(), 8, None),
                None => {
                    let (word, op) =
                        typed_op(name.strip_prefix("at_")?.strip_suffix("_ping_lat")?)?;
                    let ours = matches!(word, "uint32_t" | "uint64_t");
                    ("atomic-lat", op.into(), 1, (!ours).then_some(word))
                }
            },
        };
        let rate = benchmark.ends_with("-bw");
        let unit = if rate { Unit::GigabytesPerSecond } else { Unit::Microseconds };
        let mut point = between_two(benchmark, op, "nvshmem", unit);
        point.key.memory = Some("gpu".into());
        point.key.bidir = name.ends_with("_bidi");
        point.key.variant = variant.map(Into::into);
        point.key.width_bits = (benchmark == "atomic-bw").then_some(64);
        if rate {
            point.settings.ctas = self.ctas;
            point.settings.threads_per_cta = self.threads;
            point.settings.round_barrier = true;
        }
        let size_is_word = benchmark == "atomic-lat";
        let sweep = self.sweep.filter(|_| !size_is_word && benchmark != "ping-pong-lat");
        let title = title.into();
        // Its ping-pongs give the whole round trip.
        let scale = if benchmark == "ping-pong-lat" { 0.5 } else { 1.0 };
        let mut table =
            Table { title, point, scale, grain, size_is_word, sweep, ..Table::default() };
        if let Some(stride) = self.stride.filter(|_| matches!(name, "p_bw" | "g_bw")) {
            table.run.choices = vec![format!("type {}", self.datatype), format!("stride {stride}")];
        }
        Some(table)
    }
}

/// Reads `atomic_fetch_add`, or `at_fadd_bw` as it was called up to 3.1.7.
fn atomic_rate(name: &str) -> Option<Op> {
    if let Some(op) = name.strip_prefix("atomic_") {
        return op.parse().ok();
    }
    let op = name.strip_prefix("at_")?.strip_suffix("_bw")?;
    match op.strip_prefix('f') {
        Some(fetching) => format!("fetch_{fetching}").parse().ok(),
        None => op.replace("cswap", "compare_swap").parse().ok(),
    }
}

/// Splits `unsigned int_fetch_add`. The first split that works leaves the longest operation.
fn typed_op(name: &str) -> Option<(&str, Op)> {
    name.match_indices('_').find_map(|(at, _)| Some((&name[..at], name[at + 1..].parse().ok()?)))
}
