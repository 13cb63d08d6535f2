//! Which pairs of PEs are measured, and which of them at the same time.

use crate::request::{Pairs, Traffic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    pub origin: u32,
    pub target: u32,
}

/// The pairs that are measured at the same time.
pub type Stage = Vec<Pair>;

/// The stages of a run on `pes` PEs, made one at a time. With `bidir`, a pair stands for both its directions.
pub fn stages(
    pairs: Pairs,
    traffic: Traffic,
    bidir: bool,
    pes: u32,
) -> Box<dyn Iterator<Item = Stage>> {
    let pair = |origin, target| Pair { origin, target };
    let ring = move |origin| pair(origin, (origin + 1) % pes);
    // Both directions of a ring of two are the same pair.
    let ring_len = if bidir && pes == 2 { 1 } else { pes };
    match (traffic, pairs) {
        _ if pes < 2 => Box::new(std::iter::empty()),
        (Traffic::Incast, _) => {
            Box::new(std::iter::once((1..pes).map(|origin| pair(origin, 0)).collect()))
        }
        (_, Pairs::First) => Box::new(std::iter::once(vec![pair(0, 1)])),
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
            let stage =
                move |t| (0..ring_len).filter(|&origin| turn(origin) == t).map(ring).collect();
            Box::new((0..3).map(stage).filter(|stage: &Stage| !stage.is_empty()))
        }
        (Traffic::Concurrent, Pairs::All) => Box::new(tournament(pes).flat_map(move |stage| {
            let back = (!bidir).then(|| stage.iter().map(|p| pair(p.target, p.origin)).collect());
            std::iter::once(stage).chain(back)
        })),
    }
}

/// A round-robin tournament: every two PEs meet once, and none plays twice in a round.
fn tournament(pes: u32) -> impl Iterator<Item = Stage> {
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

    fn sorted(stages: impl Iterator<Item = Stage>) -> Vec<Pair> {
        let mut pairs: Vec<Pair> = stages.flatten().collect();
        pairs.sort();
        pairs
    }

    #[test]
    fn running_together_measures_the_same_pairs_and_no_pe_twice_at_once() {
        for (pes, pairs, bidir) in (2..12)
            .flat_map(|n| [Pairs::Ring, Pairs::All].map(|p| [(n, p, false), (n, p, true)]))
            .flatten()
        {
            let together = || stages(pairs, Traffic::Concurrent, bidir, pes);
            assert_eq!(sorted(together()), sorted(stages(pairs, Traffic::Alone, bidir, pes)));
            for stage in together() {
                let busy: BTreeSet<u32> = stage.iter().flat_map(|p| [p.origin, p.target]).collect();
                assert_eq!(busy.len(), 2 * stage.len(), "{stage:?}");
            }
        }
    }

    #[test]
    fn all_pairs_of_1024_pes_take_the_fewest_stages_possible() {
        let sizes: Vec<usize> =
            stages(Pairs::All, Traffic::Concurrent, false, 1024).map(|s| s.len()).collect();
        assert_eq!(sizes, vec![512; 2 * 1023]);
    }

    #[test]
    fn small_cases_spelled_out() {
        let listed = |pairs, traffic, bidir, pes| -> Vec<Vec<(u32, u32)>> {
            stages(pairs, traffic, bidir, pes)
                .map(|s| s.iter().map(|p| (p.origin, p.target)).collect())
                .collect()
        };
        assert_eq!(listed(Pairs::Ring, Traffic::Alone, false, 3), [[(0, 1)], [(1, 2)], [(2, 0)]]);
        assert_eq!(listed(Pairs::All, Traffic::Alone, false, 2), [[(0, 1)], [(1, 0)]]);
        assert_eq!(listed(Pairs::All, Traffic::Alone, true, 3), [[(0, 1)], [(0, 2)], [(1, 2)]]);
        assert_eq!(listed(Pairs::First, Traffic::Incast, false, 3), [[(1, 0), (2, 0)]]);
        assert!(listed(Pairs::First, Traffic::Alone, false, 1).is_empty());
    }
}
