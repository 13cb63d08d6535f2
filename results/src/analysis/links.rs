//! Points as directed links, in series that do the same work at the same size.

use bench_defs::size;

use super::sites::Sites;
use crate::axes::{self, Work};
use crate::group::{at_telling_size, groups};
use crate::{Flow, Key, Point, Status, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Near what was expected, which speaks for both its ends.
    Good,
    Bad,
    /// Under the limit, but with an interval that reaches it.
    Noisy,
    /// Between good and bad.
    Middling,
    /// There is nothing to hold it against.
    #[default]
    Unjudged,
}

/// One direction of a point, or the work of one PE alone. Speeds are such that more is better.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    pub point: &'a Point,
    /// The point's place in the report.
    pub index: usize,
    /// The PE that the data leaves, which for a get is the target.
    pub from: u32,
    pub to: u32,
    pub speed: f64,
    pub at_worst: f64,
    pub at_best: f64,
    pub expected: f64,
    pub state: State,
}

impl<'a> Link<'a> {
    /// A link with no speed.
    pub fn new(point: &'a Point, index: usize, origin: u32, target: u32) -> Self {
        let (from, to) = if point.key.op == "get" { (target, origin) } else { (origin, target) };
        let state = State::Unjudged;
        Self {
            point,
            index,
            from,
            to,
            speed: 0.0,
            at_worst: 0.0,
            at_best: 0.0,
            expected: 0.0,
            state,
        }
    }

    pub fn share(&self) -> f64 {
        self.speed / self.expected
    }
}

pub struct Series<'a> {
    /// The first point, which has the work, the size and the unit.
    pub first: &'a Point,
    pub links: Vec<Link<'a>>,
}

/// `put-bw put, host memory, 1 MiB`.
pub fn work(key: &Key) -> String {
    let words = axes::phrases(key, &[]).into_iter().chain([size::format(key.size_bytes)]);
    format!("{} {}", key.benchmark, text::words(words))
}

/// The points of pairs and of single PEs, each with its place in the report. A group is no link.
pub fn candidates(points: &[Point]) -> impl Iterator<Item = (usize, &Point)> {
    points.iter().enumerate().filter(|(_, point)| !point.key.is_group())
}

pub fn are_several(points: &[Point]) -> bool {
    let mut tried = candidates(points).filter(|(_, p)| p.status != Status::Waived).peekable();
    let first = tried.peek().map(|(_, point)| point.key.ends());
    tried.any(|(_, point)| Some(point.key.ends()) != first || !point.directions.is_empty())
}

/// Each kind of work, at the size that tells the most.
pub fn series<'a>(
    points: impl Iterator<Item = (usize, &'a Point)>,
    sites: &Sites,
) -> Vec<Series<'a>> {
    let measured = points.filter(|(_, point)| text::value(point).is_some());
    let works = groups(measured, |&(_, Point { key, unit, .. })| {
        let is_alone = key.origin == key.target;
        (&key.benchmark, Work::of(key).unrouted(), route(key, sites), is_alone, unit)
    });
    let series = works.into_iter().map(|points| {
        let points = at_telling_size(points, |(_, point)| point);
        let links = points.iter().flat_map(|&(index, point)| links(point, index)).collect();
        Series { first: points[0].1, links }
    });
    series.collect()
}

/// Source and destination. Between the host and a PE's own GPU, that GPU's number does not matter.
fn route<'a>(key: &'a Key, sites: &Sites) -> [Option<&'a str>; 2] {
    let ends = [key.source.as_deref(), key.destination.as_deref()];
    if !ends.contains(&Some("host")) {
        return ends;
    }
    let own = sites.gpu(key.origin).map(|gpu| format!("gpu{}", gpu.ordinal));
    ends.map(|end| if end == own.as_deref() { Some("its GPU") } else { end })
}

fn links(point: &Point, index: usize) -> Vec<Link<'_>> {
    let Key { origin, target, bidir, .. } = point.key;
    let value = point.value.unwrap_or_default();
    let mut flows = point.directions.clone();
    flows.retain(|flow| flow.value > 0.0);
    if flows.is_empty() {
        flows.push(Flow { origin, target, value });
        // A result that has only the sum says the same of both directions.
        flows.extend(bidir.then_some(Flow { origin: target, target: origin, value }));
    }
    let rounding = point.resolution.unwrap_or(0.0) / 2.0;
    let low = (point.ci_low.unwrap_or(value) - rounding).max(f64::MIN_POSITIVE) / value;
    let high = (point.ci_high.unwrap_or(value) + rounding) / value;
    let link = |flow: Flow| {
        let ends = [low, high].map(|end| point.unit.speed(flow.value * end));
        Link {
            speed: point.unit.speed(flow.value),
            at_worst: ends[0].min(ends[1]),
            at_best: ends[0].max(ends[1]),
            ..Link::new(point, index, flow.origin, flow.target)
        }
    };
    flows.into_iter().map(link).collect()
}
