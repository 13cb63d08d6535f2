//! NVSHMEM's perftest: its tables, and its `&&&& PERF` lines.

mod layout;
mod options;

use std::collections::BTreeMap;

use self::layout::Layout;
use self::options::Options;
use super::found::{Found, Reader};
use super::lines::Line;
use super::number::Number;
use super::table::Table;
use crate::{Gpu, Library, Pe, Run, Unit};

const MAX_PES: usize = 1024;

#[derive(Default)]
pub struct Perftest {
    /// Only releases from 3.2 on print these.
    options: Option<Options>,
    version: Option<String>,
    gpus: BTreeMap<u32, String>,
    /// The last line that could be a table's title.
    title: Option<Title>,
    /// The title above the last column header, unless another run has started since.
    previous: Option<String>,
    /// A table whose first row is still to come. That row's scope says what it measures.
    announced: Option<Title>,
    layout: Option<Layout>,
    table: Option<Table>,
    /// The test and scope of the `&&&& PERF` lines that `table` is taking.
    series: Option<(String, String)>,
}

struct Title {
    test: String,
    scope: String,
    unit: Option<Unit>,
}

impl Reader for Perftest {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let text = line.text;
        let cells = layout::cells(text);
        if let Some(result) = text.strip_prefix("&&&& PERF ") {
            return self.machine_readable(result, line, found);
        } else if text.starts_with("&&&& PERF_STATS ") {
            found.note("perftest's PERF_STATS lines are left out: linkgauge cannot read them.");
        } else if text.starts_with("min_size: ") {
            self.close(found);
            self.options = Some(Options::parse(text));
            return true;
        } else if let Some(version) = text.strip_prefix("NVSHMEM v") {
            self.version = version.split_whitespace().next().map(Into::into);
            self.previous = None;
        } else if let Some((rank, name)) = device(text) {
            if self.gpus.len() < MAX_PES {
                self.gpus.insert(rank, name.into());
            }
            self.previous = None;
        } else if cells == ["Size(Bytes)", "BWGB/sec"] {
            // `shmem_st_bw` prints this header, with no rows, before its table.
            return true;
        } else if layout::is_header(&cells) {
            self.header(&cells, line, found);
            return true;
        } else if let Some(title) = Title::parse(text) {
            self.title = Some(title);
        } else if let Some(layout) = self.layout {
            self.row(layout, &cells, line, found);
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        self.series = None;
        self.layout = None;
        if let Some(table) = self.table.take() {
            table.close(found);
        }
        if let Some(title) = self.announced.take() {
            found.cut_short(&title.test);
        }
    }
}

impl Title {
    /// Reads `#TEST`, `| TEST | SCOPE |` or `TEST (UNIT)`.
    fn parse(text: &str) -> Option<Self> {
        let (test, scope, unit) = if let Some(test) = text.strip_prefix('#') {
            (test, "None", None)
        } else if let Some(boxed) = text.strip_prefix('|') {
            let (test, scope) = boxed.strip_suffix('|')?.split_once('|')?;
            (test, scope.trim(), None)
        } else if let Some(test) = text.strip_suffix("(GB/s)") {
            (test, "None", Some(Unit::GigabytesPerSecond))
        } else {
            (text.strip_suffix("(us)")?, "None", Some(Unit::Microseconds))
        };
        let test = test.trim();
        let one_word = test.starts_with(char::is_alphabetic) && !test.contains(' ');
        let title = || Self { test: test.into(), scope: scope.into(), unit };
        (one_word || test.starts_with("shmem_")).then(title)
    }
}

impl Perftest {
    fn header(&mut self, cells: &[&str], line: &Line, found: &mut Found) {
        self.close(found);
        let Some(mut title) = self.title.take() else {
            return found.warn(line, "starts a table that has no title; it was left out");
        };
        let repeated = self.previous.replace(title.test.clone()).as_ref() == Some(&title.test);
        let layout = Layout::of(cells);
        match layout {
            None => return found.note(not_read(&title.test)),
            // These two can add their message rates, under the same title and the same header.
            Some(Layout::Mislabelled(_))
                if repeated && matches!(&*title.test, "shmem_p_bw" | "shmem_g_bw") =>
            {
                return found.note(not_read(&format!("The second table of {}", title.test)));
            }
            Some(Layout::Boxed(unit) | Layout::Scoped(unit)) => title.unit = Some(unit),
            Some(_) => {}
        }
        self.layout = layout;
        self.announced = Some(title);
    }

