//! Migration of managed memory: the routes, the limit on its size, and what the checks expect.

use std::fmt;
use std::ops::Range;

use itertools::iproduct;

use super::pattern::{Mismatch, Pattern};
use super::region::Region;
use crate::named::named;
use crate::size;

/// Where pages can lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Host,
    Gpu(u32),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host => write!(f, "host"),
            Self::Gpu(ordinal) => write!(f, "gpu{ordinal}"),
        }
    }
}

/// A GPU of the host, as the measuring PE finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Card {
    Capable,
    /// It lacks managed memory, or concurrent access to it.
    Incapable,
    /// Another PE of the host uses it, but this one cannot see it.
    Hidden,
}

impl Card {
    /// Why the card at `place` takes no part.
    pub fn waiver(self, place: Location) -> Option<String> {
        match self {
            Self::Capable => None,
            Self::Incapable => Some(format!("{place} has no concurrent access to managed memory")),
            Self::Hidden => Some(
                "the measuring PE cannot see the GPUs of the host's other PEs; \
                 under Slurm, use --gpus-per-node and --gpu-bind=none"
                    .into(),
            ),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub source: Location,
    pub destination: Location,
    pub waiver: Option<String>,
}

/// Every ordered pair among the host and `cards`, which are numbered from 0.
pub fn routes(cards: &[Card]) -> Vec<Route> {
    let gpus = (0..).map(Location::Gpu).zip(cards).map(|(place, card)| (place, card.waiver(place)));
    let ends: Vec<_> = std::iter::once((Location::Host, None)).chain(gpus).collect();
    let routes = iproduct!(&ends, &ends).map(|(from, to)| Route {
        source: from.0,
        destination: to.0,
        waiver: from.1.clone().or(to.1.clone()),
    });
    routes.filter(|route| route.source != route.destination).collect()
}

named! {
    pub enum Method {
        /// An explicit copy between plain buffers: the ceiling.
        Copy,
        Prefetch,
        /// The destination reads the pages.
        Fault,
        /// A prefetch under read-mostly advice.
        ReadMostly,
        /// The destination reads pages that prefer the source.
        PreferredLocation,
        /// The destination reads pages that are mapped for it.
        AccessedBy,
    }
}

impl Method {
    /// The copy comes first, since the others are judged by it.
    pub fn all(advise: bool) -> &'static [Self] {
        let all = <Self as strum::VariantArray>::VARIANTS;
        if advise { all } else { &all[..3] }
    }

    pub fn is_remote_access(self) -> bool {
        matches!(self, Self::PreferredLocation | Self::AccessedBy)
    }

    /// What happens to the pages, where it is not what the benchmark's name says.
    pub fn label(self) -> Option<&'static str> {
        let duplication = (self == Self::ReadMostly).then_some("duplication");
        duplication.or(self.is_remote_access().then_some("remote access"))
    }

    /// A warning if a `rate` that should have moved the pages clearly beats the explicit copy.
    pub fn doubt(self, rate: f64, copy_rate: f64) -> Option<String> {
        let ratio = rate / copy_rate;
        (!self.is_remote_access() && ratio > 1.25).then(|| {
            format!("{ratio:.1} times as fast as an explicit copy, so the pages did not move")
        })
    }
}

/// Refuses managed memory, `wanted` by each PE on a card, beyond half of what is `free` there.
pub fn admit(card: Location, wanted: &[u64], free: u64) -> Result<(), String> {
    let total = wanted.iter().fold(0u64, |total, &bytes| total.saturating_add(bytes));
    if total <= free / 2 {
        return Ok(());
    }
    Err(format!(
        "{} of managed memory is more than half of the {} free on {card}, and oversubscription can \
         hang a GPU; lower --max-size",
        size::approximate(total),
        size::approximate(free)
    ))
}

/// What the page of the data check is filled with.
pub const FILLING: u32 = 42;

/// Judges the page, and the one that a kernel has squared it into.
pub fn check_squares(page: &[u32], squares: &[u32]) -> Result<(), Mismatch> {
    let whole = Region::whole([page.len() as u64 * 4, 1, 1]);
    whole.check(Pattern::constant(FILLING), 0, page)?;
    whole.check(Pattern::constant(FILLING * FILLING), 0, squares)
}

/// The prefetches within a three-page allocation, as offset and length in quarters of a page.
pub const ROUNDING_CASES: [(u64, u64); 3] = [(1, 2), (2, 4), (2, 8)];

