//! Findings of wrong data.

use bench_defs::request::Traffic;

use super::blame::{self, Cause, Explanation};
use super::links::{Link, State};
use super::sites::Sites;
use crate::{Evidence, Finding, FindingKind, Point, Status, group_by, text};

const MOST_EVIDENCE: usize = 8;

/// Format 1 tells a failed check from a crash only by the reason. Every check uses one of these.
const WORDS_OF_CHECKS: [&str; 2] = ["expected 0x", "is off by"];

fn has_wrong_data(point: &Point) -> bool {
    let reason = point.reason.as_deref().unwrap_or_default();
    point.status == Status::Failed && WORDS_OF_CHECKS.iter().any(|words| reason.contains(words))
}

pub fn findings<'a>(points: &'a [Point], sites: &Sites) -> Vec<Finding> {
    if !points.iter().any(has_wrong_data) {
        return Vec::new();
    }
    let checked = points.iter().enumerate().filter(|(_, p)| p.verified || has_wrong_data(p));
    let link = |(index, point): (usize, &'a Point)| Link {
        state: if has_wrong_data(point) { State::Bad } else { State::Good },
        ..Link::new(point, index, point.key.origin, point.key.target)
    };
    let (mut incast, apart): (Vec<_>, Vec<_>) =
        checked.map(link).partition(|link| link.point.key.traffic == Traffic::Incast);

    // A pair that was right at other sizes is no less wrong.
    let pairs = group_by(apart, |link| (link.from, link.to));
    let mut links = Vec::new();
    for (_, pair) in pairs {
        let mut wrong = pair.iter().copied().filter(|link| link.state == State::Bad);
        links.push(wrong.next().unwrap_or(pair[0]));
    }
    let mut explanations = blame::explain(&links, sites);

    // The origins of an incast are checked together, so one's fault fails them all.
    incast.retain(|link| link.state == State::Bad);
    if !incast.is_empty() {
        let mut ranks: Vec<u32> = incast.iter().flat_map(|link| [link.from, link.to]).collect();
        ranks.sort_unstable();
        ranks.dedup();
        explanations.push(Explanation { cause: Cause::Suspects, ranks, links: incast });
    }
    explanations.iter().map(|explanation| finding(explanation, sites)).collect()
}

fn finding(Explanation { cause, ranks, links }: &Explanation, sites: &Sites) -> Finding {
    let who = sites.name(ranks);
    let count = text::count(links.len(), "link");
    let text = match cause {
        Cause::Culprit if links[0].from == links[0].to => format!("{who} gave wrong data."),
        Cause::Culprit => format!("Data was wrong on {count} of {who}."),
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
