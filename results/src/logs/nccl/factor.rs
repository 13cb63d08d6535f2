//! The bus factor as the rows show it, for a log that lacks its list of ranks.

use bench_defs::collectives::Collective;
use itertools::Itertools;

use super::row::Row;

/// Five digits cannot tell the factors of larger groups apart.
const MAX_RANKS: u32 = 1024;

/// The ratios of bus bandwidth to algorithm bandwidth that the rounding of every row allows.
#[derive(Clone, Copy)]
pub struct Factor {
    low: f64,
    high: f64,
}

impl Factor {
    pub fn of(rows: &[Row]) -> Self {
        // A little over half a digit, so that a figure exactly between two is covered.
        const ROUNDING: f64 = 0.501;
        let mut factor = Self { low: 0.0, high: f64::INFINITY };
        for figures in rows.iter().flat_map(|row| row.halves).filter_map(|half| half.figures) {
            let [busbw, algbw] = [figures.busbw, figures.algbw].map(|number| {
                let error = ROUNDING * number.resolution;
                (number.value - error).max(0.0)..number.value + error
            });
            factor.low = factor.low.max(busbw.start / algbw.end);
            factor.high = factor.high.min(busbw.end / algbw.start);
        }
        factor
    }

    /// The factor, if it is known to 1%.
    pub fn value(self) -> Option<f64> {
        (self.low..self.low * 1.01).contains(&self.high).then_some(self.low.midpoint(self.high))
    }

    /// The size of the group, if only one has this factor.
    pub fn ranks(self, collective: Collective) -> Option<u32> {
        let fits = |&ranks: &u32| (self.low..=self.high).contains(&collective.bus_factor(ranks));
        (1..=MAX_RANKS).filter(fits).exactly_one().ok().filter(|&ranks| ranks < MAX_RANKS)
    }
}