/// Judges the last-prefetch locations after `prefetched` bytes of three fresh pages went to `gpu`.
/// `location_of` gives the driver's answer for a range of bytes, `None` being the invalid id.
pub fn check_rounding<E: From<String>>(
    page: u64,
    prefetched: Range<u64>,
    gpu: Location,
    mut location_of: impl FnMut(Range<u64>) -> Result<Option<Location>, E>,
) -> Result<(), E> {
    let moved = prefetched.start / page..prefetched.end.div_ceil(page);
    for pages in [moved.clone(), 0..3, 0..1, 1..2, 2..3] {
        let expected = (moved.start <= pages.start && pages.end <= moved.end).then_some(gpu);
        let found = location_of(pages.start * page..pages.end * page)?;
        if found != expected {
            let [expected, found] =
                [expected, found].map(|id| id.map_or("the invalid id".into(), |id| id.to_string()));
            return Err(
                format!("pages {pages:?} were last prefetched to {found}, not {expected}").into()
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::Card::{Capable, Hidden, Incapable};
    use super::Location::{Gpu, Host};
    use super::*;
    use crate::size::GIB;

    fn measured(cards: &[Card]) -> Vec<(Location, Location)> {
        let routes = routes(cards).into_iter().filter(|route| route.waiver.is_none());
        routes.map(|route| (route.source, route.destination)).collect()
    }

    #[test]
    fn two_and_eight_gpus_give_every_ordered_pair() {
        let (a, b) = (Gpu(0), Gpu(1));
        assert_eq!(
            measured(&[Capable; 2]),
            [(Host, a), (Host, b), (a, Host), (a, b), (b, Host), (b, a)]
        );
        assert_eq!(measured(&[Capable; 8]).into_iter().collect::<HashSet<_>>().len(), 72);
    }

    #[test]
    fn routes_to_a_hidden_gpu_are_waived_with_slurms_flags() {
        assert_eq!(measured(&[Capable, Hidden]), [(Host, Gpu(0)), (Gpu(0), Host)]);
        let waiver = routes(&[Capable, Hidden])[1].waiver.clone().unwrap();
        assert!(waiver.contains("--gpus-per-node") && waiver.contains("--gpu-bind=none"));
    }

    #[test]
    fn the_limit_is_half_of_what_is_free_summed_over_the_pes() {
        assert_eq!(admit(Gpu(0), &[40 * GIB], 80 * GIB), Ok(()));
        for wanted in [&[40 * GIB + 1][..], &[21 * GIB, 21 * GIB], &[u64::MAX, 2]] {
            assert!(admit(Gpu(3), wanted, 80 * GIB).unwrap_err().contains("80.0 GiB free on gpu3"));
        }
    }

    #[test]
    fn a_migration_that_clearly_beats_the_copy_is_flagged() {
        assert!(Method::Prefetch.doubt(279.0, 54.0).unwrap().starts_with("5.2 times"));
        assert_eq!(Method::Prefetch.doubt(56.0, 54.0), None);
        assert_eq!(Method::AccessedBy.doubt(279.0, 54.0), None);
    }

    #[test]
    fn a_wrong_word_in_either_page_is_rejected() {
        assert_eq!(check_squares(&[42, 42], &[1764, 1764]), Ok(()));
        assert!(check_squares(&[42, 0], &[1764, 1764]).is_err());
        assert!(check_squares(&[42, 42], &[1764, 42]).is_err());
    }

    #[test]
    fn only_a_driver_that_rounds_outwards_to_pages_passes() {
        for ((offset, length), right) in ROUNDING_CASES.into_iter().zip(1..) {
            for pages_moved in 0..=3 {
                let driver =
                    |range: Range<u64>| Ok((range.end <= pages_moved * 4).then_some(Gpu(1)));
                let verdict = check_rounding::<String>(4, offset..offset + length, Gpu(1), driver);
                assert_eq!(verdict.is_ok(), pages_moved == right, "{verdict:?}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn every_pair_is_listed_and_only_capable_ones_are_measured(
            cards in prop::collection::vec(prop::sample::select(&[Capable, Incapable, Hidden][..]), 0..10),
        ) {
            let capable = cards.iter().filter(|&&card| card == Capable).count();
            prop_assert_eq!(routes(&cards).len(), cards.len() * (cards.len() + 1));
            prop_assert_eq!(measured(&cards).len(), capable * (capable + 1));
        }
    }
}
