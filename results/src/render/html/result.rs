//! The page of one result, or of several in turn.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::figures::{self, Measure, Panel, Sweeps};
use super::plot::STYLES;
use super::{document, setup};
use crate::render::layout;
use crate::render::layout::section::{self, Section};
use crate::render::layout::sweep::{self, FEW_POINTS};
use crate::render::options::Options;
use crate::render::page::{Block, Page};
use crate::{HostNames, Point, Report, text};

const MOST_FOLDED: usize = 5000;

pub fn reports(reports: &[Report], options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut all = Page::default();
    if reports.len() > 1 {
        all.push(Block::Title(text::count(reports.len(), "result")));
    }
    for report in reports {
        all.blocks.append(&mut page(report, options)?.blocks);
    }
    document::write(all, out)
}

fn page(report: &Report, options: &Options) -> io::Result<Page> {
    if let Some(judged) = &report.qualification {
        return Ok(layout::qualification::page(report, judged, options, true));
    }
    let mut page = Page::default();
    page.push(layout::setup::title(&report.run));
    page.push(layout::outcome(report));
    page.push(Block::Facts(layout::setup::facts(report)));
    layout::alerts(&mut page, report);
    layout::findings::describe(&mut page, report, options);
    for section in section::sections(&*layout::noise::calmed(&report.points)) {
        section.introduce(&mut page, &report.run);
        for part in section.by_place()[0].parts() {
            plots(&mut page, &part)?;
        }
        layout::tables(&mut page, report, &section, options);
        // Whoever is sent the page may not have the file to ask for every row.
        if !options.all_rows && (FEW_POINTS + 1..=MOST_FOLDED).contains(&section.points.len()) {
            page.push(Block::Folded(sweep::rows(
                &section,
                "Every point with its interval",
                &HostNames::of([&report.run]),
            )));
        }
    }
    layout::closing(&mut page, report, options);
    let tables = setup::tables(&[("", &report.run)]);
    if !tables.is_empty() {
        page.push(Block::Heading("Set-up".into()));
        page.blocks.extend(tables);
    }
    Ok(page)
}

/// The curves and histograms of one pair or PE.
fn plots(page: &mut Page, place: &Section) -> io::Result<()> {
    let series = place.series();
    let (legend, panels) = if place.sizes().len() == 1 && series.len() <= FEW_POINTS {
        let row =
            |points: &Vec<&Point>| (place.label(&points[0].key), vec![figures::line(0, points)]);
        (Vec::new(), series.iter().map(row).collect())
    } else {
        arrange(place, &series)
    };
    let shared = place.shared();
    let caption = match place.points.iter().any(|point| point.ci_low.is_some()) {
        true => format!("{shared}: the median and its 95% interval within this launch."),
        false => shared,
    };
    let legend = if legend.len() > 1 { &legend[..] } else { &[] };
    if place.points.len() > 1 {
        let measure = Measure::Values(place.unit);
        page.push(Sweeps { caption, measure, legend, panels }.figure()?);
    }

    let timed = series.iter().filter_map(|points| points.iter().find(|p| p.singles.is_some()));
    let timed = timed.filter(|point| text::value(point).is_some());
    let panels = timed.map(|&point| (place.label_with_size(&point.key), vec![(0, point)]));
    page.push(figures::histograms(&[], &Vec::from_iter(panels))?);
    Ok(())
}

/// The legend and the panels. Few series share one panel. Otherwise one axis, with few enough values
/// for a style each, makes the lines, and the others make as few panels as they can.
fn arrange(place: &Section, series: &[Vec<&Point>]) -> (Vec<String>, Vec<Panel>) {
    let across = place.axis_across(|values| values.len() <= STYLES);
    let mut legend = IndexSet::new();
    let mut panels: IndexMap<String, Vec<_>> = IndexMap::new();
    for points in series {
        let key = &points[0].key;
        let (panel, name) = match across {
            _ if series.len() <= STYLES => (String::new(), place.label(key)),
            Some(axis) => (place.without(axis).label(key), axis.label(key)),
            None => (place.label(key), String::new()),
        };
        let (style, _) = legend.insert_full(name);
        panels.entry(panel).or_default().push(figures::line(style, points));
    }
    (Vec::from_iter(legend), Vec::from_iter(panels))
}
