//! The table of nccl-tests, for scripts and health checks that were written for it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::left_out::{self, remark};
use crate::logs::names::{NCCL_PROGRAMS, NCCL_TYPES, NcclProgram};
use crate::logs::remarks;
use crate::{Key, Point, Report, Run, Status, Unit, group_by, text};

const HEADER: &str = "\
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)";
const NOT_GIVEN: &str = "N/A";

/// What nccl-tests calls a key's work.
struct Work {
    program: NcclProgram,
    type_name: &'static str,
    /// The bytes of a row's size that each of its `count` stands for.
    bytes_per_count: u64,
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let tried = report.points.iter().filter(|point| point.status != Status::Waived);
    let both_halves = |point: &&Point| Key { in_place: false, ..point.key.curve() };
    let tables = group_by(tried.filter(|point| has_counterpart(point)), both_halves);
    for (key, points) in &tables {
        let Some(work) = work(key) else { continue };
        heading(&report.run, key, &work, points, out)?;
        rows(key, &work, points, out)?;
        footer(points, report.status(), out)?;
        writeln!(out, "#\n# Collective test concluded: {}_perf\n", work.program.name)?;
    }
    if tables.is_empty() {
        footer(&[], Status::Failed, out)?;
    }
    left_out::write(report, "nccl-tests", has_counterpart, out)
}

fn has_counterpart(point: &Point) -> bool {
    let has_figures = point.unit == Unit::GigabytesPerSecond && point.time_us.is_some();
    work(&point.key).is_some() && (has_figures || text::value(point).is_none())
}

fn work(key: &Key) -> Option<Work> {
    let program = NCCL_PROGRAMS.into_iter().find(|program| program.benchmark == key.benchmark)?;
    let dtype = key.dtype.as_deref().filter(|_| left_out::is_plain(key))?;
    let (_, type_name, bytes) = NCCL_TYPES.into_iter().find(|(ours, ..)| *ours == dtype)?;
    let shares = if program.counts_per_rank() { key.ranks?.max(1) } else { 1 };
    Some(Work { program, type_name, bytes_per_count: bytes * u64::from(shares) })
}

fn heading(
    run: &Run,
    key: &Key,
    work: &Work,
    points: &[&Point],
    out: &mut dyn Write,
) -> io::Result<()> {
    let sizes = || points.iter().map(|point| point.key.size_bytes);
    let least = sizes().min().unwrap_or_default();
    let most = sizes().max().unwrap_or_default();
    writeln!(out, "# Collective test starting: {}_perf", work.program.name)?;
    writeln!(out, "# nThread 1 nGpus 1 minBytes {least} maxBytes {most}")?;
    let shared =
        Point { key: key.clone(), transport: points[0].transport.clone(), ..Point::default() };
    remarks::describe(run, &shared).iter().try_for_each(|text| remark(out, text))?;
    let members =
        Vec::from_iter(run.pes.iter().filter(|pe| (key.origin..=key.target).contains(&pe.rank)));
    // A key does not say which PEs between its ends are in a group that has only some.
    if key.ranks == u32::try_from(members.len()).ok() {
        writeln!(out, "#\n# Using devices")?;
        for (rank, pe) in members.iter().enumerate() {
            let gpu = pe.gpu.as_ref();
            let gpu = gpu
                .map(|gpu| format!(" device {:2} [{}] {}", gpu.ordinal, gpu.pci_bus_id, gpu.name));
            let process = format!(" Rank {rank:2} Group  0 Pid {:6} on {:>10}", pe.pid, pe.host);
            remark(out, &(process + &gpu.unwrap_or_default()))?;
        }
    }
    writeln!(out, "{HEADER}")
}

fn rows(key: &Key, work: &Work, points: &[&Point], out: &mut dyn Write) -> io::Result<()> {
    let mut by_size: BTreeMap<u64, [Option<&Point>; 2]> = BTreeMap::new();
    for &point in points.iter().filter(|point| point.wrong_data || text::value(point).is_some()) {
        by_size.entry(point.key.size_bytes).or_default()[usize::from(point.key.in_place)] =
            Some(point);
    }
    let redop = if work.program.reduces { text::terminal(&key.op) } else { "none".into() };
    let root = if work.program.has_root { 0 } else { -1 };
    for (size, [out_of_place, in_place]) in by_size {
        let count = size / work.bytes_per_count;
        write!(out, "{size:12}  {count:12}  {:>8}  {redop:>6}  {root:6}", work.type_name)?;
        writeln!(out, "{}{}", half(out_of_place), half(in_place))?;
    }
    Ok(())
}

/// Scripts count cells from either end, so a half that was not measured keeps its four.
fn half(point: Option<&Point>) -> String {
    let good = point.filter(|point| text::value(point).is_some());
    let time = figure(good.and_then(|point| point.time_us), 7);
    let algbw = figure(good.and_then(|point| point.algbw), 6);
    let busbw = figure(good.and_then(text::value), 6);
    let wrong = match point {
        Some(point) if point.wrong_data => "1",
        Some(point) if point.verified => "0",
        _ => NOT_GIVEN,
    };
    format!("  {time:>7}  {algbw:>6}  {busbw:>6}  {wrong:>6}")
}

/// With as many of two decimals as fit.
fn figure(value: Option<f64>, width: usize) -> String {
    let Some(value) = value else { return NOT_GIVEN.into() };
    let mut texts = [2, 1].into_iter().map(|decimals| format!("{value:.decimals$}"));
    texts.find(|text| text.len() <= width).unwrap_or_else(|| format!("{value:.0}"))
}

/// Some checks read only the word `FAILED` and others only the average, so a failure sets both.
/// It does so in every table, since a check may be content with one `OK`.
fn footer(points: &[&Point], run: Status, out: &mut dyn Write) -> io::Result<()> {
    let wrong = points.iter().filter(|point| point.wrong_data).count();
    let sum: Option<f64> = points.iter().map(|point| text::value(point)).sum();
    let (verdict, average) = match sum.filter(|_| run == Status::Ok) {
        Some(sum) => ("OK", format!("{:.6}", sum / points.len() as f64)),
        None => ("FAILED", "0".into()),
    };
    writeln!(out, "# Out of bounds values : {wrong} {verdict}")?;
    writeln!(out, "# Avg bus bandwidth    : {average}")
}
