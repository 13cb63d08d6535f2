//! The point-to-point, one-sided and collective tables of the OSU micro-benchmarks.

use bench_defs::collectives::Collective;

use super::collective::{self, Counting};
use super::found::{Found, Reader, between_two};
use super::lines::Line;
use super::table::Table;
use super::{names, remarks};
use crate::{Run, Unit, multi_pair};

/// What a title adds when the run was told where to put its buffers.
const ACCELERATORS: [&str; 5] = ["-cuda", "-openacc", "-rocm", "-sycl", " managed"];
/// How the remarks begin that give a run's options.
const OPTIONS: [&str; 3] = ["Window creation:", "Synchronization:", "Number of forked processes"];
const MAX_OPTIONS: usize = 4;
const UNKNOWN_MEMORY: &str = "unknown";

#[derive(Default)]
pub struct Osu {
    /// What the title and the remarks under it have said so far.
    heading: Option<Table>,
    /// The last title was that of a test which is not read.
    skipping: bool,
    /// A title or a datatype has come since the last column header.
    announced: bool,
    datatype: Option<String>,
    /// Each datatype is named under the column header, as in release 7.1, and not above it.
    datatype_follows_header: bool,
    /// The thread counts that `osu_latency_mt` prints above its title.
    threads: Vec<String>,
    /// What a remark above the next title has said.
    ranks: Option<u32>,
    table: Option<Table>,
}

impl Reader for Osu {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let Some(remark) = line.text.strip_prefix('#') else {
            if let Some(table) = &mut self.table {
                table.row(line, &Vec::from_iter(line.text.split_whitespace()), found);
            }
            return false;
        };
        let remark = Vec::from_iter(remark.split_whitespace()).join(" ");
        if let Some((title, version)) = remark.split_once(" Test")
            && let Some(name) = title.strip_prefix("OSU ")
        {
            self.title(name, version, line, found);
            return true;
        } else if let Some(columns) =
            remark.strip_prefix("Size").or(remark.strip_prefix("Avg Latency"))
        {
            return self.header(columns, line, found) || self.skipping;
        } else if let Some(datatype) = remark.strip_prefix("Datatype: ") {
            self.datatype(datatype.trim_end_matches('.'), found);
        } else if remark.starts_with("Number of ") && remark.contains(" threads: ") {
            self.threads.truncate(MAX_OPTIONS);
            self.threads.push(remark);
        } else if remark.contains("[ window size: varied ]") {
            self.skip("osu_mbw_mr's table of several window sizes", found);
        } else if let Some(heading) = self.heading.as_mut().filter(|_| self.announced) {
            describe(heading, &remark);
        } else if let Some(ranks) = remarks::ranks(&remark) {
            self.ranks = Some(ranks);
        } else if let Some(table) = &mut self.table {
            table.interrupted = true;
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        self.open(None, found);
        if let Some(heading) = self.heading.take().filter(|_| self.announced) {
            found.cut_short(&heading.title);
        }
        *self = Self::default();
    }
}

impl Osu {
    fn title(&mut self, name: &str, version: &str, line: &Line, found: &mut Found) {
        let threads = std::mem::take(&mut self.threads);
        let ranks = self.ranks;
        self.close(found);
        let version = version.trim_matches(|c: char| !c.is_ascii_digit());
        self.heading = heading(name, version, line);
        self.announced = true;
        match &mut self.heading {
            Some(heading) if heading.counting.is_some() => {
                collective::set_ranks(&mut heading.point, ranks);
            }
            Some(heading) => heading.run.choices = threads,
            None => self.skip(&format!("OSU {name}"), found),
        }
    }

    fn skip(&mut self, what: &str, found: &mut Found) {
        self.heading = None;
        self.skipping = true;
        found.note(format!(
            "{what} is left out: of OSU's tests, linkgauge reads those between two MPI ranks \
             with one value for each size, and the blocking collectives that it has itself."
        ));
    }

    /// Returns whether the header stands under a title that is being read.
    fn header(&mut self, columns: &str, line: &Line, found: &mut Found) -> bool {
        let Some(heading) = &mut self.heading else { return false };
        let unit = if heading.point.unit == Unit::Microseconds { "(us)" } else { "MB/s" };
        heading.width = if heading.sizeless { 0 } else { line.text.len() };
        let titled = std::mem::take(&mut self.announced) && columns.contains(unit);
        self.open(titled.then(|| self.next_table()).flatten(), found);
        if !titled {
            found.warn(line, "starts a table that has no title of its own; it was left out");
        }
        true
    }

