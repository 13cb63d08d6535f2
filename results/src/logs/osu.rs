//! The point-to-point and one-sided tables of the OSU micro-benchmarks.

use super::Reader;
use super::found::{Found, between_two};
use super::lines::Line;
use super::table::Table;
use crate::{Run, Unit};

/// What a title has between `OSU` and `Test`, then our benchmark and operation.
/// Sends and vector accumulates are other work than ours, so they keep names of their own.
const TESTS: [(&str, &str, &str); 19] = [
    ("mpi_put bandwidth", "put-bw", "put"),
    ("mpi_put bi-directional bandwidth", "put-bw", "put"),
    ("mpi_get bandwidth", "get-bw", "get"),
    ("mpi_put latency", "put-lat", "put"),
    ("mpi_get latency", "get-lat", "get"),
    ("mpi_fetch_and_op latency", "atomic-lat", "fetch_add"),
    ("mpi_compare_and_swap latency", "atomic-lat", "compare_swap"),
    ("mpi_accumulate latency", "accumulate-lat", "accumulate"),
    ("mpi_get_accumulate latency", "accumulate-lat", "get_accumulate"),
    ("mpi bandwidth", "send-bw", "send"),
    ("mpi bi-directional bandwidth", "send-bw", "send"),
    ("mpi bandwidth persistent", "send-bw", "persistent"),
    ("mpi bi-directional bandwidth persistent", "send-bw", "persistent"),
    ("mpi multiple bandwidth / message rate", "send-bw", "multi-pair"),
    ("mpi latency", "send-lat", "send"),
    ("mpi latency persistent", "send-lat", "persistent"),
    ("mpi multi latency", "send-lat", "multi-pair"),
    ("mpi multi-threaded latency", "send-lat", "multi-thread"),
    ("mpi multi-process latency", "send-lat", "multi-process"),
];

#[derive(Default)]
pub struct Osu {
    /// What the title and the remarks under it have said so far.
    heading: Option<Table>,
    /// A title or a datatype has come since the last column header.
    announced: bool,
    table: Option<Table>,
}

impl Reader for Osu {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let Some(remark) = line.text.strip_prefix('#').map(str::trim_start) else {
            if let Some(table) = &mut self.table {
                table.row(line, 1, found);
            }
            return false;
        };
        if let Some((title, version)) = remark.split_once(" Test")
            && let Some(name) = title.strip_prefix("OSU ")
        {
            self.close(found);
            self.heading = heading(name, version.trim().trim_start_matches('v'), line);
            self.announced = self.heading.is_some();
            if self.heading.is_none() {
                found.note(format!("{title} is left out: it is no test between two MPI ranks."));
            }
            return true;
        }
        let Some(heading) = &mut self.heading else { return false };
        if let Some(columns) = remark.strip_prefix("Size") {
            let unit = if heading.point.unit == Unit::Microseconds { "(us)" } else { "MB/s" };
            let titled = std::mem::take(&mut self.announced) && columns.contains(unit);
            let next = titled.then(|| Table { width: line.text.len(), ..heading.clone() });
            if let Some(table) = std::mem::replace(&mut self.table, next) {
                table.close(found);
            }
            if !titled {
                found.warn(line, "starts a table that has no title of its own; it was left out");
            }
        } else if let Some(datatype) = remark.strip_prefix("Datatype: ") {
            let datatype = datatype.trim_end_matches('.');
            let integer_word = heading.size_is_word
                && !["FLOAT", "DOUBLE", "COMPLEX"].iter().any(|kind| datatype.contains(kind));
            let plain = integer_word || datatype == "MPI_CHAR";
            heading.point.key.variant = (!plain).then(|| datatype.into());
            self.announced = true;
        } else if remark.contains(" Memory on ") || remark.contains(" Buffer on ") {
            let mut kinds: Vec<_> = remark.split(" and ").map(memory).collect();
            kinds.dedup();
            heading.point.key.memory = Some(kinds.join(" to "));
        } else if ["Window creation:", "Synchronization:", "[ pairs:"]
            .iter()
            .any(|start| remark.starts_with(start))
            && self.announced
            && heading.run.choices.len() < 3
        {
            heading.run.choices.push(remark.into());
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        if let Some(table) = self.table.take() {
            table.close(found);
        }
        if let Some(heading) = self.heading.take().filter(|_| self.announced) {
            found.cut_short(&heading.title);
        }
    }
}

fn heading(name: &str, version: &str, line: &Line) -> Option<Table> {
    let plain = ["-cuda", "-openacc", "-rocm", " managed"]
        .iter()
        .fold(name.to_lowercase(), |name, accelerator| name.replace(accelerator, ""));
    let &(_, benchmark, op) = TESTS.iter().find(|(title, ..)| *title == plain)?;
    // Its megabyte is 10^6 bytes.
    let (unit, scale) = if benchmark.ends_with("-bw") {
        (Unit::GigabytesPerSecond, 1e-3)
    } else {
        (Unit::Microseconds, 1.0)
    };
    let mut point = between_two(benchmark, op, "mpi", unit);
    point.key.bidir = plain.contains("bi-directional");
    point.key.memory = Some("host".into());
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
        size_is_word: benchmark == "atomic-lat",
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
