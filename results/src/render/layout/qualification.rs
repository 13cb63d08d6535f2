//! A result of `qualify`: the verdict, the culprits, the rails, and what was and was not judged.

use std::collections::HashMap;

use itertools::Itertools;

use super::{findings, setup};
use crate::qualification::{Qualification, RAIL_AXIS, RailSummary, Verdict};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::text::{self, bit_rate};
use crate::{Point, Report, Status};

const MOST_FINDINGS: usize = 8;
const MOST_LINES: usize = 6;
const MOST_NAMES: usize = 24;
/// With more hosts than this, a cell of the heat map stands for a block of them.
const MAP_SIDE: usize = 16;

/// With `maps`, it has room for the heat maps and the set-up.
pub fn page(report: &Report, judged: &Qualification, options: &Options, maps: bool) -> Page {
    let capped =
        |lines: Vec<String>, most| text::some_lines(lines, options.most(most), "--all-rows");
    let mut page = Page::default();
    page.push(verdict(report, judged, options));
    if !report.complete {
        page.push(Block::Alert("The run or its file was cut short.".into()));
    }
    page.list(
        "Findings",
        capped(judged.findings.iter().map(findings::line).collect(), MOST_FINDINGS),
    );
    page.list("What came and went", capped(episodes(judged), MOST_FINDINGS));
    page.push(Block::Table(rails(&judged.rails)));
    page.list("Judged", capped(judged.compared.clone(), MOST_LINES));
    page.list("Not judged", capped(judged.not_compared.clone(), MOST_LINES));
    page.list("Warnings", capped(report.warnings.clone(), MOST_LINES));
    page.list("Errors", report.errors.clone());
    if maps {
        page.push(Block::Heading("Links and hosts".into()));
        judged.rails.iter().for_each(|rail| page.push(Block::HeatMap(heat_map(report, rail))));
        page.push(Block::Facts(setup::facts(report)));
    }
    page
}

fn verdict(report: &Report, judged: &Qualification, options: &Options) -> Block {
    let count = report.run.pes.len();
    let hosts = text::count(count, "host");
    let bad = &judged.bad_hosts;
    let passes = match judged.passes {
        1 => String::new(),
        passes => format!(" in {passes} passes"),
    };
    match judged.verdict {
        Verdict::Pass => Block::Title(format!("PASS: no fault was found on {hosts}{passes}.")),
        Verdict::Unknown => Block::Title(format!(
            "UNKNOWN{passes}: no culprit among {hosts}, but not all was judged."
        )),
        Verdict::Fail if bad.is_empty() => {
            Block::Title(format!("FAIL{passes}: no single host of {count} is to blame."))
        }
        Verdict::Fail => {
            let names = text::some_of(bad, options.most(MOST_NAMES));
            Block::Title(format!("FAIL{passes}: {} of {hosts} to drain: {names}", bad.len()))
        }
    }
}

fn episodes(judged: &Qualification) -> Vec<String> {
    let clock = |seconds: f64| {
        let seconds = seconds as u64;
        format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    };
    let by_title = crate::group_by(&judged.episodes, |episode| &episode.title);
    let lines = by_title.iter().map(|(title, episodes)| {
        let spans = episodes.iter().map(|episode| {
            format!(
                "from {} to {}",
                clock(episode.came),
                episode.went.map_or("the end".into(), clock)
            )
        });
        format!("{title}, {}", text::some_of(spans, 4))
    });
    lines.collect()
}

fn rails(rails: &[RailSummary]) -> Table {
    let mut table = Table::new("");
    let rate = |rate: Option<f64>| rate.map(bit_rate).unwrap_or_default();
    for rail in rails {
        let share = rail.median.zip(rail.link_gbit_per_second).map(|(gb, link)| 800.0 * gb / link);
        table.row().text("rail", &rail.name);
        table.number("hosts", rail.hosts.len());
        table.number("best alone", rate(rail.best));
        table.number("median", rate(rail.median));
        table.number("of link", share.map(|percent| format!("{percent:.0}%")).unwrap_or_default());
        let latency = rail.latency_us.map(|us| format!("{} us", text::significant(us, 3)));
        table.number("latency", latency.unwrap_or_default());
        table.number("bisection", rate(rail.bisection));
    }
    table.without_empty_columns()
}

/// Only what falls short is shaded.
fn heat_map(report: &Report, rail: &RailSummary) -> Table {
    let names = report.run.hosts();
    let block = rail.hosts.len().div_ceil(MAP_SIDE).max(1);
    let blocks: HashMap<&str, usize> =
        rail.hosts.iter().enumerate().map(|(at, host)| (host.as_str(), at / block)).collect();
    let block_of = |rank: u32| blocks.get(names.get(&rank)?).copied();
    let is_on_rail = |point: &&Point| point.key.axes.get(RAIL_AXIS) == Some(&rail.name);
    let points = report.points.iter().filter(is_on_rail).filter(|p| p.status != Status::Waived);
    let cell = |point: &Point| {
        let place = (block_of(point.key.origin)?, block_of(point.key.target)?);
        Some((place, text::value(point).unwrap_or(0.0)))
    };
    let slowest = points.filter_map(cell).into_grouping_map().reduce(|a, _, b| a.min(b));
    let label = |hosts: &[String]| match hosts {
        [first, .., last] => format!("{first} to {last}"),
        only => only.concat(),
    };
    let labels = rail.hosts.chunks(block).map(label).collect_vec();
    let of_blocks = if block == 1 { "" } else { " of each block's slowest link" };
    let name = &rail.name;
    let mut table =
        Table::new(format!("{name}: Gbit/s{of_blocks}, senders down and receivers across"));
    for (row, sender) in labels.iter().enumerate().filter(|_| !slowest.is_empty()) {
        table.row().text("host", sender);
        for (column, receiver) in labels.iter().enumerate() {
            let Some(&rate) = slowest.get(&(row, column)) else {
                table.number(receiver, "");
                continue;
            };
            let shown = if rate > 0.0 { text::significant(rate * 8.0, 3) } else { "FAILED".into() };
            table.number(receiver, shown);
            match rail.floor {
                Some(floor) if rate >= floor => table.shade_by_share(1.0),
                // The least that is slow must stand out too.
                floor => table.shade_by_share(floor.map_or(0.0, |floor| 0.7 * rate / floor)),
            }
        }
    }
    table
}
