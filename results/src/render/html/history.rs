//! The page of a history: what changed, and each point over time.

use std::io::{self, Write};

use itertools::Itertools;

use super::axis::Axis;
use super::document;
use super::plot::{self, Kind, Line, Mark, Plot};
use crate::compare::names::Names;
use crate::group_by;
use crate::history::{History, Series};
use crate::render::layout::history as layout;
use crate::render::options::Options;
use crate::render::page::{Block, Figure, Page};
use crate::scale::Scale;

/// Beyond this many points, each curve's plots are folded.
const OPEN_PANELS: usize = 12;
const MOST_PANELS: usize = 600;
/// A panel has room for about this many values.
const MOST_MARKS: usize = 240;
/// The axis reaches this far around each level, so that noise does not pass for a change.
const ROOM: f64 = 1.12;

pub fn history(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page::default();
    page.push(layout::title(history));
    page.push(Block::Verdict(
        history.summary.iter().map(|one| vec![(one.clone(), false)]).collect(),
    ));
    layout::overview(&mut page, history);
    let names = layout::names(history);
    let dates = Axis::of_dates(&Vec::from_iter(history.launches.iter().map(|one| one.started)));
    let figure = |caption: &str, all: &[&Series]| figure(caption, all, &names, &dates);
    let all = Vec::from_iter(&history.series);
    if all.len() <= OPEN_PANELS {
        page.push(Block::Figure(figure("Each point, launch by launch.", &all)?));
        layout::changes(&mut page, history, &Options::default());
        return document::write(page, out);
    }
    let changed = all.iter().copied().filter(|series| series.levels.len() > 1);
    let changed =
        changed.sorted_by(|a, b| layout::by_swing(b, a)).take(OPEN_PANELS / 2).collect_vec();
    page.push(Block::Figure(figure("The points that changed the most.", &changed)?));
    layout::changes(&mut page, history, &Options::default());
    page.push(Block::Heading("Every point".into()));
    if all.len() > MOST_PANELS {
        page.push(Block::Text(format!("The first {MOST_PANELS} of {} are shown.", all.len())));
    }
    let curves = group_by(all.into_iter().take(MOST_PANELS), |one| (one.key.curve(), one.unit));
    for (index, ((key, _), curve)) in curves.into_iter().enumerate() {
        let figure = figure(&history.host_names.series(&key), &curve)?;
        let is_open = index == 0 && changed.is_empty();
        page.push(if is_open { Block::Figure(figure) } else { Block::FoldedFigure(figure) });
    }
    document::write(page, out)
}

fn figure(caption: &str, all: &[&Series], names: &Names, dates: &Axis) -> io::Result<Figure> {
    let across = all.len().clamp(2, 3);
    let size = if across == 2 { (900, 420) } else { (600, 330) };
    let panel = |series: &&Series| {
        let levels =
            series.levels.iter().flat_map(|level| [level.value / ROOM, level.value * ROOM]);
        let values = series.values.iter().flatten().copied().chain(levels);
        let y = Axis::in_scale(Scale::of(series.unit, values.clone()), values);
        let plot = Plot { kind: Kind::Trend, size, x: dates.clone(), y, same: None };
        Ok((layout::point_name(names, &series.key), plot.draw(&[launches(series), steps(series)])?))
    };
    let legend = [("launches".into(), plot::stroke(0)?), ("level".into(), plot::stroke(1)?)];
    let panels = all.iter().map(panel).collect::<io::Result<_>>()?;
    Ok(Figure { caption: caption.into(), legend: legend.into(), panels, across })
}

fn mark(launch: usize, value: f64) -> Option<Mark> {
    Some(Mark { at: launch as f64, value, interval: None })
}

/// Where there is no room for all, the least and the greatest of each stretch.
fn launches(series: &Series) -> Line {
    let known = series.values.iter().enumerate().filter_map(|(at, value)| Some((at, (*value)?)));
    let known = known.collect_vec();
    let extremes = |stretch: &[(usize, f64)]| {
        let ends = stretch.iter().copied().minmax_by(|a, b| a.1.total_cmp(&b.1)).into_option();
        ends.into_iter().flat_map(<[_; 2]>::from).sorted_by_key(|&(at, _)| at).dedup()
    };
    let kept = known.chunks((2 * known.len()).div_ceil(MOST_MARKS)).flat_map(extremes);
    Line { style: 0, marks: kept.map(|(at, value)| mark(at, value)).collect() }
}

fn steps(series: &Series) -> Line {
    let ends = series.levels.iter().flat_map(|level| {
        [mark(level.first_launch, level.value), mark(level.last_launch, level.value), None]
    });
    Line { style: 1, marks: ends.collect() }
}
