//! The tables of the OSU micro-benchmarks 7, for scripts that were written for them.

use std::io::{self, Write};

use bench_defs::collectives::Collective;

use super::left_out::{self, remark};
use crate::logs::{names, remarks};
use crate::{Key, Point, Report, Unit, group_by, multi_pair, text};

/// The release whose layout this is.
const RELEASE: &str = "v7.4";

/// One row: OSU's size, and its MB/s or microseconds.
type Row = (u64, f64);

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let report = &mut report.clone();
    multi_pair::add_up(report);
    let shown = report.points.iter().filter_map(|point| Some((point, row(point)?)));
    for (key, mut rows) in group_by(shown, |(point, _)| point.key.curve()) {
        rows.sort_by_key(|(_, (size, _))| *size);
        let first = rows[0].0;
        let title = title(&key).unwrap_or_default();
        let on_gpu = key.memory.as_deref() == Some("gpu");
        let title = if on_gpu { title.replacen(' ', "-CUDA ", 1) } else { title.into() };
        writeln!(out, "\n# OSU {title} Test {RELEASE}")?;
        if let Some(pairs) = multi_pair::pairs(&key) {
            // Large messages have smaller windows.
            let window = rows.iter().filter_map(|(point, _)| point.settings.window).max();
            remark(out, &format!("[ pairs: {pairs} ] [ window size: {} ]", window.unwrap_or(0)))?;
        }
        remarks::describe(&report.run, first).iter().try_for_each(|text| remark(out, text))?;
        if let Some(dtype) = &key.dtype {
            remark(out, &format!("Datatype: {}.", names::mpi_type(dtype)))?;
        }
        let verified = rows.iter().all(|(point, _)| point.verified);
        table(first, &Vec::from_iter(rows.iter().map(|(_, row)| *row)), verified, out)?;
    }
    left_out::write(report, "OSU", |point| row(point).is_some(), out)
}

fn table(first: &Point, rows: &[Row], verified: bool, out: &mut dyn Write) -> io::Result<()> {
    // OSU's two decimals, or as many as leave the smallest value three digits.
    let least = rows.iter().map(|(_, value)| *value).fold(f64::MAX, f64::min);
    let decimals = (2.0 - least.log10().floor()).clamp(2.0, 12.0) as usize;
    if first.key.benchmark.parse() == Ok(Collective::Barrier) {
        return writeln!(out, "# Avg Latency(us)\n{:17.decimals$}", rows[0].1);
    }
    let is_total = multi_pair::is_total(&first.key);
    let quantity = match first.unit {
        _ if is_total => "MB/s",
        _ if first.key.is_group() || first.key.benchmark == "send-lat" => "Avg Latency(us)",
        Unit::Microseconds => "Latency (us)",
        Unit::GigabytesPerSecond => "Bandwidth (MB/s)",
    };
    let cell = |is_shown, text: &str| if is_shown { format!(" {text:>17}") } else { String::new() };
    let further = cell(is_total, "Messages/s") + &cell(verified, "Validation");
    writeln!(out, "{:<10}{quantity:>18}{further}", "# Size")?;
    for &(size, value) in rows {
        let messages = format!("{:.2}", value * 1e6 / size as f64);
        let further = cell(is_total, &messages) + &cell(verified, "Pass");
        writeln!(out, "{size:<10} {value:17.decimals$}{further}")?;
    }
    Ok(())
}

fn title(key: &Key) -> Option<&'static str> {
    let is_same_work = |&(title, benchmark, op): &(&str, &str, &str)| {
        benchmark == key.benchmark && op == key.op && names::osu_is_bidir(title) == key.bidir
    };
    names::OSU_TESTS.into_iter().find(is_same_work).map(|(title, ..)| title)
}

/// `None` for a point that has no value, or no counterpart.
fn row(point: &Point) -> Option<Row> {
    let key = &point.key;
    let value = text::value(point)?;
    title(key).filter(|_| left_out::is_plain(key) || multi_pair::pairs(key).is_some())?;
    let Ok(collective) = key.benchmark.parse::<Collective>() else {
        // OSU's atomics act on one word.
        let one_word = key.width_bits.is_none_or(|bits| u64::from(bits / 8) == key.size_bytes);
        let scale = if point.unit == Unit::Microseconds { 1.0 } else { 1e3 };
        return one_word.then_some((key.size_bytes, value * scale));
    };
    let time = if point.unit == Unit::Microseconds { value } else { point.time_us? };
    let shares = if names::osu_counts_per_rank(collective) { key.ranks?.into() } else { 1 };
    let size = key.size_bytes.checked_div(shares)?;
    (size * shares == key.size_bytes).then_some((size, time))
}
