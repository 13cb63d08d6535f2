//! Explains bad links by the fewest hosts, then by the fewest PEs, and leaves the rest as links.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::links::{Link, State};
use super::sites::Sites;
use crate::group::groups;

/// One direction of a host or PE can be the cause if it has this many bad links for each good one.
const BAD_FOR_EACH_GOOD: usize = 3;
/// More unexplained pairs than this have a common cause, such as a switch, and are given as one.
const MOST_PAIRS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// One host or PE.
    Culprit,
    /// Some of these hosts or PEs, or the links between them: the evidence cannot tell.
    Suspects,
    /// The link between two ends that do well with others.
    Link,
    /// Many links, which no few hosts explain.
    Many,
    /// Something among the PEs of one group.
    Group,
}

pub struct Explanation<'a> {
    pub cause: Cause,
    /// The PEs meant, in order.
    pub ranks: Vec<u32>,
    /// The bad links that it explains.
    pub links: Vec<Link<'a>>,
}

impl<'a> Explanation<'a> {
    pub fn among_ends(cause: Cause, links: Vec<Link<'a>>) -> Self {
        Self { cause, ranks: ends(&links, &|rank| rank), links }
    }
}

pub fn explain<'a>(links: &[Link<'a>], sites: &Sites) -> Vec<Explanation<'a>> {
    if !links.iter().any(|link| link.state == State::Bad) {
        return Vec::new();
    }
    let by_host = sites.ranks_by_host();
    let of_hosts = |hosts: &[u32]| -> Vec<u32> {
        hosts.iter().flat_map(|&host| &by_host[host as usize]).copied().collect()
    };
    let crosses = |link: &Link| sites.host(link.from) != sites.host(link.to);
    let (mut between, mut within): (Vec<_>, Vec<_>) = links.iter().copied().partition(crosses);

    let mut found = take_explained(&mut between, &|rank| sites.host(rank));
    found.iter_mut().for_each(|explanation| explanation.ranks = of_hosts(&explanation.ranks));
    found.extend(take_explained(&mut between, &|rank| rank));
    found.extend(take_explained(&mut within, &|rank| rank));

    let left = between.into_iter().chain(within).filter(|link| link.state == State::Bad);
    let pairs = groups(left, |link| {
        let unit = |rank: u32| if crosses(link) { sites.host(rank) } else { rank };
        (crosses(link), BTreeSet::from([unit(link.from), unit(link.to)]))
    });
    if pairs.len() > MOST_PAIRS {
        found.push(Explanation::among_ends(Cause::Many, pairs.concat()));
    } else {
        found.extend(pairs.into_iter().map(|links| Explanation::among_ends(Cause::Link, links)));
    }
    found
}

/// Maps a rank to what may be blamed for it: its host, or itself.
type UnitOf<'a> = &'a dyn Fn(u32) -> u32;

/// A unit, and whether it is sending.
type Side = (u32, bool);

fn sides(link: &Link, unit: UnitOf) -> [Side; 2] {
    [(unit(link.from), true), (unit(link.to), false)]
}

pub fn ends(links: &[Link], unit: UnitOf) -> Vec<u32> {
    links.iter().flat_map(|link| [unit(link.from), unit(link.to)]).unique().sorted().collect()
}

/// Removes the bad links that units explain. The explanations have units in place of ranks.
fn take_explained<'a>(links: &mut Vec<Link<'a>>, unit: UnitOf) -> Vec<Explanation<'a>> {
    let possible = possible_causes(links, unit);
    let causes = |link: &Link| -> Vec<u32> {
        let sides = sides(link, unit).into_iter().filter(|side| possible.contains(side));
        sides.map(|(unit, _)| unit).dedup().collect()
    };
    let explicable = |link: &mut Link| link.state == State::Bad && !causes(link).is_empty();
    let bad: Vec<_> = links.extract_if(.., explicable).map(|link| (causes(&link), link)).collect();

    // A unit that is the only possible cause of some link is in every explanation.
    let needed = bad.iter().filter(|(causes, _)| causes.len() == 1);
    let mut culprits: BTreeMap<u32, Vec<Link>> =
        needed.map(|(causes, _)| (causes[0], Vec::new())).collect();
    let mut open = Vec::new();
    for (causes, link) in bad {
        if !causes.iter().any(|cause| culprits.contains_key(cause)) {
            open.push(link);
        }
        for cause in causes {
            culprits.entry(cause).and_modify(|links| links.push(link));
        }
    }
    let culprit = |(unit, links)| Explanation { cause: Cause::Culprit, ranks: vec![unit], links };
    let mut found: Vec<_> = culprits.into_iter().map(culprit).collect();

    // Either end could cause each of the rest. A unit is named only if it alone explains a cluster.
    for links in clusters(open, unit) {
        let touches = |link: &Link, end: u32| unit(link.from) == end || unit(link.to) == end;
        let mut common = ends(&links[..1], unit);
        common.retain(|&end| links.iter().all(|link| touches(link, end)));
        found.push(match common[..] {
            [only] => culprit((only, links)),
            _ => Explanation { cause: Cause::Suspects, ranks: ends(&links, unit), links },
        });
    }
    found
}

/// The sides most of whose links are bad.
fn possible_causes(links: &[Link], unit: UnitOf) -> HashSet<Side> {
    let judged = links.iter().filter(|link| link.state != State::Unjudged);
    let states = judged.flat_map(|link| sides(link, unit).map(|side| (side, link.state)));
    let mut possible = states.into_group_map();
    possible.retain(|_, states| {
        let count = |wanted| states.iter().filter(|&&state| state == wanted).count();
        let bad = count(State::Bad);
        bad >= count(State::Good) * BAD_FOR_EACH_GOOD && bad * 2 >= states.len()
    });
    // Two that do well together are the healthy few among many slow hosts, or behind a slow switch.
    let good = links.iter().filter(|link| link.state == State::Good).map(|link| sides(link, unit));
    let cleared = good.filter(|sides| sides.iter().all(|side| possible.contains_key(side)));
    let cleared: HashSet<Side> = cleared.flatten().collect();
    possible.into_keys().filter(|side| !cleared.contains(side)).collect()
}

/// The links, in sets that hang together by their ends.
fn clusters<'a>(links: Vec<Link<'a>>, unit: UnitOf) -> Vec<Vec<Link<'a>>> {
    let edges = links.iter().map(|link| (unit(link.from), unit(link.to)));
    let mut neighbours = edges.flat_map(|(a, b)| [(a, b), (b, a)]).into_group_map();
    let mut cluster_of = HashMap::new();
    for start in ends(&links, unit) {
        let mut due = vec![start];
        while let Some(next) = due.pop() {
            cluster_of.entry(next).or_insert(start);
            due.extend(neighbours.remove(&next).unwrap_or_default());
        }
    }
    groups(links, |link| cluster_of[&unit(link.from)])
}
