//! Which pairs of PEs are measured, and which of them at the same time.

use std::collections::HashMap;
use std::fmt;

use crate::request::{Pairs, Request, Traffic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    pub origin: u32,
    pub target: u32,
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PE {} -> PE {}", self.origin, self.target)
    }
}

impl Pair {
    pub fn reversed(self) -> Self {
        Self { origin: self.target, target: self.origin }
    }
}

/// How many pairs there are in all the [`sets`].
pub fn count(request: &Request, pes: u32) -> u64 {
    let pes = u64::from(pes);
    let all = pes * pes.saturating_sub(1) / if request.bidir { 2 } else { 1 };
    match (request.traffic, request.pairs) {
        (Traffic::Incast, _) => pes - 1,
        (_, Pairs::First) => all.min(1),
        (_, Pairs::Ring) => all.min(pes),
        (_, Pairs::All) => all,
        (_, Pairs::Halves) => pes / 2,
    }
}

/// The sets of pairs that are measured at the same time, made one by one. Under `--bidir`, a pair
/// stands for both its directions.
pub fn sets(request: &Request, pes: u32) -> Box<dyn Iterator<Item = Vec<Pair>>> {
    let Request { pairs, traffic, bidir, .. } = *request;
    let pair = |origin, target| Pair { origin, target };
    let ring = move |origin| pair(origin, (origin + 1) % pes);
    // Both directions of a ring of two are the same pair.
    let ring_len = if bidir && pes == 2 { 1 } else { pes };
    let halves = (0..pes / 2).map(move |origin| pair(origin, origin + pes / 2));
    match (traffic, pairs) {
        _ if pes < 2 => Box::new(std::iter::empty()),
        (Traffic::Incast, _) => {
            Box::new(std::iter::once((1..pes).map(|origin| pair(origin, 0)).collect()))
        }
        (_, Pairs::First) => Box::new(std::iter::once(vec![pair(0, 1)])),
        (Traffic::Alone, Pairs::Halves) => Box::new(halves.map(|pair| vec![pair])),
        (Traffic::Concurrent, Pairs::Halves) => Box::new(std::iter::once(halves.collect())),
        (Traffic::Alone, Pairs::Ring) => {
            Box::new((0..ring_len).map(move |origin| vec![ring(origin)]))
        }
        (Traffic::Alone, Pairs::All) => {
            let all =
                (0..pes).flat_map(move |origin| (0..pes).map(move |target| pair(origin, target)));
            let wanted = move |p: &Pair| p.origin < p.target || (p.origin > p.target && !bidir);
            Box::new(all.filter(wanted).map(|pair| vec![pair]))
        }
        (Traffic::Concurrent, Pairs::Ring) => {
            // Even links, then odd ones. An odd ring's last link touches both kinds.
            let turn = move |origin| if pes % 2 == 1 && origin == pes - 1 { 2 } else { origin % 2 };
            let set =
                move |t| (0..ring_len).filter(|&origin| turn(origin) == t).map(ring).collect();
            Box::new((0..3).map(set).filter(|set: &Vec<Pair>| !set.is_empty()))
        }
        (Traffic::Concurrent, Pairs::All) => Box::new(tournament(pes).flat_map(move |set| {
            let back = (!bidir).then(|| set.iter().map(|p| p.reversed()).collect());
            std::iter::once(set).chain(back)
        })),
    }
}

/// The number of the set in which each pair ran, in a concurrent run that measured `measured`.
pub fn stages(measured: &[Pair], pes: u32, bidir: bool) -> HashMap<Pair, usize> {
    let numbered = |pairs| {
        let request = Request { pairs, traffic: Traffic::Concurrent, bidir, ..Request::default() };
        let stages = sets(&request, pes).enumerate();
        stages.flat_map(|(number, set)| set.into_iter().map(move |pair| (pair, number))).collect()
    };
    let has_all =
        |stages: &HashMap<Pair, usize>| measured.iter().all(|pair| stages.contains_key(pair));
    let smaller = [Pairs::Halves, Pairs::Ring].into_iter().map(numbered).find(has_all);
    smaller.unwrap_or_else(|| numbered(Pairs::All))
}

/// A round-robin tournament: every two PEs meet once, and none plays twice in a round.
pub fn tournament(pes: u32) -> impl Iterator<Item = Vec<Pair>> {
    // In round r, a meets the b with a + b = r modulo an odd number. Whoever would meet itself
    // meets the last PE instead, or rests if the number of PEs is odd.
    let odd = (pes - 1) | 1;
    (0..odd).map(move |round| {
        let opponent = |a| Some((round + odd - a) % odd).filter(|&b| b != a).unwrap_or(odd);
        let games = (0..odd).map(|origin| Pair { origin, target: opponent(origin) });
        games.filter(|pair| pair.origin < pair.target && pair.target < pes).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn counted(
        pairs: Pairs,
        traffic: Traffic,
        bidir: bool,
        pes: u32,
    ) -> impl Iterator<Item = Vec<Pair>> {
        let request = Request { pairs, traffic, bidir, ..Request::default() };
        let listed: usize = sets(&request, pes).map(|set| set.len()).sum();
        assert_eq!(count(&request, pes), listed as u64);
        sets(&request, pes)
    }

    fn sorted(counted: impl Iterator<Item = Vec<Pair>>) -> Vec<Pair> {
        let mut pairs: Vec<Pair> = counted.flatten().collect();
        pairs.sort();
        pairs
    }

    #[test]
    fn running_together_measures_the_same_pairs_and_no_pe_twice_at_once() {
        for (pes, pairs, bidir) in (2..12)
            .flat_map(|n| {
                [Pairs::Ring, Pairs::All, Pairs::Halves].map(|p| [(n, p, false), (n, p, true)])
            })
            .flatten()
        {
            let together = || counted(pairs, Traffic::Concurrent, bidir, pes);
            assert_eq!(sorted(together()), sorted(counted(pairs, Traffic::Alone, bidir, pes)));
            for set in together() {
                let busy: BTreeSet<u32> = set.iter().flat_map(|p| [p.origin, p.target]).collect();
                assert_eq!(busy.len(), 2 * set.len(), "{set:?}");
            }
        }
    }

    #[test]
    fn all_pairs_of_1024_pes_take_the_fewest_sets_possible() {
        let sizes: Vec<usize> =
            counted(Pairs::All, Traffic::Concurrent, false, 1024).map(|s| s.len()).collect();
        assert_eq!(sizes, vec![512; 2 * 1023]);
    }

    #[test]
    fn small_cases_spelled_out() {
        let listed = |pairs, traffic, bidir, pes| -> Vec<Vec<(u32, u32)>> {
            counted(pairs, traffic, bidir, pes)
                .map(|s| s.iter().map(|p| (p.origin, p.target)).collect())
                .collect()
        };
        assert_eq!(listed(Pairs::Ring, Traffic::Alone, false, 3), [[(0, 1)], [(1, 2)], [(2, 0)]]);
        assert_eq!(listed(Pairs::All, Traffic::Alone, false, 2), [[(0, 1)], [(1, 0)]]);
        assert_eq!(listed(Pairs::All, Traffic::Alone, true, 3), [[(0, 1)], [(0, 2)], [(1, 2)]]);
        assert_eq!(listed(Pairs::First, Traffic::Incast, false, 3), [[(1, 0), (2, 0)]]);
        assert_eq!(listed(Pairs::Halves, Traffic::Concurrent, false, 5), [[(0, 2), (1, 3)]]);
        assert!(listed(Pairs::First, Traffic::Alone, false, 1).is_empty());
    }
}
