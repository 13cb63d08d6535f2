//! The benchmarks and check suites within one PE: their plans, and what they must leave behind.

pub mod async_copy;
pub mod host_copy;
pub mod memset;
pub mod pattern;
pub mod prefetch;
pub mod region;

use std::ops::Range;

use crate::{Request, Sizes};

/// The sizes of a series of lesser interest: every fourth, counted from the largest, unless the user
/// has shaped the sweep.
pub fn few_sizes(request: &Request, sizes: Sizes) -> Vec<u64> {
    let mut sizes = request.sizes(sizes);
    if request.min_size.is_none() && request.max_size.is_none() && request.step == 2 {
        sizes = sizes.into_iter().rev().step_by(4).rev().collect();
    }
    sizes
}

/// The rounds of a fill or a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounds {
    /// Each does the whole job, so a lost one cannot be seen.
    Repeated(u64),
    /// Each does its own part of the job, so a lost one leaves a hole.
    Tiled(u64),
}

impl Rounds {
    /// For each round that has something to do, its share of `units`.
    pub fn parts(self, units: u64) -> impl Iterator<Item = Range<u64>> {
        let (Self::Repeated(count) | Self::Tiled(count)) = self;
        let edge = move |round| (u128::from(units) * u128::from(round) / u128::from(count)) as u64;
        let part = move |round| match self {
            Self::Repeated(_) => 0..units,
            Self::Tiled(_) => edge(round)..edge(round + 1),
        };
        (0..count).map(part).filter(|part| !part.is_empty())
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::size::{KIB, MIB};

    #[test]
    fn only_a_default_sweep_is_thinned() {
        let few = |request| few_sizes(&request, Sizes::Bytes(4 * KIB, 64 * MIB));
        assert_eq!(few(Request::default()), [16 * KIB, 256 * KIB, 4 * MIB, 64 * MIB]);
        assert_eq!(few(Request { max_size: Some(16 * KIB), ..Request::default() }).len(), 3);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn tiles_cover_every_unit_once(units in 0..1000u64, count in 1..200u64) {
            prop_assert!(Rounds::Tiled(count).parts(units).flatten().eq(0..units));
        }
    }
}
