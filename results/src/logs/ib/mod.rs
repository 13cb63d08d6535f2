//! The `ib_*_bw` and `ib_*_lat` programs of linux-rdma's perftest.
//!
//! A log may hold a run's client, its server, or both in any order.

mod end;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::end::End;
use super::error::MAX_POINTS;
use super::found::{Found, Reader};
use super::lines::Line;
use super::number::Number;
use crate::group_by;

#[derive(Default)]
pub struct Ib {
    ends: Vec<End>,
    /// The index of the end that each rank is printing.
    printing: HashMap<String, usize>,
    /// The ranks that have announced a buffer on a GPU for their next run.
    on_gpu: HashSet<String>,
    /// The lines that the above may have grown by.
    lines: usize,
}

impl Reader for Ib {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        if self.lines > MAX_POINTS {
            self.close(found);
        }
        let is_gpu_buffer = line.text.contains("allocated") && line.text.contains("GPU buffer");
        let mut end = self.printing.get(line.rank).map(|&index| &mut self.ends[index]);
        if is_gpu_buffer {
            self.lines += 1;
            self.on_gpu.insert(line.rank.into());
            return false;
        }
        let Some(table) = end::heading(line) else {
            let Some(end) = end else { return false };
            let rows = end.rows.len();
            let is_header = end.read(line, found);
            self.lines += end.rows.len() - rows;
            return is_header;
        };
        let on_gpu = self.on_gpu.remove(line.rank);
        if !end.as_mut().is_some_and(|end| end.join(&table)) {
            self.lines += 1;
            self.printing.insert(line.rank.into(), self.ends.len());
            self.ends.push(End::new(table, on_gpu));
        }
        true
    }

    fn close(&mut self, found: &mut Found) {
        let ends = std::mem::take(self).ends;
        let run = |&(index, end): &(usize, &End)| end.connection().map(String::from).ok_or(index);
        for (_, ends) in group_by(ends.iter().enumerate(), run) {
            add(&Vec::from_iter(ends.into_iter().map(|(_, end)| end)), found);
        }
    }
}

/// Adds the points of one run.
fn add(ends: &[&End], found: &mut Found) {
    // A server that only receives prints no window.
    let client = ends.iter().rfind(|end| end.table.point.settings.window.is_some());
    let mut table = client.unwrap_or(&ends[0]).table.clone();
    let memory = match ends.iter().filter(|end| end.on_gpu).count() {
        0 => "host",
        gpus if gpus == ends.len() => "gpu",
        _ => "gpu and host",
    };
    table.point.key.memory = Some(memory.into());
    if client.is_none() && table.point.key.benchmark == "send-bw" {
        found.note(
            "This is the server's side of ib_send_bw, which can overstate the rate of a short run.",
        );
    }
    let speed = |value: &Number| table.point.unit.speed(value.value);
    let mut rows: BTreeMap<u64, Number> = BTreeMap::new();
    for &(size, value) in ends.iter().flat_map(|end| &end.rows) {
        let kept = rows.entry(size).or_insert(value);
        if *kept != value {
            found.note("Where an ib_* run prints two figures for a size, the slower is taken.");
            *kept = if speed(&value) < speed(kept) { value } else { *kept };
        }
    }
    for (size, value) in rows {
        table.add(size, Some(value), found);
    }
    if !ends.iter().any(|end| end.is_whole()) || ends.iter().any(|end| end.hides_a_failed_run()) {
        found.cut_short(&table.title);
    }
}
