//! What a latency's figures mean, and how single operations were spread.

use super::section::Section;
use crate::render::options::Options;
use crate::render::page::{Block, Histogram, Page};
use crate::{Point, Unit, stats, text};

const BINS: i32 = 8;

pub fn describe(page: &mut Page, section: &Section, options: &Options) {
    if section.unit != Unit::Microseconds {
        return;
    }
    let batches = section.points.iter().filter_map(|point| point.rounds_per_sample).max();
    let mut line = String::from(match batches {
        None => "",
        Some(..=1) => "Each sample behind the median is one operation. ",
        Some(_) => "Each sample behind the median is the mean of a batch of operations. ",
    });
    let singles = section.points.iter().filter_map(|point| point.singles.as_ref());
    if let Some(overhead) = singles.map(|singles| singles.clock_overhead).reduce(f64::max) {
        line += &format!(
            "p50 and p99 are of operations timed one at a time, and include up to {} us for \
             reading the clock.",
            text::significant(overhead, 2)
        );
    }
    page.push(Block::Text(line.trim_end().into()));
    page.blocks.extend(histograms(section).take(options.most(1)).map(Block::Histogram));
}

/// For each series, the histogram of its smallest size that has single operations.
fn histograms(section: &Section) -> impl Iterator<Item = Histogram> {
    let first = |points: Vec<&Point>| points.into_iter().find_map(|p| histogram(p, section));
    section.series().into_iter().filter_map(first)
}

/// Bins of equal ratio up to the 99th percentile, and one for the tail, which would crowd them out.
fn histogram(point: &Point, section: &Section) -> Option<Histogram> {
    text::value(point)?;
    let sorted = stats::sorted(&point.singles.as_ref()?.samples);
    let most = *sorted.last()?;
    let top = stats::percentile(&sorted, 99.0)?;
    let bottom = sorted.iter().copied().find(|&time| time > 0.0)?.min(top);
    let steps = if top > bottom { 1..BINS } else { 0..0 };
    let inner = steps.map(|step| bottom * (top / bottom).powf(f64::from(step) / f64::from(BINS)));
    let mut from = sorted[0];
    let mut counted = 0;
    let mut bins = Vec::new();
    for to in inner.chain([top]).chain((most > top).then_some(most)) {
        let reached = sorted.partition_point(|&time| time <= to).max(counted);
        bins.push((text::interval(Some(from), Some(to)), reached - counted));
        from = to;
        counted = reached;
    }
    let what = section.label_with_size(&point.key);
    let caption =
        format!("{what}: {} by time in us", text::count(sorted.len(), "single operation"));
    Some(Histogram { caption, bins })
}
