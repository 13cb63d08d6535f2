//! Tells a point as it was measured from one that was damaged or edited since.

use serde::{Deserialize, Serialize};

use crate::stats;
use crate::{Key, Point, Status};

/// A point as it is stored. Files that other programs write need not have the checksum.
#[derive(Serialize, Deserialize)]
pub(super) struct Sealed<P> {
    #[serde(flatten)]
    pub point: P,
    pub checksum: Option<u32>,
}

impl<'a> Sealed<&'a Point> {
    pub(super) fn new(point: &'a Point) -> Self {
        Self { point, checksum: Some(checksum(point)) }
    }
}

impl Sealed<Point> {
    /// The point, or a failed one in its place if its numbers cannot be trusted.
    /// `promised` is whether the file says that its points have checksums.
    pub(super) fn open(self, promised: bool) -> Point {
        let Self { point, checksum: stored } = self;
        let fault = match stored {
            Some(stored) if stored != checksum(&point) => Some("its checksum does not match"),
            None if promised => Some("its checksum is missing"),
            None if !follows_samples(&point) => Some("its value does not follow from its samples"),
            _ => impossible(&point),
        };
        match (fault, point.status) {
            (Some(fault), _) => point.failed(format!("damaged or edited in the file: {fault}")),
            (None, Status::Ok) => point,
            (None, _) => Point { value: None, ci_low: None, ci_high: None, mops: None, ..point },
        }
    }
}

fn follows_samples(point: &Point) -> bool {
    match (point.value, stats::median(&stats::sorted(&point.samples))) {
        (Some(value), Some(median)) => (value - median).abs() <= value.abs() * 1e-9,
        _ => true,
    }
}

fn impossible(point: &Point) -> Option<&'static str> {
    if point.status != Status::Ok {
        return None;
    }
    let Some(value) = point.value else { return Some("it is ok but has no value") };
    if value <= 0.0 || numbers(point).flatten().any(|number| number < 0.0) {
        Some("it holds a rate or time that is not positive")
    } else if point.ci_low.is_some_and(|low| low > value)
        || point.ci_high.is_some_and(|high| high < value)
    {
        Some("its value lies outside its interval")
    } else {
        None
    }
}

fn numbers(point: &Point) -> impl Iterator<Item = Option<f64>> {
    let singles = point.singles.iter().flat_map(|singles| {
        let figures = [Some(singles.p50), singles.p99, Some(singles.clock_overhead)];
        figures.into_iter().chain(singles.samples.iter().copied().map(Some))
    });
    [point.value, point.ci_low, point.ci_high, point.mops]
        .into_iter()
        .chain(point.samples.iter().copied().map(Some))
        .chain(singles)
}

/// Covers values rather than bytes, so that it survives `jq` and new fields, and leaves out the
/// prose, so that host names can be struck from a file. Format 1 fixes what goes in, and its order.
fn checksum(point: &Point) -> u32 {
    let Key { benchmark, op, size_bytes, origin, target, width_bits, .. } = &point.key;
    let Key { contend, bidir, traffic, memory, source, destination, variant, .. } = &point.key;
    let Point { transport, settings, path, status, verified, unit, noisy, .. } = point;
    let facts = (
        (benchmark, op, size_bytes, origin, target, width_bits),
        (contend, bidir, traffic, memory, source, destination, variant),
        (transport, path, status, verified, unit, noisy, point.rounds_per_sample),
        (settings.window, settings.ctas, settings.threads_per_cta, settings.round_barrier),
    );
    let mut crc = crc32fast::Hasher::new();
    crc.update(&serde_json::to_vec(&facts).expect("strings and integers always serialise"));
    for number in numbers(point) {
        // JSON stores what is not finite as null.
        let bits = number.filter(|number| number.is_finite()).map_or(u64::MAX, f64::to_bits);
        crc.update(&bits.to_le_bytes());
    }
    crc.finalize()
}
