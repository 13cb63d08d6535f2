//! The tables and `&&&& PERF` lines of NVSHMEM's perftest, for scripts that were written for them.

use std::io::{self, Write};

use crate::render::options::Options;
use crate::{Key, Report, Unit, axes, group_by, text};

/// perftest names a scope only where one thread, warp or block does the work.
const SCOPE: &str = "None";

pub(super) fn write(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    // perftest has no comments, and `#` begins a title. Like this, its own first lines are plain text.
    if let Some(started) = report.run.started {
        writeln!(out, "Started: {}", text::timestamp(started))?;
    }
    let curves = group_by(&report.points, |p| (p.key.curve(), p.unit));
    for ((key, unit), points) in &curves {
        let name = test_name(key);
        let (quantity, unit, better) = match unit {
            Unit::GigabytesPerSecond => ("BW", "GB/sec", '+'),
            Unit::Microseconds => ("latency", "us", '-'),
        };
        let rows: Vec<_> =
            points.iter().filter_map(|p| Some((p.key.size_bytes, text::value(p)?))).collect();
        if rows.is_empty() {
            continue;
        } else if options.machine_readable {
            writeln!(out, "{name}")?;
            for (size, value) in rows {
                let test = format!("{name}___{SCOPE}___size__{size}___{quantity}");
                writeln!(out, "&&&& PERF {test} {value:.6} {better}{unit}")?;
            }
        } else {
            writeln!(out, "#{name:>10}")?;
            writeln!(
                out,
                "{:<10}  {:<8}  {:<16}",
                "size(B)",
                "scope",
                format!("{quantity} ({unit})")
            )?;
            for (size, value) in rows {
                writeln!(out, "{size:<10}  {SCOPE:<8}  {value:<16.6}")?;
            }
        }
    }
    Ok(())
}

/// perftest's name for this work. Whatever perftest would not have done is added to the
/// name, so that no script takes a contended word or another pair for the plain test.
fn test_name(key: &Key) -> String {
    let direction = if key.bidir { "bidi" } else { "uni" };
    let name = match key.benchmark.as_str() {
        "atomic-bw" => format!("shmem_atomic_{}", key.op),
        "put-bw" => format!("shmem_put_bw_{direction}"),
        "get-bw" => format!("shmem_get_bw_{direction}"),
        "put-lat" => "shmem_put_latency".into(),
        "get-lat" => "shmem_get_latency".into(),
        other => format!("{other}_{}", key.op),
    };
    let between_pes = key.origin != key.target;
    let unusual = Key {
        op: String::new(),
        width_bits: key.width_bits.filter(|&bits| bits != 64),
        bidir: key.bidir && !name.ends_with("bidi"),
        memory: key.memory.clone().filter(|_| !between_pes),
        ..key.clone()
    };
    let pair = if key.ends() == (0, 1) { String::new() } else { text::place(key) };
    let whole = [name, axes::phrases(&unusual, &[]).join(" "), pair].join(" ");
    let words = whole.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}
