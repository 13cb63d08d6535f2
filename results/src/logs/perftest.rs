//! NVSHMEM's perftest: its tables, and its `&&&& PERF` lines.

use std::collections::BTreeMap;

use bench_defs::Op;

use super::Reader;
use super::found::{Found, between_two};
use super::lines::Line;
use super::number::Number;
use super::table::Table;
use crate::{Gpu, Library, Pe, Run, Unit};

const MAX_PES: usize = 1024;

#[derive(Default)]
pub struct Perftest {
    options: Options,
    version: Option<String>,
    gpus: BTreeMap<u32, String>,
    /// The last line that could be a table's title.
    title: Option<String>,
    /// Columns have been announced; the first row's scope says what they measure.
    announced: Option<(String, Unit)>,
    table: Option<Table>,
    /// The test and scope of the `&&&& PERF` lines that `table` is taking.
    series: Option<(String, String)>,
}

/// What a run said about its arguments.
#[derive(Default)]
struct Options {
    sweep: Option<(u64, u64)>,
    ctas: Option<u32>,
    threads: Option<u32>,
    scope: String,
}

impl Reader for Perftest {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let text = line.text;
        if let Some(result) = text.strip_prefix("&&&& PERF ") {
            return self.machine_readable(result, line, found);
        } else if text.starts_with("min_size: ") {
            self.close(found);
            self.options = Options::parse(text);
            return true;
        } else if let Some(version) = text.strip_prefix("NVSHMEM v") {
            self.version = version.split_whitespace().next().map(Into::into);
        } else if let Some((rank, name)) = device(text) {
            if self.gpus.len() < MAX_PES {
                self.gpus.insert(rank, name.into());
            }
        } else if let Some(title) = text.strip_prefix('#') {
            self.title = Some(title.trim().into());
        } else if let Some(columns) = text.strip_prefix("size(B)") {
            self.close(found);
            let unit = match columns.split_whitespace().collect::<Vec<_>>()[..] {
                ["scope", "BW", "(GB/sec)"] => Some(Unit::GigabytesPerSecond),
                ["scope", "latency", "(us)"] => Some(Unit::Microseconds),
                _ => None,
            };
            match (self.title.take(), unit) {
                (Some(title), Some(unit)) => self.announced = Some((title, unit)),
                (Some(title), None) => found.note(not_read(&title)),
                (None, _) => found.warn(line, "starts a table that has no title; it was left out"),
            }
            return true;
        } else if let [size, scope, ..] = text.split_whitespace().collect::<Vec<_>>()[..]
            && size.parse::<u64>().is_ok()
            && ["None", "Thread", "Warp", "Block"].contains(&scope)
            && self.series.is_none()
        {
            if let Some((title, unit)) = self.announced.take() {
                self.table = self.open(&title, scope, unit, line, found);
            }
            if let Some(table) = &mut self.table {
                table.row(line, 2, found);
            }
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        self.series = None;
        if let Some(table) = self.table.take() {
            table.close(found);
        }
        if let Some((title, _)) = self.announced.take() {
            found.cut_short(&title);
        }
    }
}

impl Perftest {
    /// Reads `TEST___SCOPE___size__BYTES___QUANTITY VALUE +UNIT`. Test names may hold spaces.
    fn machine_readable(&mut self, result: &str, line: &Line, found: &mut Found) -> bool {
        let [test, scope, size, measure] = result.split("___").collect::<Vec<_>>()[..] else {
            return false;
        };
        let size = size.strip_prefix("size__").and_then(|size| size.parse::<u64>().ok());
        let (Some(size), [_, value, unit]) =
            (size, &measure.split_whitespace().collect::<Vec<_>>()[..])
        else {
            found.warn(line, "is not a whole result and was left out");
            return false;
        };
        let unit = match *unit {
            "+GB/sec" => Unit::GigabytesPerSecond,
            "-us" => Unit::Microseconds,
            _ if line.unfinished => {
                found.cut_short(test);
                return false;
            }
            _ => {
                found.note(not_read(&format!("{test} in {unit}")));
                return false;
            }
        };
        // Only a table's layout tells the one-sided latency test from the ping-pong one.
        if test.starts_with("shmem_at_") {
            found.note(
                "shmem_at_* lines are left out: two tests print that name. Their tables are read.",
            );
            return false;
        }
        let series = Some((test.to_owned(), scope.to_owned()));
        let last = self.table.as_ref().and_then(|table| table.last_size);
        if self.series != series || last.is_some_and(|last| size <= last) {
            self.close(found);
            self.table = self.open(test, scope, unit, line, found);
            self.series = series;
        }
        match (&mut self.table, Number::with_point(value)) {
            (Some(table), Some(value)) => table.add(size, Some(value), found),
            (Some(_), None) => found.warn(line, "has a value that is no number such as 12.34"),
            (None, _) => {}
        }
        true
    }

