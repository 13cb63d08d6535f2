//! The heat maps of one rail. What has been blamed is dark, and what a bottleneck slowed is pale.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::qualification::{Qualification, RAIL_AXIS, RailSummary, Verdict};
use crate::render::page::Table;
use crate::{FindingKind, Point, Report, Status, text};

/// With more hosts than this, each gets a cell, and a cell of the links' map stands for a block of them.
const MAP_SIDE: usize = 16;
const HOSTS_IN_A_ROW: usize = 10;

/// As shares for [`Table::shade_by_share`].
const PLAIN: f64 = 1.0;
const PALE: f64 = 0.9;
const DARK: f64 = 0.5;

struct Link<'a> {
    ends: [&'a str; 2],
    /// In GB/s, and 0 if it failed.
    rate: f64,
}

pub fn of_rail(report: &Report, judged: &Qualification, rail: &RailSummary) -> Vec<Table> {
    let names = report.run.hosts();
    let is_on_rail = |point: &&Point| point.key.axes.get(RAIL_AXIS) == Some(&rail.name);
    let points = report.points.iter().filter(is_on_rail).filter(|p| p.status != Status::Waived);
    let link = |point: &Point| {
        let ends = [*names.get(&point.key.origin)?, *names.get(&point.key.target)?];
        Some(Link { ends, rate: text::value(point).unwrap_or(0.0) })
    };
    let mut links = points.filter_map(link).collect_vec();
    if links.is_empty() {
        return Vec::new();
    }
    if rail.hosts.len() <= MAP_SIDE {
        return vec![of_links(&links, judged, rail)];
    }
    let of_hosts = of_hosts(&links, judged, rail);
    links.retain(|link| !link.ends.iter().any(|end| is_culprit(judged, end)));
    vec![of_hosts, of_links(&links, judged, rail)]
}

fn is_culprit(judged: &Qualification, host: &str) -> bool {
    judged.verdict_of(host) == Verdict::Fail
}

fn gigabits(rate: f64) -> String {
    if rate > 0.0 { text::significant(rate * 8.0, 3) } else { "FAILED".into() }
}

fn label(hosts: &[String]) -> String {
    match hosts {
        [first, .., last] => format!("{first} to {last}"),
        only => only.concat(),
    }
}

fn of_hosts(links: &[Link], judged: &Qualification, rail: &RailSummary) -> Table {
    let [sending, receiving] = [0, 1].map(|end| {
        let rates = links.iter().map(|link| (link.ends[end], link.rate));
        rates.into_grouping_map().reduce(|a, _, b| a.max(b))
    });
    let name = &rail.name;
    let mut table = Table::new(format!(
        "{name}: each host's best Gbit/s in its worse direction, with the culprits named"
    ));
    for hosts in rail.hosts.chunks(HOSTS_IN_A_ROW) {
        table.row().text("hosts", label(hosts));
        for (place, host) in (1..).zip(hosts) {
            let best = sending.get(host.as_str()).zip(receiving.get(host.as_str()));
            let rate = best.map(|(out, back)| gigabits(out.min(*back))).unwrap_or_default();
            let (shown, shade) = match judged.verdict_of(host) {
                Verdict::Fail => (format!("{host} {rate}"), DARK),
                Verdict::Unknown => (rate, PALE),
                Verdict::Pass => (rate, PLAIN),
            };
            table.number(format!("{place}"), shown);
            table.shade_by_share(shade);
        }
    }
    table
}

fn of_links(links: &[Link], judged: &Qualification, rail: &RailSummary) -> Table {
    let of_links = judged.findings.iter().filter(|finding| finding.kind == FindingKind::SlowLink);
    let bad_links = of_links.filter_map(|finding| {
        finding.hosts.iter().chain(&finding.suspects).map(String::as_str).collect_tuple()
    });
    let bad_links: HashSet<[&str; 2]> = bad_links.flat_map(|(a, b)| [[a, b], [b, a]]).collect();
    let shade = |link: &Link| match rail.floor {
        Some(floor) if link.rate >= floor => PLAIN,
        _ if link.rate == 0.0 || bad_links.contains(&link.ends) => DARK,
        _ if link.ends.iter().any(|end| is_culprit(judged, end)) => DARK,
        _ => PALE,
    };
    let block = rail.hosts.len().div_ceil(MAP_SIDE).max(1);
    let blocks: HashMap<&str, usize> =
        rail.hosts.iter().enumerate().map(|(at, host)| (host.as_str(), at / block)).collect();
    let cell = |link: &Link| {
        let place = (*blocks.get(link.ends[0])?, *blocks.get(link.ends[1])?);
        Some((place, (shade(link), link.rate)))
    };
    let cells = links.iter().filter_map(cell).into_grouping_map();
    let worst = cells.reduce(|a, _, b| if b < a { b } else { a });

    let of_blocks = if block == 1 { "" } else { " of each block's worst link, culprits aside" };
    let name = &rail.name;
    let mut table =
        Table::new(format!("{name}: Gbit/s{of_blocks}, senders down and receivers across"));
    let labels = rail.hosts.chunks(block).map(label).collect_vec();
    for (row, sender) in labels.iter().enumerate() {
        table.row().text("host", sender);
        for (column, receiver) in labels.iter().enumerate() {
            let cell = worst.get(&(row, column));
            table.number(receiver, cell.map(|&(_, rate)| gigabits(rate)).unwrap_or_default());
            cell.into_iter().for_each(|&(shade, _)| table.shade_by_share(shade));
        }
    }
    table
}
