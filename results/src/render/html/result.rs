//! The page of one result.

use std::io::{self, Write};

use bench_defs::size;

use super::document::{Document, Part};
use super::figures::{self, Panel, Sweeps};
use super::plot::STYLES;
use super::setup;
use crate::render::layout;
use crate::render::layout::section::{self, Section};
use crate::render::layout::sweep::{self, FEW_POINTS};
use crate::render::options::Options;
use crate::render::page::{Block, Table};
use crate::{Point, Report, group_by, text};

const MOST_FOLDED: usize = 5000;

pub fn report(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut document = Document::default();
    document.add(|page| {
        page.push(layout::setup::title(&report.run));
        page.push(layout::outcome(report));
        page.push(Block::Facts(layout::setup::facts(report)));
        layout::alerts(page, report);
        layout::findings::describe(page, report, options);
    });
    for section in section::sections(&report.points) {
        document.add(|page| section.introduce(page, &report.run));
        for part in section.by_place()[0].parts() {
            document.parts.extend(plots(&part)?);
        }
        document.add(|page| layout::tables(page, report, &section, options));
        // Whoever is sent the page may not have the file to ask for every row.
        if !options.all_rows && (FEW_POINTS + 1..=MOST_FOLDED).contains(&section.points.len()) {
            let caption = "Every point with its interval".into();
            document
                .add(|page| page.push(Block::Folded(Table { caption, ..sweep::rows(&section) })));
        }
    }
    document.add(|page| layout::closing(page, report, options));
    let tables = setup::tables(&[("", &report.run)]);
    if !tables.is_empty() {
        document.add(|page| page.push(Block::Heading("Set-up".into())));
        document.add(|page| page.blocks = tables);
    }
    document.write(out)
}

/// The curves and histograms of one pair or PE.
fn plots(place: &Section) -> io::Result<Vec<Part>> {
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
    let curves = Sweeps { caption, quantity: place.unit.to_string(), legend, panels, same: None };

    let singles =
        series.iter().filter_map(|points| points.iter().find(|point| point.singles.is_some()));
    let singles = singles.filter(|point| text::value(point).is_some()).map(|&point| {
        (
            text::words([place.label(&point.key), size::format(point.key.size_bytes)]),
            vec![(0, point)],
        )
    });
    let histograms = figures::histograms(&[], &singles.collect::<Vec<_>>())?;
    let curves = if place.points.len() > 1 { curves.figure()? } else { None };
    Ok(curves.into_iter().chain(histograms).collect())
}

/// The legend and the panels. Few series share one panel. Otherwise one axis, with few enough values
/// for a style each, makes the lines, and the others make as few panels as they can.
fn arrange(place: &Section, series: &[Vec<&Point>]) -> (Vec<String>, Vec<Panel>) {
    let labels: Vec<_> = series.iter().map(|points| place.labels(&points[0].key)).collect();
    let values = |axis: usize| group_by(&labels, |&labels| &labels[axis]).len();
    let panels = |&axis: &usize| {
        group_by(&labels, |labels| [&labels[..axis], &labels[axis + 1..]].concat()).len()
    };
    let across = (0..place.varying.len()).filter(|&axis| values(axis) <= STYLES).min_by_key(panels);
    let named =
        series.iter().zip(labels.iter().cloned()).map(|(points, mut labels)| match across {
            _ if series.len() <= STYLES => (String::new(), place.label(&points[0].key), points),
            Some(axis) => {
                let line = labels.remove(axis);
                (text::words(labels), line, points)
            }
            None => (text::words(labels), String::new(), points),
        });
    let named: Vec<_> = named.collect();
    let legend: Vec<String> =
        group_by(&named, |(_, line, _)| line).into_iter().map(|g| g.0.clone()).collect();
    let style = |name: &String| legend.iter().position(|other| other == name).unwrap_or(0);
    let panels = group_by(&named, |(panel, ..)| panel).into_iter().map(|(panel, lines)| {
        (
            panel.clone(),
            lines.iter().map(|(_, name, points)| figures::line(style(name), points)).collect(),
        )
    });
    let panels = panels.collect();
    (legend, panels)
}
