//! On a busy machine nearly every point is noisy, and a mark on each would say nothing. So the usual
//! interval is stated once, and only what is much worse is marked.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Point, group_by, stats, text};

/// A point is noisy if its interval reaches further than this from its value.
const NOISY: f64 = 0.01;
const MUCH_WORSE: f64 = 3.0;
/// Among fewer points, each mark is still read.
const FEWEST_POINTS: usize = 8;

/// How far its interval reaches from its value, as a fraction.
fn reach(point: &Point) -> Option<f64> {
    let value = text::value(point)?;
    Some((value - point.ci_low?).max(point.ci_high? - value) / value)
}

/// The median reach of `points`, if that is itself noisy.
fn usual(points: &[&Point]) -> Option<f64> {
    let sampled = points.iter().filter(|point| !point.samples.is_empty());
    let reaches = Vec::from_iter(sampled.filter_map(|point| reach(point)));
    let median = stats::median(&stats::sorted(&reaches))?;
    (reaches.len() >= FEWEST_POINTS && median > NOISY).then_some(median)
}

/// The points as tables are to mark them.
pub fn calmed(points: &[Point]) -> Cow<'_, [Point]> {
    let sections = group_by(points, |&point| (&point.key.benchmark, point.unit));
    let usual: HashMap<_, f64> =
        sections.into_iter().filter_map(|(name, points)| Some((name, usual(&points)?))).collect();
    if usual.is_empty() {
        return Cow::Borrowed(points);
    }
    let calm = |point: &Point| {
        let known = usual.get(&(&point.key.benchmark, point.unit)).zip(reach(point));
        let is_usual = known.is_some_and(|(usual, own)| own <= MUCH_WORSE * usual);
        Point { noisy: point.noisy && !is_usual, ..point.clone() }
    };
    points.iter().map(calm).collect()
}

/// What there is to say of a section's noise and marks. Each sentence has a space in front.
pub fn sentences(points: &[&Point]) -> String {
    let is_marked = points.iter().any(|point| point.noisy);
    let Some(usual) = usual(points) else {
        return if is_marked { " ~ is noisy: its 95% interval is over 1%." } else { "" }.into();
    };
    let percent = text::significant(usual * 100.0, 2);
    let mark = format!(" ~ is over {MUCH_WORSE} times as wide.");
    format!(
        " Most are noisy: the usual 95% interval is +-{percent}%.{}",
        if is_marked { &mark } else { "" }
    )
}
