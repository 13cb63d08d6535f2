//! Names the hosts, PEs and links that are slow among those of the same kind of path.

use std::collections::{HashMap, HashSet};

use bench_defs::size;

use super::group_by;
use super::section::Section;
use crate::render::page::{Block, Page};
use crate::render::{Options, text};
use crate::{Point, stats};

/// A link is slow when its whole interval is below this share of the speed of its kind. That speed
/// is the upper quartile and not the median, because one slow host of three spoils most links.
const SLOW: f64 = 0.75;
/// A host or PE is to blame when this share of its links in one direction is slow.
const MOST_LINKS: f64 = 0.75;
const NAMED: usize = 10;

struct Link<'a> {
    point: &'a Point,
    /// Its speed as a share of that of its kind.
    share: f64,
    slow: bool,
    blamed: bool,
}

struct Finding {
    who: String,
    share: f64,
    detail: String,
}

/// Each PE's host, by rank.
pub type Hosts<'a> = HashMap<u32, &'a str>;

/// Groups by path and its detail, less the numbers in it: `mlx5_0` and `mlx5_1` are of one kind.
/// Links within a host are never of a kind with those between hosts, even where the path is unknown.
pub fn by_kind<'a>(points: &[&'a Point], hosts: &Hosts) -> Vec<(String, Vec<&'a Point>)> {
    let kinds = group_by(points.iter().copied(), |point| {
        let words = point.path_detail.split([' ', ',', ';']).filter(|word| !word.is_empty());
        let general: Vec<_> = words.filter(|w| !w.contains(|c: char| c.is_ascii_digit())).collect();
        (
            point.path,
            general.join(" "),
            hosts.get(&point.key.origin) == hosts.get(&point.key.target),
        )
    });
    let mut names = Vec::new();
    for ((path, detail, within), _) in &kinds {
        let mut alike = kinds.iter().map(|(kind, _)| kind).filter(|kind| kind.0 == *path);
        let place = if *within { "within a host" } else { "between hosts" };
        let detail = alike.clone().any(|kind| kind.1 != *detail).then(|| detail.clone());
        let place = alike.any(|kind| kind.2 != *within).then(|| place.into());
        names.push(match text::words(detail.into_iter().chain(place)).as_str() {
            "" => path.to_string(),
            which => format!("{path} ({which})"),
        });
    }
    names.into_iter().zip(kinds.into_iter().map(|(_, points)| points)).collect()
}

/// `series` holds each series at one size.
pub fn describe(
    page: &mut Page,
    section: &Section,
    series: &[Vec<&Point>],
    hosts: &Hosts,
    options: &Options,
) {
    let (mut found, mut compared, mut doubtful) = (Vec::new(), false, 0);
    for (kind, points) in series.iter().flat_map(|points| by_kind(points, hosts)) {
        let mut links = links(section, &points);
        compared |= links.len() > 1;
        doubtful += links.iter().filter(|link| link.share < SLOW && !link.slow).count();
        let key = &points[0].key;
        let label = format!("{} at {}", section.label(key), size::format(key.size_bytes));
        let findings = findings(&mut links, hosts).into_iter();
        found.extend(findings.map(|finding| (finding, kind.clone(), label.clone())));
    }
    found.sort_by(|a, b| a.0.share.total_cmp(&b.0.share));
    let culprits = group_by(found, |(finding, ..)| finding.who.clone());
    let most = if options.all_rows { usize::MAX } else { NAMED };
    let mut lines: Vec<String> = Vec::new();
    for (who, found) in culprits.iter().take(most) {
        let (Finding { share, detail, .. }, kind, _) = &found[0];
        let labels = group_by(found, |(.., label)| label).into_iter().map(|(label, _)| label);
        let (percent, labels) = (text::significant(share * 100.0, 2), text::some_of(labels, 2));
        lines.push(format!("{who}: {percent}% of the usual {kind} speed{detail}; in {labels}"));
    }
    lines.extend((culprits.len() > most).then(|| format!("and {} more", culprits.len() - most)));
    let rule = format!("under {:.0}% of the upper quartile on the same kind of path", SLOW * 100.0);
    if !lines.is_empty() {
        page.push(Block::Alert(format!("Slow ({rule}):")));
        page.push(Block::List(lines));
    } else if compared && doubtful == 0 {
        page.push(Block::Text(format!("None is slow: none is {rule}.")));
    }
    if doubtful > 0 {
        let points = text::count(doubtful, "point");
        page.push(Block::Text(format!("Too noisy to call slow, though {rule}: {points}.")));
    }
}

