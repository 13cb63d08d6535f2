//! What ends a result in another tool's layout: remarks on all that its tables do not show.

use std::io::{self, Write};

use indexmap::IndexSet;

use crate::logs::remarks::FAILED;
use crate::{Key, Point, Report, Status, text};

pub fn remark(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "# {}", text::terminal(text))
}

/// Whether nothing sets this work apart from what the other tools do.
pub fn is_plain(key: &Key) -> bool {
    let has_route = key.source.is_some() || key.destination.is_some();
    let has_axes = key.variant.is_some() || !key.axes.is_empty();
    key.traffic == Default::default() && !key.contend && !has_route && !has_axes
}

pub fn write(
    report: &Report,
    tool: &str,
    has_counterpart: impl Fn(&Point) -> bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let line = |point: &Point| match (point.status, text::value(point)) {
        (Status::Waived, _) => Some(format!("Waived: {}", text::key(&point.key))),
        (_, None) => Some(format!("{FAILED} {}", text::key(&point.key))),
        _ if has_counterpart(point) => None,
        _ => Some(format!("Left out, as {tool} has no such test: {}", text::series(&point.key))),
    };
    let mut lines = IndexSet::<String>::from_iter(report.points.iter().filter_map(line));
    let is_broken = !report.complete || !report.errors.is_empty();
    lines.extend(is_broken.then(|| format!("{FAILED} the run did not end well")));
    lines.iter().try_for_each(|line| remark(out, line))
}
