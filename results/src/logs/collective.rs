//! A collective's point, from the time of one call.

use bench_defs::collectives::Collective;

use super::found::{FAILED_CHECK, Found, between_two, with_value, with_wrong_data};
use super::number::Number;
use crate::{Point, Run, Unit};

/// The variant of a point whose size could not be converted.
const PER_RANK: &str = "size per rank";

/// How a table of times counts its collective.
#[derive(Clone, Copy)]
pub struct Counting {
    pub collective: Collective,
    /// Its size is one rank's share of ours.
    pub per_rank: bool,
}

impl Counting {
    /// Adds `point`, which has the size as printed. Without a time, the tool's own check failed.
    pub(super) fn add(self, run: &Run, point: Point, time: Option<Number>, found: &mut Found) {
        if point.key.size_bytes == 0 && self.collective != Collective::Barrier {
            return;
        }
        let mut point = match time {
            Some(time) => with_value(run, Point { time_us: Some(time.value), ..point }, time),
            None => with_wrong_data(point, FAILED_CHECK),
        };
        match point.key.ranks {
            Some(ranks) => self.convert(&mut point, ranks),
            None if self.per_rank => point.key.add_variant(PER_RANK),
            None => {}
        }
        found.add(run, point);
    }

    /// Gives our size and bus bandwidth to a point that has the tool's size and time.
    fn convert(self, point: &mut Point, ranks: u32) {
        if self.per_rank {
            point.key.size_bytes = point.key.size_bytes.saturating_mul(ranks.into());
        }
        let factor = self.collective.bus_factor(ranks);
        if factor == 0.0 {
            return;
        }
        let algbw = printed(point).and_then(|time| time.rate(point.key.size_bytes));
        let busbw = algbw.map(|algbw| algbw.times(factor));
        point.unit = Unit::GigabytesPerSecond;
        point.algbw = algbw.map(|algbw| algbw.value);
        point.value = busbw.map(|busbw| busbw.value);
        point.resolution = busbw.map(|busbw| busbw.resolution);
    }
}

/// Counts a point whose log did not give its ranks as one of so many.
/// Returns false, and changes nothing, if its own figures say otherwise.
pub fn assume_ranks(point: &mut Point, collective: Collective, ranks: u32) -> bool {
    if point.unit == Unit::Microseconds {
        let per_rank = point.key.variant.take_if(|variant| variant == PER_RANK).is_some();
        Counting { collective, per_rank }.convert(point, ranks);
    } else if let Some((busbw, algbw)) = printed(point).zip(point.algbw)
        && !busbw.agrees(Number { value: algbw * collective.bus_factor(ranks), ..busbw })
    {
        return false;
    }
    set_ranks(point, Some(ranks));
    true
}

fn printed(point: &Point) -> Option<Number> {
    Some(Number { value: point.value?, resolution: point.resolution?, decimals: 0 })
}

/// A point of a group whose size is not known yet.
pub fn point(benchmark: &str, op: &str, transport: &str) -> Point {
    let mut point = between_two(benchmark, op, transport, Unit::Microseconds);
    set_ranks(&mut point, None);
    point
}

pub fn set_ranks(point: &mut Point, ranks: Option<u32>) {
    point.key.ranks = ranks;
    point.key.target = ranks.map_or(0, |ranks| ranks.saturating_sub(1));
}