fn links<'a>(section: &Section, points: &[&'a Point]) -> Vec<Link<'a>> {
    let good = points.iter().filter_map(|&point| Some((point, section.merit(text::value(point)?))));
    let merits: Vec<f64> = good.clone().map(|(_, merit)| merit).collect();
    let Some(usual) = stats::percentile(&stats::sorted(&merits), 75.0) else { return Vec::new() };
    let link = |(point, merit): (&'a Point, f64)| {
        let ends = [point.ci_low, point.ci_high].into_iter().flatten();
        let at_best = ends.map(|end| section.merit(end)).fold(merit, f64::max);
        Link { point, share: merit / usual, slow: at_best < usual * SLOW, blamed: false }
    };
    good.map(link).collect()
}

/// The fewest culprits that account for the slow links: hosts, then PEs, then the links that are left.
fn findings(links: &mut [Link], hosts: &Hosts) -> Vec<Finding> {
    let pe = |rank: u32| match hosts.get(&rank) {
        Some(host) => format!("PE {rank} on {host}"),
        None => format!("PE {rank}"),
    };
    if !links.iter().any(|link| link.slow) {
        return Vec::new();
    }
    let host = |rank: u32| hosts.get(&rank).map_or_else(|| pe(rank), |host| format!("host {host}"));
    let mut found = blame(links, &host);
    found.extend(blame(links, &pe));
    for link in links.iter().filter(|link| link.slow && !link.blamed) {
        let Point { key, unit, value, .. } = link.point;
        let who = match key.origin == key.target {
            true => pe(key.origin),
            false => format!("link from {} to {}", pe(key.origin), pe(key.target)),
        };
        let detail = value.map(|value| format!(" ({} {unit})", text::number(value)));
        found.push(Finding { who, share: link.share, detail: detail.unwrap_or_default() });
    }
    found
}

/// Blames each owner most of whose links out, in or within it are slow.
fn blame(links: &mut [Link], owner: &dyn Fn(u32) -> String) -> Vec<Finding> {
    let ends = links.iter().enumerate().filter(|(_, link)| !link.blamed).flat_map(|(at, link)| {
        let (from, to) = (owner(link.point.key.origin), owner(link.point.key.target));
        match from == to {
            true => vec![(from, "within it", to, at)],
            false => vec![(from.clone(), "out", to.clone(), at), (to, "in", from, at)],
        }
    });
    let mut guilty = Vec::new();
    for ((who, way), ends) in group_by(ends, |(who, way, ..)| (who.clone(), *way)) {
        let slow: Vec<_> = ends.iter().filter(|(.., at)| links[*at].slow).collect();
        // With a single peer there is no telling which of the two is at fault.
        let peers: HashSet<_> = slow.iter().map(|(_, _, peer, _)| peer).collect();
        let witnesses = if way == "within it" { slow.len() } else { peers.len() };
        if witnesses > 1 && slow.len() as f64 >= ends.len() as f64 * MOST_LINKS {
            let detail = format!("{} of {} links {way}", slow.len(), ends.len());
            guilty.push((who, detail, slow.iter().map(|&&(.., at)| at).collect::<Vec<_>>()));
        }
    }
    let mut found = Vec::new();
    for (who, ways) in group_by(guilty, |(who, ..)| who.clone()) {
        let slow = || ways.iter().flat_map(|(.., slow)| slow);
        slow().for_each(|&at| links[at].blamed = true);
        let shares = stats::sorted(&slow().map(|&at| links[at].share).collect::<Vec<_>>());
        let detail =
            format!(" ({})", text::words(ways.iter().map(|(_, detail, _)| detail.clone())));
        found.push(Finding { who, share: shares[shares.len() / 2], detail });
    }
    found
}
