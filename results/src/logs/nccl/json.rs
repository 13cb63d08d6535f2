//! The file that nccl-tests writes with `-J`. It is one line, which can be longer than a log's.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::launch::{Launch, TOOL};
use super::row::{Figures, Half, Row};
use crate::logs::error::{LogError, MAX_JSON};
use crate::logs::found::Found;
use crate::logs::lines;
use crate::logs::number::Number;

/// The program's whole environment is in the file too, and is not read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    args: Vec<String>,
    config: Config,
    results: Vec<Entry>,
    out_of_bounds: Option<OutOfBounds>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    nthreads: u32,
    ngpus: u32,
    /// The first device of each process.
    devices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    group: i64,
}

#[derive(Deserialize)]
struct OutOfBounds {
    count: u64,
}

#[derive(Deserialize)]
struct Entry {
    size: u64,
    count: u64,
    r#type: String,
    redop: String,
    root: String,
    out_of_place: Option<Timing>,
    in_place: Option<Timing>,
}

/// A figure that is no number is the text `nan`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Timing {
    time: Value,
    alg_bw: Value,
    bus_bw: Value,
    nwrong: Option<f64>,
}

/// Whether a file that begins with `start` is such a document.
pub fn is_json(start: &[u8]) -> bool {
    let mut decoded = Vec::new();
    // Reading from memory cannot fail.
    let _ = lines::decoded(start).read_to_end(&mut decoded);
    let text = String::from_iter(String::from_utf8_lossy(&decoded).split_whitespace());
    let rest = text.strip_prefix("{\"version\":").unwrap_or_default();
    let is_as_written = rest.trim_start_matches(char::is_numeric).starts_with(",\"start_time\":");
    let has_sorted_keys = text.starts_with("{\"args\":[");
    is_as_written || has_sorted_keys
}

pub fn read_json(source: impl Read, found: &mut Found) -> Result<(), LogError> {
    let mut bytes = Vec::new();
    if lines::decoded(source).take(MAX_JSON).read_to_end(&mut bytes)? as u64 == MAX_JSON {
        return Err(LogError::LongJson);
    }
    let Ok(document) = serde_json::from_slice::<Document>(&bytes) else {
        found.cut_short(&format!("The JSON of {TOOL} is damaged, or"));
        return Ok(());
    };
    let mut launch = Launch::new();
    let config = document.config;
    let groups = Vec::from_iter(config.devices.iter().map(|device| device.group));
    launch.set_devices(&groups, config.nthreads.saturating_mul(config.ngpus));
    // A program that was renamed is told by its rows.
    launch.program = document.args.into_iter().next().filter(|path| path.contains("_perf"));
    launch.rows = document.results.iter().filter_map(Entry::row).collect();
    if launch.rows.len() < document.results.len() {
        found.note(format!("Rows of {TOOL} whose type or reduction is not known are left out."));
    }
    launch.out_of_bounds = document.out_of_bounds.map(|footer| footer.count);
    launch.finish(found);
    Ok(())
}

impl Entry {
    fn row(&self) -> Option<Row> {
        let root = self.root.trim().parse().ok();
        let row = Row::new(self.size, self.count, &self.r#type, Some(&self.redop), root)?;
        let half = |timing: &Option<Timing>| match timing {
            Some(timing) => Half { figures: timing.figures(self.size), check: timing.nwrong },
            None => Half::default(),
        };
        Some(Row { halves: [half(&self.out_of_place), half(&self.in_place)], ..row })
    }
}

impl Timing {
    fn figures(&self, size: u64) -> Option<Figures> {
        let number = |value: &Value| Number::parse(&format!("{:.6}", value.as_f64()?));
        let algbw = number(&self.alg_bw)?;
        let figures = Figures { time: algbw, algbw, busbw: number(&self.bus_bw)? };
        Some(match number(&self.time) {
            Some(time) => Figures { time, ..figures },
            None => figures.timed_by_rate(size),
        })
    }
}
