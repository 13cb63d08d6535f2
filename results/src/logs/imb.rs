//! The MPI-1 part of the Intel MPI Benchmarks.

use bench_defs::collectives::Collective::{self, *};

use super::collective::{self, Counting};
use super::found::{Found, Reader, between_two};
use super::lines::Line;
use super::names::dtype_of_mpi;
use super::number::MEBIBYTE;
use super::table::Table;
use crate::{Point, Run, Unit, text};

const TOOL: &str = "Intel MPI Benchmarks";
const COLLECTIVES: [(&str, Collective); 7] = [
    ("Allreduce", Allreduce),
    ("Allgather", Allgather),
    ("Reduce_scatter", ReduceScatter),
    ("Reduce_scatter_block", ReduceScatter),
    ("Alltoall", Alltoall),
    ("Bcast", Broadcast),
    ("Barrier", Barrier),
];
/// Tests that linkgauge has no benchmark for. They keep their names, sizes and times.
const OTHERS: &str = "PingPing Sendrecv Exchange Reduce Reduce_local Gather Gatherv Scatter \
    Scatterv Allgatherv Alltoallv";
/// What a row has in place of its figures.
const NOT_MEASURED: [&str; 3] = [" out-of-mem.", " time-out.", " int-overflow"];

#[derive(Default)]
pub struct Imb {
    /// The release and the part, such as `2021.7` and `MPI-1 part`.
    banner: Option<(String, String)>,
    datatype: Option<String>,
    reduction_datatype: Option<String>,
    /// The test that was last announced.
    test: Option<String>,
    processes: Option<u32>,
    table: Option<Table>,
    /// The last column counts wrong data.
    has_defects: bool,
}

impl Reader for Imb {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let Some(remark) = line.text.strip_prefix('#') else {
            self.row(line, found);
            return false;
        };
        let remark = Vec::from_iter(remark.split_whitespace()).join(" ");
        if remark.starts_with("Intel")
            && let Some((_, banner)) = remark.split_once(" MPI Benchmark")
            && let Some((release, part)) = banner.split_once(", ")
        {
            self.close(found);
            let release = release.trim_start_matches(|c: char| !c.is_ascii_digit());
            self.banner = Some((release.into(), part.into()));
            return true;
        } else if let Some(test) = remark.strip_prefix("Benchmarking ") {
            self.end_table(found);
            self.test = Some(test.into());
            self.processes = None;
            return false;
        } else if remark.contains("repetitions ") && self.test.is_some() {
            self.header(line, found);
            return true;
        } else if let Some(count) = remark.strip_prefix("#processes = ") {
            self.processes = count.split(';').next().and_then(|count| count.parse().ok());
        } else if let Some(name) = remark.strip_prefix("MPI_Datatype : ") {
            self.datatype = Some(name.into());
        } else if let Some(name) = remark.strip_prefix("MPI_Datatype for reductions : ") {
            self.reduction_datatype = Some(name.into());
        } else if remark == "All processes entering MPI_Finalize" {
            self.end_table(found);
            *self = Self::default();
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        // Any program might say that it is benchmarking something.
        if self.banner.is_some() || self.processes.is_some() {
            found.cut_short(&format!("The run of the {TOOL}"));
        }
        *self = Self::default();
    }
}

impl Imb {
    fn row(&mut self, line: &Line, found: &mut Found) {
        let Some(table) = self.table.as_mut().filter(|_| !line.unfinished) else { return };
        if NOT_MEASURED.iter().any(|words| line.text.contains(words)) {
            return found.warn(line, "is a size that was not measured");
        }
        let mut cells = Vec::from_iter(line.text.split_whitespace());
        if let Some(defects) = cells.last_mut().filter(|_| self.has_defects)
            && defects.parse::<f64>().is_ok_and(|defects| defects != 0.0)
        {
            *defects = "Fail";
        }
        table.row(line, &cells, found);
    }

    fn end_table(&mut self, found: &mut Found) {
        if let Some(table) = self.table.take() {
            table.close(found);
        }
    }