    fn row(&mut self, layout: Layout, cells: &[&str], line: &Line, found: &mut Found) {
        let Some((scope, cells)) = layout.row(cells) else { return };
        let has_size = cells.first().is_some_and(|size| size.parse::<u64>().is_ok());
        if let Some(mut title) = self.announced.take_if(|_| has_size) {
            title.scope = scope.map_or(title.scope, Into::into);
            self.table = self.open(&title, Some(layout), line, found);
        }
        if let Some(table) = &mut self.table {
            table.row(line, &cells, found);
        }
    }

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
        let series = Some((test.to_owned(), scope.to_owned()));
        let last = self.table.as_ref().and_then(|table| table.last_size);
        if self.series != series || last.is_some_and(|last| size <= last) {
            self.close(found);
            let title = Title { test: test.into(), scope: scope.into(), unit: Some(unit) };
            self.table = self.open(&title, None, line, found);
            self.series = series;
        }
        match (&mut self.table, Number::with_point(value)) {
            (Some(table), Some(value)) => table.add(size, Some(value), found),
            (Some(_), None) => found.warn(line, "has a value that is no number such as 12.34"),
            (None, _) => {}
        }
        true
    }

    /// `&&&& PERF` lines have no `layout`.
    fn open(
        &self,
        title: &Title,
        layout: Option<Layout>,
        line: &Line,
        found: &mut Found,
    ) -> Option<Table> {
        if title.test.starts_with("shmem_at_")
            && title.test.ends_with("_lat")
            && !matches!(layout, Some(Layout::Scoped(_)))
        {
            found.note(
                "shmem_at_*_lat is left out: the one-sided and the ping-pong test both print that \
                 name, and only their tables from NVSHMEM 3.2 on can be told apart.",
            );
            return None;
        }
        let defaults = Options::default();
        let table = self.options.as_ref().unwrap_or(&defaults).table(&title.test, &title.scope);
        let table = table.filter(|table| title.unit.is_none_or(|unit| unit == table.point.unit));
        let Some(mut table) = table else {
            found.note(not_read(&title.test));
            return None;
        };
        if let Some(Layout::Pair { origin, target }) = layout {
            table.point.key.origin = origin;
            table.point.key.target = target;
            table.repeats = true;
        }
        if table.point.unit != Unit::Microseconds {
            match layout.map(Layout::binary_gigabyte).or_else(|| self.binary_gigabyte()) {
                Some(true) => {
                    table.scale = f64::from(1 << 30) / 1e9;
                    found.note("This perftest's GB is 2^30 bytes, and was converted to 10^9.");
                }
                Some(false) => {}
                None => found.note(
                    "perftest's GB is taken as 10^9 bytes. Up to NVSHMEM 3.1.7 it was 2^30, which is \
                     converted if NVSHMEM_VERSION=1 put the version in the log.",
                ),
            }
        }
        if table.point.key.benchmark == "ping-pong-lat" {
            found.note(
                "perftest's ping-pongs give a whole round trip, which was halved. One thread moves \
                 their data, so large sizes take longer than linkgauge's.",
            );
        }
        table.decimals = layout.map_or(0, Layout::decimals);
        table.rank = line.rank.into();
        table.run = Run { choices: table.run.choices, ..self.run() };
        Some(table)
    }

    /// Whether this release takes a GB to be 2^30 bytes, if the log shows which release it is.
    fn binary_gigabyte(&self) -> Option<bool> {
        let version = self.version.as_deref().and_then(|version| {
            version
                .split(['.', '-'])
                .take(3)
                .map(|part| part.parse().ok())
                .collect::<Option<Vec<u32>>>()
        });
        version.map(|version| version[..] <= [3, 1, 7][..]).or(self.options.as_ref().map(|_| false))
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

/// Reads `mype: 0 mype_node: 0 device name: NVIDIA H200 bus id: 0`.
fn device(text: &str) -> Option<(u32, &str)> {
    let (rank, rest) = text.strip_prefix("mype: ")?.split_once(' ')?;
    let name = rest.split_once("device name: ")?.1.split_once(" bus id")?.0;
    Some((rank.parse().ok()?, name))
}

fn not_read(title: &str) -> String {
    format!(
        "{title} is left out: of perftest's tables, linkgauge reads a device-side bandwidth or latency between one pair of PEs."
    )
}
