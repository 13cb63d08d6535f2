//! Findings of slow hosts, GPUs and links.

use std::collections::HashSet;

use super::blame::{self, Cause, Explanation};
use super::kinds::Kind;
use super::links::{self, Link};
use super::sites::Sites;
use crate::group::groups;
use crate::scale::Scale;
use crate::{Evidence, Finding, FindingKind, Path, text};

/// A finding keeps the evidence of this many series.
const MOST_EVIDENCE: usize = 8;

/// One finding for each culprit, the slowest first, with the text of the series that shows it best.
pub fn merged(mut found: Vec<(f64, Finding)>) -> Vec<Finding> {
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let alike = groups(found.into_iter().map(|(_, finding)| finding), |finding| {
        (finding.kind, finding.hosts.clone(), finding.suspects.clone(), finding.pes.clone())
    });
    let merge = |mut findings: Vec<Finding>| {
        let mut first = findings.remove(0);
        if !findings.is_empty() {
            let others = text::count(findings.len(), "other comparison");
            first.text += &format!(" The same shows in {others}.");
        }
        for other in findings {
            first.evidence.extend(other.evidence);
            first.points.extend(other.points);
        }
        first.evidence.truncate(MOST_EVIDENCE);
        first
    };
    alike.into_iter().map(merge).collect()
}

/// With the share of the expected speed that it reaches.
pub fn finding(mut explanation: Explanation, sites: &Sites) -> (f64, Finding) {
    explanation.links.sort_by(|a, b| a.share().total_cmp(&b.share()));
    let Explanation { cause, ranks, links } = &explanation;
    let middle = &links[links.len() / 2];
    let point = middle.point;
    let value = point.unit.speed(middle.speed);
    let expected = point.unit.speed(middle.expected);
    let work = links::work(&point.key);
    let path_detail = point.path_detail.clone();

    let scale = Scale::of(point.unit, [value, expected]);
    let figures = format!(
        "{}% of the expected speed ({} against {} {} in {})",
        text::significant(middle.share() * 100.0, 2),
        scale.number(value),
        scale.number(expected),
        scale,
        text::words([work.clone(), path_detail.clone()]),
    );
    let text = sentence(&explanation, middle, &figures, sites);
    let within_host = links.iter().all(|link| sites.host(link.from) == sites.host(link.to));
    let on_gpu = matches!(point.path, Path::SameGpu | Path::GpuPeer | Path::HostGpu);
    let kind = match cause {
        Cause::Link | Cause::Many => FindingKind::SlowLink,
        Cause::Suspects | Cause::Group if !within_host => FindingKind::SlowLink,
        _ if within_host && on_gpu => FindingKind::SlowGpu,
        _ => FindingKind::SlowHost,
    };
    let certain = matches!(cause, Cause::Culprit | Cause::Link);
    let mut finding = sites.finding(kind, ranks, certain, text);
    let unit = point.unit;
    finding.evidence =
        vec![Evidence::Speed { work, links: links.len(), value, expected, unit, path_detail }];
    finding.points = links.iter().map(|link| link.index).collect();
    (middle.share(), finding)
}

fn sentence(explanation: &Explanation, middle: &Link, figures: &str, sites: &Sites) -> String {
    let Explanation { cause, ranks, links } = explanation;
    let who = sites.name(ranks);
    let kind = Kind::of(middle, sites);
    let what = match links[..] {
        [only] => {
            format!("The link from {} to {} runs", sites.name(&[only.from]), sites.name(&[only.to]))
        }
        _ => format!("{} links {kind} run", links.len()),
    };
    match cause {
        Cause::Culprit if middle.from == middle.to => format!("{who} is slow, at {figures}."),
        Cause::Culprit => {
            let own: HashSet<&u32> = ranks.iter().collect();
            let sent = links.iter().filter(|link| own.contains(&link.from)).count();
            let way = match sent {
                0 => " to receive",
                _ if sent == links.len() => " to send",
                _ => "",
            };
            let peers =
                blame::ends(links, &|rank| rank).into_iter().filter(|end| !own.contains(end));
            let doubt = match peers.count() {
                1 => " With one peer to go by, the way to that peer may be the cause.",
                _ => "",
            };
            format!("{who} is slow{way}. {what} at {figures}.{doubt}")
        }
        Cause::Suspects => format!(
            "{what} at {figures}. These pairs cannot tell which of {who} is the cause, or whether \
             a link is."
        ),
        Cause::Link => {
            format!(
                "The link that joins {who} is slow, and neither end explains it. {what} at {figures}."
            )
        }
        Cause::Group => format!("The group of {who} runs at {figures}."),
        Cause::Many => format!(
            "{what} at {figures}. No few hosts explain them: look for what they share, such as a switch."
        ),
    }
}
