//! Keeps a damaged or edited point from passing for a measurement.

use itertools::chain;

use crate::{Point, Status, stats};

/// The point as read, or a failed one in its place if its numbers cannot be right.
pub(super) fn vetted(mut point: Point) -> Point {
    if point.status != Status::Ok {
        let point = Point { time_us: None, algbw: None, ..point };
        return Point { value: None, ci_low: None, ci_high: None, mops: None, ..point };
    }
    if let Some(fault) = impossible(&point) {
        return point.failed(format!("damaged or edited in the file: {fault}"));
    }
    let edited = "the value is not the median of its samples: the file was edited or damaged";
    if !follows_samples(&point) && !point.warnings.iter().any(|warning| warning == edited) {
        point.warnings.push(edited.into());
    }
    point
}

fn follows_samples(point: &Point) -> bool {
    match (point.value, stats::median(&stats::sorted(&point.samples))) {
        (Some(value), Some(median)) => (value - median).abs() <= value.abs() * 1e-9,
        _ => true,
    }
}

fn impossible(point: &Point) -> Option<&'static str> {
    let Some(value) = point.value else { return Some("it is ok but has no value") };
    if value <= 0.0 || numbers(point).any(|&number| number < 0.0) {
        Some("it holds a rate or time that is not positive")
    } else if point.ci_low.is_some_and(|low| low > value)
        || point.ci_high.is_some_and(|high| high < value)
    {
        Some("its value lies outside its interval")
    } else {
        None
    }
}

fn numbers(point: &Point) -> impl Iterator<Item = &f64> {
    let singles = point.singles.iter().flat_map(|singles| {
        chain!([&singles.p50, &singles.clock_overhead], &singles.p99, &singles.samples)
    });
    let others = chain!(&point.mops, &point.time_us, &point.algbw);
    chain!(&point.ci_low, &point.ci_high, others, &point.samples, singles)
}
