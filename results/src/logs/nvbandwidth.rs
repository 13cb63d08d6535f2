//! nvbandwidth's matrices.

use bench_defs::size::MIB;

use super::Reader;
use super::found::Found;
use super::lines::Line;
use super::number::Number;
use crate::{Key, Path, Point, Run, Unit};

#[derive(Default)]
pub struct Nvbandwidth {
    /// `None` until its banner has been seen.
    run: Option<Run>,
    /// The log does not give the size. This is its version's default, or 0 if it is known not to be.
    size: u64,
    test: Option<String>,
    matrix: Option<Matrix>,
}

/// What a matrix's rows stand for. Its columns are GPUs.
#[derive(Clone, Copy)]
enum Rows {
    Gpus,
    /// There is one row, for the host or for all other GPUs.
    One(&'static str),
    /// There is one row, and the copy stays within the column's GPU.
    Local,
}

struct Matrix {
    point: Point,
    scale: f64,
    rank: String,
    rows: Rows,
    /// The data goes from the column to the row.
    inwards: bool,
    /// Empty until their line has been read.
    columns: Vec<u32>,
}

impl Reader for Nvbandwidth {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let text = line.text;
        if let Some(version) = text.strip_prefix("nvbandwidth Version: ") {
            self.close(found);
            let version = version.trim_start_matches('v');
            let old = (1..=6).any(|minor| version == format!("0.{minor}"));
            self.size = if old { 64 * MIB } else { 512 * MIB };
            self.run =
                Some(Run { tool: "nvbandwidth".into(), version: version.into(), ..Run::default() });
            return true;
        }
        if self.run.is_none() {
            return false;
        }
        if text.starts_with("NOTE: You have chosen a buffer size") {
            self.size = 0;
        } else if let Some(test) = text.strip_prefix("Running ").and_then(|t| t.strip_suffix('.'))
            && test.contains('_')
            && !test.contains(' ')
        {
            self.close(found);
            self.test = Some(test.into());
            return true;
        } else if let Some(test) = &self.test
            && (text.ends_with("(GB/s)") || text.ends_with("(ns)"))
        {
            self.matrix = Some(Matrix::new(test, line, self.size, found));
        } else if text.starts_with("SUM ") || text.starts_with("&&&& PERF ") {
            self.matrix = None;
        } else if let (Some(matrix), Some(run)) = (&mut self.matrix, &self.run) {
            matrix.row(line, run, found);
        }
        false
    }

    fn close(&mut self, found: &mut Found) {
        if let (Some(test), Some(_)) = (self.test.take(), self.matrix.take()) {
            found.cut_short(&test);
        }
    }
}

impl Matrix {
    fn new(test: &str, title: &Line, size: u64, found: &mut Found) -> Self {
        let text = title.text;
        let latency = text.ends_with("(ns)");
        let (benchmark, op) = match test {
            "host_to_device_memcpy_ce" | "device_to_host_memcpy_ce" => ("host-copy", "pinned"),
            "host_to_device_memcpy_sm" | "device_to_host_memcpy_sm" => ("host-copy", "kernel"),
            _ => ("nvbandwidth", test),
        };
        let part = ["Read1", "Read2", "Write1", "Write2", "Total"];
        let key = Key {
            benchmark: benchmark.into(),
            op: op.into(),
            size_bytes: if latency { 2 * MIB } else { size },
            memory: (benchmark == "host-copy").then(|| "device".into()),
            variant: part.into_iter().find(|part| text.contains(part)).map(Into::into),
            ..Key::default()
        };
        found.note(match size {
            0 => "nvbandwidth ran with a smaller buffer than its default and does not say which; \
                  its size is given as 0."
                .into(),
            _ => format!(
                "nvbandwidth does not print its buffer size; its default, {}, is assumed.",
                bench_defs::size::format(size)
            ),
        });
        let (unit, scale) =
            if latency { (Unit::Microseconds, 1e-3) } else { (Unit::GigabytesPerSecond, 1.0) };
        let rows = match test {
            _ if test.contains("host") => Rows::One("host"),
            _ if test.contains("all_") => Rows::One("all"),
            "device_local_copy" => Rows::Local,
            _ => Rows::Gpus,
        };
        let path = if benchmark == "host-copy" { Path::HostGpu } else { Path::Unknown };
        let point = Point { key, transport: "cuda".into(), unit, path, ..Point::default() };
        // Between GPUs its arrows do not follow the data, so the test's name gives the direction.
        let inwards = match rows {
            Rows::One("all") => test.contains("one_to_all") != test.contains("_read_"),
            _ => test.contains("_to_host") || test.contains("_read_"),
        };
        Self { point, scale, rank: title.rank.into(), rows, inwards, columns: Vec::new() }
    }

    fn row(&mut self, line: &Line, run: &Run, found: &mut Found) {
        let cells: Vec<&str> = line.text.split_whitespace().collect();
        let Some((first, cells_after)) = cells.split_first() else { return };
        let (Ok(row), true) = (first.parse::<u32>(), line.rank == self.rank) else { return };
        if self.columns.is_empty() {
            let columns: Option<_> = cells.iter().map(|cell| cell.parse().ok()).collect();
            self.columns = columns.unwrap_or_default();
            return;
        }
        let whole = |cell: &&str| {
            *cell == "N/A" || Number::with_point(cell).is_some_and(|n| n.decimals == 2)
        };
        if cells_after.len() != self.columns.len() || !cells_after.iter().all(whole) {
            if cells_after.first().is_some_and(|cell| cell.starts_with(char::is_numeric)) {
                found.warn(line, "looks like a row, but its values are no numbers such as 12.34");
            }
            return;
        }
        for (column, cell) in self.columns.iter().zip(cells_after) {
            let Some(value) = Number::with_point(cell) else { continue };
            let column = format!("gpu{column}");
            let row = match self.rows {
                Rows::Gpus => format!("gpu{row}"),
                Rows::One(name) => name.into(),
                Rows::Local => column.clone(),
            };
            let mut point = self.point.clone();
            let ends = if self.inwards { (column, row) } else { (row, column) };
            (point.key.source, point.key.destination) = (Some(ends.0), Some(ends.1));
            found.add_value(run, point, value.times(self.scale));
        }
    }
}
