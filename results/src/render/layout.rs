//! Decides what the table, Markdown and HTML say of a result, from the axes of its keys alone.

mod bit_rates;
mod cases;
pub(super) mod comparison;
pub(super) mod devices;
mod directions;
pub(super) mod findings;
pub(super) mod history;
mod latency;
pub(super) mod links;
pub(super) mod noise;
mod problems;
pub(super) mod qualification;
pub(super) mod ranking;
pub(super) mod routes;
pub(super) mod section;
pub(super) mod setup;
pub(super) mod speedups;
pub(super) mod sweep;
mod totals;

use self::section::Section;
use self::sweep::FEW_POINTS;
use super::options::Options;
use super::page::{Block, Page};
use crate::{HostNames, Report, Status, text};

pub(super) fn page(report: &Report, options: &Options) -> Page {
    if let Some(judged) = &report.qualification {
        return qualification::page(report, judged, options, options.all_rows);
    }
    let mut page = Page::default();
    page.push(setup::title(&report.run));
    page.push(Block::Facts(setup::facts(report)));
    alerts(&mut page, report);
    for section in section::sections(&*noise::calmed(&report.points)) {
        section.introduce(&mut page, &report.run);
        tables(&mut page, report, &section, options);
    }
    findings::describe(&mut page, report, options);
    closing(&mut page, report, options);
    page.push(outcome(report));
    page
}

pub(super) fn alerts(page: &mut Page, report: &Report) {
    if !report.complete {
        let text = "This result is incomplete: the run or its file was cut short or damaged.";
        page.push(Block::Alert(text.into()));
    }
    if report.points.iter().any(|point| point.status == Status::Ok && !point.verified) {
        let text =
            "Not verified: nothing checked that the work behind these figures was done right.";
        page.push(Block::Alert(text.into()));
    }
    page.list("Warnings", problems::warnings(report));
}

pub(super) fn tables(page: &mut Page, report: &Report, section: &Section, options: &Options) {
    let places = section.by_place();
    let first = &places[0];
    let hosts = HostNames::of([&report.run]);
    let routed = routes::apply_to(section);
    if routed {
        places.iter().for_each(|pe| page.push(Block::HeatMap(routes::matrix(pe, &report.run))));
    }
    if places.len() > 1 {
        links::describe(page, section, &hosts, options);
        totals::describe(page, section, &report.run, options);
    }
    let matrix_says_enough = match routed {
        true => first.series().len() > sweep::SERIES_ROWS,
        false => places.len() > 1 && section.is_between_pes() && first.points.len() == 1,
    };
    let see_all = "`--all-rows` shows every point with its interval.";
    if options.all_rows || section.points.len() <= FEW_POINTS || section.repeats_a_key() {
        page.push(Block::Table(sweep::rows(section, "", &hosts)));
    } else if matrix_says_enough {
        page.push(Block::Text(see_all.into()));
    } else {
        if places.len() > 1 {
            let place = hosts.place(&first.points[0].key);
            let count = places.len();
            page.push(Block::Text(format!("In detail, {place}, the first of {count}. {see_all}")));
        }
        sweep::describe(page, first);
    }
    bit_rates::describe(page, section, &report.run);
    directions::describe(page, section, &hosts, options);
    latency::describe(page, first, options);
}

pub(super) fn closing(page: &mut Page, report: &Report, options: &Options) {
    cases::describe(page, report, options);
    page.list("Waived", problems::waived(report));
    page.list("Notes", report.notes.clone());
    page.list("Failed", problems::failed(report, options));
    page.list("Errors", report.errors.clone());
}

/// The whole result in one line.
pub(super) fn outcome(report: &Report) -> Block {
    let mut parts = Vec::new();
    if !report.points.is_empty() || report.cases.is_empty() {
        parts.push(section::tally(&report.points.iter().collect::<Vec<_>>()));
    }
    if !report.cases.is_empty() {
        parts.push(cases::tally(&report.cases.iter().collect::<Vec<_>>()));
    }
    parts.extend((!report.errors.is_empty()).then(|| text::count(report.errors.len(), "error")));
    parts.extend((!report.complete).then(|| "incomplete".into()));
    let line = format!("Result: {}.", parts.join("; "));
    if report.status() == Status::Failed { Block::Alert(line) } else { Block::Text(line) }
}
