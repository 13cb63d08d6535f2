//! The groups of `--groups host` and `--groups rail`. Each is judged as a link from its first PE to
//! its last, and is blamed as a whole.

use std::collections::HashMap;

use bench_defs::request::Groups as Grouping;
use itertools::Itertools;

use super::blame::{Cause, Explanation};
use super::links::{Link, State};
use super::sites::Sites;
use crate::group::groups;
use crate::{Key, Point, Report, Status};

/// A group's first and last PE, and how many it has.
type Outline = (u32, u32, u32);

pub struct Groups<'a> {
    members: HashMap<Outline, Vec<u32>>,
    /// Each with its place in the report. There are none unless several groups were tried.
    pub points: Vec<(usize, &'a Point)>,
}

fn outline(key: &Key) -> Outline {
    (key.origin, key.target, key.ranks.unwrap_or(0))
}

impl<'a> Groups<'a> {
    pub fn of(report: &'a Report, sites: &Sites) -> Self {
        let is_known = |rank: &u32| sites.has(*rank);
        let hosts = (0..).take_while(is_known).map(|rank| sites.host(rank)).collect_vec();
        let all = [Grouping::Host, Grouping::Rail].map(|by| bench_defs::groups::sets(by, &hosts));
        let outlined = |pes: Vec<u32>| ((pes[0], pes[pes.len() - 1], pes.len() as u32), pes);
        let members: HashMap<_, _> = all.into_iter().flatten().flatten().map(outlined).collect();
        let was_tried = |(_, point): &(usize, &Point)| {
            point.status != Status::Waived && members.contains_key(&outline(&point.key))
        };
        let mut points = report.points.iter().enumerate().filter(was_tried).collect_vec();
        if points.iter().map(|(_, point)| outline(&point.key)).all_equal() {
            points.clear();
        }
        Self { members, points }
    }

    /// One for each group that has a bad link among `links`.
    pub fn explain(&self, links: &[Link<'a>]) -> Vec<Explanation<'a>> {
        let bad = links.iter().copied().filter(|link| link.state == State::Bad);
        let explanation = |links: Vec<Link<'a>>| {
            let ranks = self.members[&outline(&links[0].point.key)].clone();
            Explanation { cause: Cause::Group, ranks, links }
        };
        groups(bad, |link| outline(&link.point.key)).into_iter().map(explanation).collect()
    }
}
