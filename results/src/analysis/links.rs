//! Points as directed links, in series that do the same work at the same size.

use bench_defs::{Benchmark, size};

use super::sites::Sites;
use crate::{Flow, Key, Point, Status, Unit, group_by, text};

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
        let is_get =
            matches!(point.key.benchmark.parse(), Ok(Benchmark::GetBw | Benchmark::GetLat));
        let (from, to) = if is_get { (target, origin) } else { (origin, target) };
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
    let words = text::axes(key).into_iter().chain([size::format(key.size_bytes)]);
    format!("{} {}", key.benchmark, text::words(words))
}

/// A speed from a value, or a value from a speed.
pub fn inverted_for_time(unit: Unit, number: f64) -> f64 {
    if unit == Unit::Microseconds { number.recip() } else { number }
}

pub fn are_several(points: &[Point]) -> bool {
    let place = |point: &Point| (point.key.origin, point.key.target);
    let mut tried = points.iter().filter(|point| point.status != Status::Waived).peekable();
    let first = tried.peek().map(|point| place(point));
    tried.any(|point| Some(place(point)) != first || !point.directions.is_empty())
}

/// Each kind of work at the size that the most links reached: of those the largest for a rate, and
/// the smallest for a time.
pub fn series<'a>(points: &'a [Point], sites: &Sites) -> Vec<Series<'a>> {
    let measured = points.iter().enumerate().filter(|(_, point)| text::value(point).is_some());
    let works = group_by(measured, |&(_, point)| {
        let key = &point.key;
        let flags = (key.width_bits, key.contend, key.bidir, key.traffic, key.origin == key.target);
        (&key.benchmark, &key.op, &key.memory, &key.variant, route(key, sites), flags, point.unit)
    });
    let series = works.into_iter().filter_map(|((.., unit), points)| {
        let order = |size: u64| if unit == Unit::Microseconds { u64::MAX - size } else { size };
        let sizes = group_by(points, |(_, point)| point.key.size_bytes);
        let (_, points) =
            sizes.into_iter().max_by_key(|(size, points)| (points.len(), order(*size)))?;
        let links = points.iter().flat_map(|&(index, point)| links(point, index)).collect();
        Some(Series { first: points[0].1, links })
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
        let ends = [low, high].map(|end| inverted_for_time(point.unit, flow.value * end));
        Link {
            speed: inverted_for_time(point.unit, flow.value),
            at_worst: ends[0].min(ends[1]),
            at_best: ends[0].max(ends[1]),
            ..Link::new(point, index, flow.origin, flow.target)
        }
    };
    flows.into_iter().map(link).collect()
}
