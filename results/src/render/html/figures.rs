//! Figures: panels that share their axes and a legend, so that the eye can compare them.

use std::io;

use itertools::Itertools;

use super::axis::{Axis, extent};
use super::plot::{self, Kind, Line, Mark, Plot};
use crate::render::page::{Block, Figure};
use crate::scale::Scale;
use crate::{Point, Unit, text};

const MOST_PANELS: usize = 24;
const MOST_ROWS: usize = 48;
const BINS: usize = 40;

/// A title, and a line for each of the legend's names that has something to show.
pub type Panel = (String, Vec<Line>);

/// The title of a histogram's panel, and its points with their styles.
pub type Timed<'a> = (String, Vec<(usize, &'a Point)>);

/// Values against size.
pub struct Sweeps<'a> {
    pub caption: String,
    pub measure: Measure,
    /// A name for each style.
    pub legend: &'a [String],
    pub panels: Vec<Panel>,
}

pub enum Measure {
    Values(Unit),
    /// With the fraction around 1 that counts as the same.
    Speedups(f64),
}

pub fn mark(point: &Point) -> Option<Mark> {
    let interval = point.ci_low.zip(point.ci_high);
    text::value(point).map(|value| Mark { at: point.key.size_bytes as f64, value, interval })
}

pub fn line(style: usize, points: &[&Point]) -> Line {
    Line { style, marks: points.iter().copied().map(mark).collect() }
}

fn marks(panels: &[Panel]) -> impl Iterator<Item = &Mark> {
    panels.iter().flat_map(|(_, lines)| lines).flat_map(|line| line.marks.iter().flatten())
}

/// Cuts the panels down to what a page can hold, and says so.
fn keep(most: usize, panels: &mut Vec<Panel>, caption: &mut String) {
    panels.retain(|(_, lines)| lines.iter().any(|line| line.marks.iter().any(Option::is_some)));
    if panels.len() > most {
        *caption += &format!(" The first {most} of {} are shown.", panels.len());
        panels.truncate(most);
    }
}

impl Sweeps<'_> {
    /// Curves, or a row of dots for each panel where there is one size only.
    pub fn figure(self) -> io::Result<Block> {
        let Self { mut caption, measure, legend, mut panels } = self;
        let same = if let Measure::Speedups(same) = measure { Some(same) } else { None };
        let (smallest, largest) = extent(marks(&panels).map(|mark| mark.at));
        let dots = smallest == largest;
        keep(if dots { MOST_ROWS } else { MOST_PANELS }, &mut panels, &mut caption);
        // One wild interval must not flatten every curve, so it may run off the axis.
        let reach = |mark: &Mark| {
            let (low, high) = mark.interval.unwrap_or((mark.value, mark.value));
            [low.max(mark.value / 3.0), high.min(mark.value * 3.0)]
        };
        let unity = same.into_iter().flat_map(|same| [(1.0 + same).recip(), 1.0 + same]);
        let ends = marks(&panels).flat_map(reach).chain(unity);
        let values = match measure {
            Measure::Values(unit) => {
                Axis::in_scale(Scale::of(unit, marks(&panels).map(|mark| mark.value)), ends)
            }
            Measure::Speedups(_) => Axis::of_values("speedup", ends),
        };
        if !dots || panels.is_empty() {
            let x = Axis::of_sizes([smallest, largest]);
            let plot = Plot { kind: Kind::Curves, size: panel_size(&panels), x, y: values, same };
            return figure(caption, legend, &plot, &panels);
        }
        let names: Vec<String> = panels.iter().map(|(name, _)| name.clone()).collect();
        let per_row = panels.iter().map(|(_, lines)| lines.len()).max().unwrap_or(1);
        let mut all = Vec::new();
        for (row, (_, lines)) in panels.into_iter().enumerate() {
            for (index, mut line) in lines.into_iter().enumerate() {
                let offset = ((index as f64 + 0.5) / per_row as f64 - 0.5) * 0.6;
                line.marks.iter_mut().flatten().for_each(|mark| mark.at = -(row as f64) - offset);
                all.push(line);
            }
        }
        let size = (1500, (names.len() * (30 + 6 * per_row) + 90) as u32);
        let plot = Plot { kind: Kind::Dots, size, x: values, y: Axis::of_rows(&names), same };
        figure(caption, legend, &plot, &[(String::new(), all)])
    }
}

fn across(panels: &[Panel]) -> usize {
    if panels.len() == 4 { 2 } else { panels.len().min(3) }
}

fn panel_size(panels: &[Panel]) -> (u32, u32) {
    match across(panels) {
        1 => (1500, 620),
        2 => (900, 520),
        _ => (600, 365),
    }
}

fn figure(caption: String, names: &[String], plot: &Plot, panels: &[Panel]) -> io::Result<Block> {
    let styles = panels.iter().flat_map(|(_, lines)| lines).map(|line| line.style).sorted().dedup();
    let named = styles.filter_map(|style| Some((style, names.get(style)?)));
    let legend = named.map(|(style, name)| Ok((name.clone(), plot::swatch(style)?)));
    let drawn = panels.iter().map(|(title, lines)| Ok((title.clone(), plot.draw(lines)?)));
    Ok(Block::Figure(Figure {
        caption,
        legend: legend.collect::<io::Result<_>>()?,
        panels: drawn.collect::<io::Result<_>>()?,
        across: across(panels),
    }))
}

/// Histograms of single operations.
pub fn histograms(legend: &[String], panels: &[Timed]) -> io::Result<Block> {
    let all = panels.iter().flat_map(|(_, points)| points).map(|(_, point)| times(point));
    let x = Axis::of_values("us", all.clone().flatten().copied());
    let one_operation = 100.0 / all.map(<[f64]>::len).max().unwrap_or(1).max(1) as f64;
    let y = Axis::of_values("% of operations", [one_operation / 2.0, 100.0]);
    let line = |&(style, point): &(usize, &Point)| Line { style, marks: outline(times(point), &x) };
    let outlines =
        panels.iter().map(|(title, points)| (title.clone(), points.iter().map(line).collect()));
    let mut panels: Vec<Panel> = outlines.collect();
    let mut caption =
        "How long single operations took. Both axes are logarithmic, to show the tail.".into();
    keep(MOST_PANELS, &mut panels, &mut caption);
    let plot = Plot { kind: Kind::Steps, size: panel_size(&panels), x, y, same: None };
    figure(caption, legend, &plot, &panels)
}

fn times(point: &Point) -> &[f64] {
    point.singles.as_ref().map_or(&[], |singles| &singles.samples)
}

/// The corners of a histogram whose bins are of equal width on `x`.
fn outline(times: &[f64], x: &Axis) -> Vec<Option<Mark>> {
    let width = (x.high / x.low).ln() / BINS as f64;
    let mut counts = [0usize; BINS];
    for time in times {
        counts[(((time / x.low).ln() / width) as usize).min(BINS - 1)] += 1;
    }
    let corner = |edge: usize, count: usize| {
        let at = x.low * (width * edge as f64).exp();
        Some(Mark { at, value: count as f64 * 100.0 / times.len() as f64, interval: None })
    };
    let mut corners = Vec::new();
    for (bin, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        if bin == 0 || counts[bin - 1] == 0 {
            corners.push(corner(bin, 0));
        }
        corners.extend([corner(bin, count), corner(bin + 1, count)]);
        if counts.get(bin + 1).is_none_or(|&next| next == 0) {
            corners.push(corner(bin + 1, 0));
        }
    }
    corners
}
