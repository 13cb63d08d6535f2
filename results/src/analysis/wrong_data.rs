//! Findings of wrong data.

use bench_defs::request::Traffic;

use super::blame::{self, Cause, Explanation};
use super::groups::Groups;
use super::links::{self, Link, State};
use super::sites::Sites;
use crate::group::groups;
use crate::{Evidence, Finding, FindingKind, Point, text};

const MOST_EVIDENCE: usize = 8;

pub fn findings<'a>(points: &'a [Point], of_groups: &Groups<'a>, sites: &Sites) -> Vec<Finding> {
    if !points.iter().any(|point| point.wrong_data) {
        return Vec::new();
    }
    let checked = links::candidates(points).filter(|(_, p)| p.verified || p.wrong_data);
    let link = |(index, point): (usize, &'a Point)| Link {
        state: if point.wrong_data { State::Bad } else { State::Good },
        ..Link::new(point, index, point.key.origin, point.key.target)
    };
    let (mut incast, apart): (Vec<_>, Vec<_>) =
        checked.map(link).partition(|link| link.point.key.traffic == Traffic::Incast);

    // A pair that was right at other sizes is no less wrong.
    let worst =
        |pair: Vec<Link<'a>>| *pair.iter().find(|l| l.state == State::Bad).unwrap_or(&pair[0]);
    let pairs = groups(apart, |link| (link.from, link.to));
    let links: Vec<_> = pairs.into_iter().map(worst).collect();
    let mut explanations = blame::explain(&links, sites);

    // The origins of an incast are checked together, so one's fault fails them all.
    incast.retain(|link| link.state == State::Bad);
    if !incast.is_empty() {
        explanations.push(Explanation::among_ends(Cause::Suspects, incast));
    }
    explanations
        .extend(of_groups.explain(&Vec::from_iter(of_groups.points.iter().copied().map(link))));
    explanations.iter().map(|explanation| finding(explanation, sites)).collect()
}

fn finding(Explanation { cause, ranks, links }: &Explanation, sites: &Sites) -> Finding {
    let who = sites.name(ranks);
    let count = text::count(links.len(), "link");
    let text = match cause {
        Cause::Culprit if links[0].from == links[0].to => format!("{who} gave wrong data."),
        Cause::Culprit => format!("Data was wrong on {count} of {who}."),
        Cause::Group => format!("Data was wrong in the group of {who}."),
        _ => format!(
            "Data was wrong on {count}. These pairs cannot tell which of {who} is the cause."
        ),
    };
    let failure = |link: &Link| Evidence::Failure {
        work: text::key(&link.point.key),
        reason: link.point.reason.clone().unwrap_or_default(),
    };
    Finding {
        evidence: links.iter().take(MOST_EVIDENCE).map(failure).collect(),
        points: links.iter().map(|link| link.index).collect(),
        ..sites.finding(FindingKind::WrongData, ranks, *cause == Cause::Culprit, text)
    }
}
