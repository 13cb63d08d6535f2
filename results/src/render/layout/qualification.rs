//! A result of `qualify`: the verdict, the culprits, the rails, and what was and was not judged.

mod maps;

use std::collections::HashMap;

use itertools::Itertools;

use super::{findings, setup};
use crate::Report;
use crate::qualification::{Qualification, RailSummary, Verdict};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::text::{self, bit_rate};

const MOST_FINDINGS: usize = 8;
const MOST_LINES: usize = 6;
const MOST_NAMES: usize = 24;
/// On a page that has room for the maps.
const MOST_FINDINGS_ON_A_PAGE: usize = 200;

/// With `maps`, it has room for the heat maps and the set-up.
pub fn page(report: &Report, judged: &Qualification, options: &Options, maps: bool) -> Page {
    let capped =
        |lines: Vec<String>, most| text::some_lines(lines, options.most(most), "--all-rows");
    let mut page = Page::default();
    page.push(verdict(report, judged, options));
    if !report.complete {
        page.push(Block::Alert("The run or its file was cut short.".into()));
    }
    let most = options.most(if maps { MOST_FINDINGS_ON_A_PAGE } else { MOST_FINDINGS });
    page.list("Findings", text::some_lines(finding_lines(judged, most), most, "--all-rows"));
    page.list("What came and went", capped(episodes(judged), MOST_FINDINGS));
    page.push(Block::Table(rails(&judged.rails)));
    page.list("Judged", capped(judged.compared.clone(), MOST_LINES));
    page.list("Not judged", capped(judged.not_compared.clone(), MOST_LINES));
    page.list("Warnings", capped(report.warnings.clone(), MOST_LINES));
    page.list("Errors", report.errors.clone());
    if maps {
        page.push(Block::Heading("Links and hosts".into()));
        let tables = judged.rails.iter().flat_map(|rail| maps::of_rail(report, judged, rail));
        tables.for_each(|table| page.push(Block::HeatMap(table)));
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

/// The `most` that are shown come first, and the kinds take turns to be among them.
fn finding_lines(judged: &Qualification, most: usize) -> Vec<String> {
    let mut counts = HashMap::new();
    let mut turn = |kind| *counts.entry(kind).and_modify(|count| *count += 1).or_insert(0);
    let turns = judged.findings.iter().map(|finding| turn(finding.kind)).collect_vec();
    let mut order = (0..turns.len()).sorted_by_key(|&at| turns[at]).collect_vec();
    order[..most.min(turns.len())].sort_unstable();
    order.into_iter().map(|at| findings::line(&judged.findings[at])).collect()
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