    fn datatype(&mut self, datatype: &str, found: &mut Found) {
        self.datatype = Some(datatype.into());
        if self.table.as_ref().is_some_and(|table| table.last_size.is_none()) {
            self.datatype_follows_header = true;
            self.table = None;
        }
        if self.datatype_follows_header {
            self.open(self.next_table(), found);
        } else {
            self.announced = true;
        }
    }

    fn next_table(&self) -> Option<Table> {
        let mut table = self.heading.clone()?;
        if let Some(Counting { collective, .. }) = table.counting {
            // Releases before 7.1 name no type, and have no choice of one.
            let usual = if collective.reduces() { "MPI_FLOAT" } else { "MPI_CHAR" };
            let datatype = self.datatype.as_deref().unwrap_or(usual);
            table.point.key.dtype = names::dtype_of_mpi(datatype, collective);
        } else if let Some(datatype) = &self.datatype {
            let integer_word = table.size_is_word
                && !["FLOAT", "DOUBLE", "COMPLEX"].iter().any(|kind| datatype.contains(kind));
            if !integer_word && datatype != "MPI_CHAR" {
                table.point.key.add_variant(datatype);
            }
        }
        Some(table)
    }

    /// Ends the open table, and goes on with `next`.
    fn open(&mut self, next: Option<Table>, found: &mut Found) {
        let Some(table) = std::mem::replace(&mut self.table, next) else { return };
        if table.point.key.memory.as_deref() == Some(UNKNOWN_MEMORY) {
            found.note(format!(
                "{} does not say which of its buffers were on a GPU, so its memory is unknown.",
                table.title
            ));
        }
        if table.counting.is_some() && table.point.key.ranks.is_none() {
            found.note(
                "OSU does not print how many ranks ran, which the bus bandwidth of a collective \
                 depends on. A line such as `# Ranks: 8` above a title would tell.",
            );
        }
        table.close(found);
    }
}

/// Takes in a remark between the title and the column header.
fn describe(heading: &mut Table, remark: &str) {
    let count = |name: &str| remark.split_once(name)?.1.split(' ').next()?.parse::<u64>().ok();
    if remark.contains(" Memory on ") || remark.contains(" Buffer on ") {
        let mut kinds: Vec<_> = remark.split(" and ").map(memory).collect();
        kinds.dedup();
        heading.point.key.memory = Some(kinds.join(" to "));
    } else if let Some(pairs) = count("[ pairs: ") {
        heading.point.key.variant = Some(multi_pair::variant(pairs as usize));
        heading.point.settings.window = count("[ window size: ");
    } else if OPTIONS.iter().any(|start| remark.starts_with(start))
        && heading.run.choices.len() < MAX_OPTIONS
    {
        heading.run.choices.push(remark.into());
    } else {
        remarks::heed(remark, &mut heading.run, &mut heading.point);
    }
}

fn heading(name: &str, version: &str, line: &Line) -> Option<Table> {
    let lower = name.to_lowercase();
    let plain = ACCELERATORS.iter().fold(lower.clone(), |name, word| name.replace(word, ""));
    let accelerated = plain != lower;
    // Early releases put `One Sided` or `MPI One Sided` before the call's name.
    let plain = plain.split_once("one sided ").map_or(&*plain, |(_, call)| call);
    let is_it = |(title, ..): &(&str, _, _)| title.eq_ignore_ascii_case(plain);
    let (title, benchmark, op) = names::OSU_TESTS.into_iter().find(is_it)?;
    // Its megabyte is 10^6 bytes.
    let (unit, scale) = if benchmark.ends_with("-bw") {
        (Unit::GigabytesPerSecond, 1e-3)
    } else {
        (Unit::Microseconds, 1.0)
    };
    let collective = benchmark.parse::<Collective>().ok();
    let counting = collective.map(|collective| Counting {
        collective,
        per_rank: names::osu_counts_per_rank(collective),
    });
    let mut point = match collective {
        Some(_) => collective::point(benchmark, op, "mpi"),
        None => between_two(benchmark, op, "mpi", unit),
    };
    point.key.bidir = names::osu_is_bidir(title);
    point.key.memory = Some(if accelerated { UNKNOWN_MEMORY } else { "host" }.into());
    Some(Table {
        title: format!("OSU {name}"),
        run: Run {
            tool: "OSU".into(),
            version: version.into(),
            transport: Some("mpi".into()),
            ..Run::default()
        },
        point,
        rank: line.rank.into(),
        scale,
        message_rate: title.ends_with("Message Rate").then_some(1.0),
        size_is_word: benchmark == "atomic-lat",
        sizeless: collective == Some(Collective::Barrier),
        counting,
        decimals: 2,
        ..Table::default()
    })
}

fn memory(side: &str) -> &'static str {
    if side.contains("DEVICE") {
        "gpu"
    } else if side.contains("MANAGED") {
        "managed"
    } else {
        "host"
    }
}