    fn header(&mut self, line: &Line, found: &mut Found) {
        self.end_table(found);
        let columns = Vec::from_iter(line.text.split_whitespace());
        self.has_defects = columns.last() == Some(&"defects");
        self.table = self.table_of(&columns, line);
        if self.table.is_none() {
            found.note(format!(
                "Of the {TOOL}, {} is left out: linkgauge reads those tests of IMB-MPI1 whose \
                 processes and sizes the log makes known.",
                self.test.as_deref().unwrap_or_default()
            ));
        }
    }

    fn table_of(&self, columns: &[&str], line: &Line) -> Option<Table> {
        let test = self.test.as_deref()?;
        let (release, part) = self.banner.clone().unwrap_or(("".into(), "MPI-1".into()));
        part.starts_with("MPI-1").then_some(())?;
        let (mut point, counting) = self.work(test, &release)?;
        point.key.memory = Some(if part.contains("GPU") { "unknown" } else { "host" }.into());
        let timed = point.unit == Unit::Microseconds;
        // The slowest rank's time, as in linkgauge's own collectives.
        let names: &[&str] = if timed { &["t_max[usec]", "t[usec]"] } else { &["Mbytes/sec"] };
        let column = columns.iter().position(|column| names.contains(column))?;
        let has_sizes = columns[0] == "#bytes";
        // Releases up to 4.1 count in 2^20 bytes. Where the log names none, `Msg/sec` decides.
        let megabyte = if year(&release).is_some() { 1e-3 } else { MEBIBYTE };
        let transport = Some("mpi".into());
        Some(Table {
            title: format!("{TOOL}' {test}"),
            run: Run { tool: TOOL.into(), version: release, transport, ..Run::default() },
            point,
            rank: line.rank.into(),
            scale: if timed { 1.0 } else { megabyte },
            passed_over: column.checked_sub(has_sizes.into())?,
            sizeless: !has_sizes,
            message_rate: (!timed).then_some(1.0),
            counting,
            ..Table::default()
        })
    }

    fn work(&self, test: &str, release: &str) -> Option<(Point, Option<Counting>)> {
        let processes = self.processes.filter(|&processes| processes > 0)?;
        let Some(&(_, collective)) = COLLECTIVES.iter().find(|(name, _)| *name == test) else {
            return Some((other_work(test, processes)?, None));
        };
        let reduces = collective.reduces();
        let name = collective.to_string();
        let mut point = collective::point(&name, if reduces { "sum" } else { &name }, "mpi");
        collective::set_ranks(&mut point, Some(processes));
        let datatype = if reduces { &self.reduction_datatype } else { &self.datatype };
        point.key.dtype = datatype.as_deref().and_then(|name| dtype_of_mpi(name, collective));
        point.key.variant = test.ends_with("_block").then(|| "block".into());
        let per_rank = match test {
            "Reduce_scatter" if release.is_empty() => return None,
            // Up to the first release of 2019, its size was that of the whole input.
            "Reduce_scatter" => year(release).is_some_and(|year| year > 2018) && release != "2019",
            _ => matches!(collective, Allgather | Alltoall | ReduceScatter),
        };
        Some((point, Some(Counting { collective, per_rank })))
    }
}

fn other_work(test: &str, processes: u32) -> Option<Point> {
    if test == "PingPong" {
        Some(between_two("send-lat", "send", "mpi", Unit::Microseconds))
    } else if test == "Uniband" || test == "Biband" {
        let pairs = processes as usize / 2;
        let op = if pairs > 1 { "multi-pair" } else { "send" };
        let mut point = between_two("send-bw", op, "mpi", Unit::GigabytesPerSecond);
        point.key.variant = (pairs > 1).then(|| text::count(pairs, "pair"));
        point.key.bidir = test == "Biband";
        Some(point)
    } else {
        let name = OTHERS.split(' ').find(|name| *name == test)?;
        let mut point = collective::point("imb", &name.to_lowercase(), "mpi");
        collective::set_ranks(&mut point, Some(processes));
        Some(point)
    }
}

/// Releases after 4.1 are named by their year.
fn year(release: &str) -> Option<u32> {
    release.get(..4)?.parse().ok()
}
