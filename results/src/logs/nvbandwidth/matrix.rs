//! What the cells of nvbandwidth's matrices measure.

use bench_defs::size::{self, MIB};

use crate::logs::found::Found;
use crate::logs::number::Number;
use crate::{Key, Path, Point, Run, Unit};

/// What nvbandwidth prints when its check of a copy fails.
pub const WRONG_DATA: &str = "Invalid value when checking the pattern";

/// One run of nvbandwidth.
pub struct Invocation {
    run: Run,
    /// The log does not give the size. This is its version's default, or 0 if it is known not to be.
    size: u64,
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

pub struct Matrix {
    run: Run,
    point: Point,
    scale: f64,
    rows: Rows,
    /// The data goes from the column to the row.
    inwards: bool,
}

impl Invocation {
    pub fn new(version: &str) -> Self {
        let version = version.trim_start_matches('v');
        let old = (1..=6).any(|minor| version == format!("0.{minor}"));
        let run = Run { tool: "nvbandwidth".into(), version: version.into(), ..Run::default() };
        Self { run, size: if old { 64 * MIB } else { 512 * MIB } }
    }

    pub fn heed(&mut self, remark: &str) {
        if remark.starts_with("NOTE: You have chosen a buffer size") {
            self.size = 0;
        }
    }

    pub fn fail(&self, test: &str, reason: &str, found: &mut Found) {
        let wrong_data = reason.contains(WRONG_DATA);
        let reason: String = reason.trim().chars().take(200).collect();
        let failed = self.point(test).failed(format!("nvbandwidth reported: {reason}"));
        found.add(&self.run, Point { wrong_data, ..failed });
    }

    /// `None`, with a note, if the title does not name the unit that the test's name implies.
    pub fn matrix(&self, test: &str, title: &str, found: &mut Found) -> Option<Matrix> {
        let mut point = self.point(test);
        let latency = point.unit == Unit::Microseconds;
        if !title.ends_with(if latency { "(ns)" } else { "(GB/s)" }) {
            found.note(not_read(test));
            return None;
        }
        let parts = ["Read1", "Read2", "Write1", "Write2", "Total"];
        point.key.variant = parts.into_iter().find(|part| title.contains(part)).map(Into::into);
        found.note(match self.size {
            0 => "nvbandwidth ran with a smaller buffer than its default and does not say which; \
                  its size is given as 0."
                .into(),
            default => format!(
                "nvbandwidth does not print its buffer size; its default, {}, is assumed.",
                size::format(default)
            ),
        });
        let rows = match test {
            _ if test.contains("host") => Rows::One("host"),
            _ if test.contains("all_") => Rows::One("all"),
            "device_local_copy" => Rows::Local,
            _ => Rows::Gpus,
        };
        // Between GPUs its arrows do not follow the data, so the test's name gives the direction.
        let inwards = match rows {
            Rows::One("all") => test.contains("one_to_all") != test.contains("_read_"),
            _ => test.contains("_to_host") || test.contains("_read_"),
        };
        let scale = if latency { 1e-3 } else { 1.0 };
        Some(Matrix { run: self.run.clone(), point, scale, rows, inwards })
    }

    fn point(&self, test: &str) -> Point {
        let latency = test.contains("latency");
        let (benchmark, op) = match test {
            "host_to_device_memcpy_ce" | "device_to_host_memcpy_ce" => ("host-copy", "pinned"),
            "host_to_device_memcpy_sm" | "device_to_host_memcpy_sm" => ("host-copy", "kernel"),
            _ => ("nvbandwidth", test),
        };
        let key = Key {
            benchmark: benchmark.into(),
            op: op.into(),
            size_bytes: if latency { 2 * MIB } else { self.size },
            memory: (benchmark == "host-copy").then(|| "device".into()),
            ..Key::default()
        };
        let unit = if latency { Unit::Microseconds } else { Unit::GigabytesPerSecond };
        let path = if benchmark == "host-copy" { Path::HostGpu } else { Path::Unknown };
        Point { key, transport: "cuda".into(), unit, path, ..Point::default() }
    }
}

impl Matrix {
    pub fn add(&self, row: usize, column: usize, value: Number, found: &mut Found) {
        let mut point = self.point.clone();
        if row > 0 && !matches!(self.rows, Rows::Gpus) {
            point.key.add_variant(&format!("row {row}"));
        }
        let column = format!("gpu{column}");
        let row = match self.rows {
            Rows::Gpus => format!("gpu{row}"),
            Rows::One(name) => name.into(),
            Rows::Local => column.clone(),
        };
        let (source, destination) = if self.inwards { (column, row) } else { (row, column) };
        point.key.source = Some(source);
        point.key.destination = Some(destination);
        found.add_value(&self.run, point, value.times(self.scale));
    }
}

pub fn not_read(test: &str) -> String {
    format!("{test} is left out: linkgauge does not know the layout of its results.")
}
