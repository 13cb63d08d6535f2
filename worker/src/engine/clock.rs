//! Timing work by the CPU's clock.

use std::time::{Duration, Instant};

use anyhow::Result;
use results::stats::Summary;

use super::fixture::Timing;

/// The readings whose median is the clock's own cost.
const READINGS: usize = 31;

impl From<Duration> for Timing {
    fn from(elapsed: Duration) -> Self {
        Self { seconds: elapsed.as_secs_f64(), ..Self::default() }
    }
}

#[inline(always)]
pub fn together(work: impl FnOnce() -> Result<()>) -> Result<Timing> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().into())
}

/// Times the `work` of each of `rounds` alone.
#[inline(always)]
pub fn singly<R>(
    rounds: impl Iterator<Item = R>,
    mut work: impl FnMut(R) -> Result<()>,
) -> Result<Timing> {
    let empty = [(); READINGS].map(|()| Instant::now().elapsed().as_secs_f64());
    let singles = rounds.map(|round| together(|| work(round)).map(|timing| timing.seconds));
    let singles = singles.collect::<Result<Vec<f64>>>()?;
    let clock_overhead = Summary::of(&empty).map_or(0.0, |summary| summary.median);
    Ok(Timing { seconds: singles.iter().sum(), checksum: 0, singles, clock_overhead })
}