    fn open(
        &self,
        title: &str,
        scope: &str,
        unit: Unit,
        line: &Line,
        found: &mut Found,
    ) -> Option<Table> {
        let table = self.options.table(title, scope).filter(|table| table.point.unit == unit);
        let Some(mut table) = table else {
            found.note(not_read(title));
            return None;
        };
        let version = self.version.as_deref().and_then(|version| {
            version.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()
        });
        match version {
            _ if unit == Unit::Microseconds => {}
            Some(version) if version[..] <= [3, 1, 7][..] => {
                table.scale = f64::from(1 << 30) / 1e9;
                found.note("This perftest's GB is 2^30 bytes, and was converted to 10^9.");
            }
            Some(_) => {}
            None => found.note(
                "perftest's GB is taken as 10^9 bytes. Up to NVSHMEM 3.1.7 it was 2^30, which is \
                 converted if NVSHMEM_VERSION=1 put the version in the log.",
            ),
        }
        Some(Table { rank: line.rank.into(), run: self.run(), ..table })
    }

    fn run(&self) -> Run {
        let pe = |(&rank, name): (&u32, &String)| {
            let gpu = Some(Gpu { name: name.clone(), ..Gpu::default() });
            Pe { rank, gpu, ..Pe::default() }
        };
        let library = |version: &String| Library {
            name: "NVSHMEM".into(),
            version: version.clone(),
            ..Library::default()
        };
        Run {
            tool: "NVSHMEM perftest".into(),
            transport: Some("nvshmem".into()),
            pes: self.gpus.iter().take(2).map(pe).collect(),
            libraries: self.version.iter().map(library).collect(),
            ..Run::default()
        }
    }
}

impl Options {
    fn parse(text: &str) -> Self {
        let word = |name| text.split_once(name)?.1.split([' ', ',']).next();
        let number = |name| word(name)?.parse::<u64>().ok();
        let count = |name| word(name)?.parse::<u32>().ok();
        Self {
            sweep: number("step_factor: ").zip(number("max_size: ")),
            ctas: count("number of ctas: "),
            threads: count("threads per cta: "),
            scope: word("threadgroup_scope: ").unwrap_or_default().into(),
        }
    }

    /// What the test called `title` measures under these options.
    fn table(&self, title: &str, scope: &str) -> Option<Table> {
        let name = title.strip_prefix("shmem_")?;
        let (ctas, threads) = (self.ctas.unwrap_or(1), self.threads.unwrap_or(1));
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
            ("p_bw", _) => ("put-bw", "p", 1, None),
            ("st_bw", _) => ("put-bw", "store", 1, None),
            ("g_bw", _) => ("get-bw", "g", 1, None),
            ("p_latency", _) => ("put-lat", "p", 1, None),
            ("g_latency", _) => ("get-lat", "g", 1, None),
            ("ping_pong_lat" | "put_ping_lat" | "sig_ping_lat" | "at_ping_lat", _) => {
                ("ping-pong-lat", name, 1, None)
            }
            _ => match name.strip_prefix("atomic_") {
                Some(op) => ("atomic-bw", op.parse::<Op>().ok()?.into(), 8, None),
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
        Some(Table {
            title,
            point,
            scale: 1.0,
            grain,
            size_is_word,
            sweep,
            decimals: 6,
            ..Table::default()
        })
    }
}

/// Splits `unsigned int_fetch_add`. The first split that works leaves the longest operation.
fn typed_op(name: &str) -> Option<(&str, Op)> {
    name.match_indices('_').find_map(|(at, _)| Some((&name[..at], name[at + 1..].parse().ok()?)))
}

/// Reads `mype: 0 mype_node: 0 device name: NVIDIA H200 bus id: 0`.
fn device(text: &str) -> Option<(u32, &str)> {
    let (rank, rest) = text.strip_prefix("mype: ")?.split_once(' ')?;
    let name = rest.split_once("device name: ")?.1.split_once(" bus id")?.0;
    Some((rank.parse().ok()?, name))
}

fn not_read(title: &str) -> String {
    format!("{title} is left out: it is no device-side bandwidth or latency between two PEs.")
}
