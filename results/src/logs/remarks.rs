//! Remarks that say what OSU's and nccl-tests' layouts have no place for.
//!
//! linkgauge writes them over the tables that it prints, and a job script can write `# Ranks: 8`.

use std::time::UNIX_EPOCH;

use super::collective;
use crate::{Point, Run, text};

/// Begins a remark which says that the result is no success.
pub const FAILED: &str = "linkgauge FAILED:";
const IN_PLACE: &str = "in place";

/// The remarks for a table of points like this one, without their `#`.
pub fn describe(run: &Run, point: &Point) -> Vec<String> {
    let key = &point.key;
    let tool = if run.tool.is_empty() { "linkgauge" } else { &run.tool };
    let usual_ends = (0, if key.is_group() { key.ranks.unwrap_or(1).saturating_sub(1) } else { 1 });
    let remarks = [
        Some(format!("Measured by: {tool}")),
        run.started.map(|started| format!("Started: {}", text::timestamp(started))),
        Some(format!("Transport: {}", point.transport)),
        key.memory.as_ref().map(|memory| format!("Memory: {memory}")),
        key.ranks.map(|ranks| format!("Ranks: {ranks}")),
        (key.ends() != usual_ends).then(|| format!("PEs: {} to {}", key.origin, key.target)),
        key.in_place.then(|| format!("Buffers: {IN_PLACE}")),
    ];
    remarks.into_iter().flatten().collect()
}

pub fn ranks(remark: &str) -> Option<u32> {
    remark.strip_prefix("Ranks: ")?.parse().ok().filter(|&ranks| ranks > 0)
}

/// Takes in `remark`, if it is one of these.
pub fn heed(remark: &str, run: &mut Run, point: &mut Point) {
    let Some((name, value)) = remark.split_once(": ") else { return };
    let ends = value.split_once(" to ").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    match (name, ends) {
        ("Measured by", _) => *run = Run { tool: value.into(), ..Run::default() },
        ("Started", _) => run.started = seconds(value),
        ("Transport", _) => {
            point.transport = value.into();
            run.transport = Some(value.into());
        }
        ("Memory", _) => point.key.memory = Some(value.into()),
        ("Ranks", _) if point.key.is_group() => collective::set_ranks(point, ranks(remark)),
        ("PEs", Some(ends)) => (point.key.origin, point.key.target) = ends,
        ("Buffers", _) => point.key.in_place = value == IN_PLACE,
        _ => {}
    }
}

fn seconds(timestamp: &str) -> Option<f64> {
    let time = humantime::parse_rfc3339(timestamp).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64())
}
