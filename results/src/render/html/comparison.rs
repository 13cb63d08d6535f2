//! The page of a comparison: the verdict, the plots, what differs, and then the tables.

use std::collections::HashMap;
use std::io::{self, Write};

use bench_defs::size;
use itertools::Itertools;

use super::figures::{self, Measure, Panel, Sweeps};
use super::plot::{Line, Mark};
use super::{document, setup};
use crate::compare::{Comparison, Configuration, PointComparison};
use crate::render::layout::comparison as layout;
use crate::render::layout::section::{self, Section};
use crate::render::layout::{links, routes, speedups};
use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::{HostNames, Key, Point, Unit, text};

/// A configuration, with its points and its speedups by their keys.
struct Lookup<'a> {
    configuration: &'a Configuration,
    points: HashMap<(&'a Key, Unit), &'a Point>,
    judged: HashMap<(&'a Key, Unit), &'a PointComparison>,
}

impl<'a> Lookup<'a> {
    fn of(configuration: &'a Configuration, comparison: &'a Comparison) -> Self {
        let points = configuration.points.iter().map(|p| ((&p.key, p.unit), p));
        let judged = comparison.points_of(configuration).iter().map(|p| ((&p.key, p.unit), p));
        Self { configuration, points: points.collect(), judged: judged.collect() }
    }

    fn point(&self, like: &'a Point) -> Option<&'a Point> {
        self.points.get(&(&like.key, like.unit)).copied()
    }

    fn speedup(&self, like: &'a Point) -> Option<Mark> {
        let judged = self.judged.get(&(&like.key, like.unit))?;
        let interval = judged.ci_low.zip(judged.ci_high);
        Some(Mark { at: like.key.size_bytes as f64, value: judged.speedup, interval })
    }
}

/// One kind of work on one pair: its title, and a point of any configuration for each size.
type Curve<'a> = (String, Vec<&'a Point>);

fn curves<'a>(section: &Section<'a>, hosts: &HostNames) -> Vec<Curve<'a>> {
    let places = section.by_place();
    let curve = |points: Vec<&'a Point>| {
        let pair = (places.len() > 1).then(|| hosts.place(&points[0].key));
        (text::words([section.label(&points[0].key)].into_iter().chain(pair)), points)
    };
    places.iter().flat_map(Section::series).map(curve).collect()
}

pub fn comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let configurations = &comparison.configurations;
    let featured = speedups::featured(comparison);
    let sides = featured.iter().map(|c| Lookup::of(c, comparison)).collect_vec();
    let runs = configurations.iter().map(|c| (c.name.as_str(), &c.run)).collect_vec();
    let all = featured.iter().flat_map(|configuration| &configuration.points);

    let mut page = Page::default();
    page.push(layout::title(comparison));
    page.push(layout::period(comparison));
    page.push(Block::Verdict(comparison.summary.iter().map(|s| pieces(s, comparison)).collect()));
    layout::overview(&mut page, comparison, &Options { all_rows: true, ..Options::default() });
    if featured.len() < configurations.len() {
        let shown = featured.len() - 1;
        page.push(Block::Text(format!("The plots show the baseline and the best {shown} others.")));
    }
    for section in section::sections(all.unique_by(|&point| (&point.key, point.unit))) {
        page.push(Block::Heading(section.heading(runs.iter().map(|&(_, run)| run))));
        for part in section.parts() {
            plots(&mut page, &part, &sides, comparison)?;
        }
        sides.iter().for_each(|side| heat_maps(&mut page, &section, side));
    }
    layout::differences(&mut page, comparison);
    page.blocks.extend(setup::tables(&runs));
    speedups::describe(&mut page, comparison, &Options::default());
    layout::closing(&mut page, comparison, false);
    document::write(page, out)
}

/// A sentence with the configurations' names picked out: they are often ordinary words.
fn pieces(mut rest: &str, comparison: &Comparison) -> Vec<(String, bool)> {
    let ends_word = |after: &str| after.is_empty() || after.starts_with([' ', ',', '.', ':', ';']);
    let ranked = comparison.tuning.ranking.iter().map(|rank| &rank.configuration);
    let names = comparison
        .configurations
        .iter()
        .map(|c| &c.name)
        .chain(ranked)
        .filter(|name| !name.is_empty());
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let next = names.clone().filter(|name| rest.strip_prefix(*name).is_some_and(ends_word));
        let name = next.map(String::len).max();
        let word = rest.find(' ').map_or(rest.len(), |space| space + 1);
        let (piece, after) = rest.split_at(name.unwrap_or(word));
        pieces.push((piece.to_string(), name.is_some()));
        rest = after;
    }
    pieces
}

fn plots<'a>(
    page: &mut Page,
    part: &Section<'a>,
    sides: &[Lookup<'a>],
    comparison: &Comparison,
) -> io::Result<()> {
    let curves = curves(part, &comparison.host_names);
    let legend = &sides.iter().map(|side| side.configuration.name.clone()).collect_vec();
    let panels = |first: usize, mark: fn(&Lookup<'a>, &'a Point) -> Option<Mark>| -> Vec<Panel> {
        let panel = |(title, points): &Curve<'a>| {
            let marks = |side| points.iter().map(|like| mark(side, like)).collect();
            let line = |(style, side)| Line { style, marks: marks(side) };
            (title.clone(), sides.iter().enumerate().skip(first).map(line).collect())
        };
        curves.iter().map(panel).collect()
    };
    let shared = part.shared();
    let levels = Sweeps {
        caption: format!("{shared}: the geometric mean over launches, with its 95% interval."),
        measure: Measure::Values(part.unit),
        legend,
        panels: panels(0, |side, like| figures::mark(side.point(like)?)),
    };
    page.push(levels.figure()?);
    let speedups = Sweeps {
        caption: format!(
            "Speedup over {}; above 1 is better. The intervals hold for all points at once, and \
             the grey band counts as the same.",
            legend[0]
        ),
        measure: Measure::Speedups(comparison.threshold),
        legend,
        panels: panels(1, Lookup::speedup),
    };
    page.push(speedups.figure()?);
    let timed = curves.iter().map(|(title, points)| {
        let of_each = (0..).zip(sides).filter_map(|(at, side)| Some((at, side.point(points[0])?)));
        (format!("{title}, {}", size::format(points[0].key.size_bytes)), of_each.collect())
    });
    page.push(figures::histograms(legend, &timed.collect_vec())?);
    Ok(())
}

/// A configuration's routes on each host, or its pairs in the first kind of work.
fn heat_maps<'a>(page: &mut Page, section: &Section<'a>, side: &Lookup<'a>) {
    let Configuration { name, run, host_names, .. } = side.configuration;
    let mut add = |table: Table| {
        page.push(Block::HeatMap(Table { caption: format!("{name}: {}", table.caption), ..table }));
    };
    for own in section::sections(section.points.iter().filter_map(|like| side.point(like))) {
        let places = own.by_place();
        if routes::apply_to(&own) {
            places.iter().for_each(|place| add(routes::matrix(place, run)));
        } else if places.len() > 1 && own.is_between_pes() {
            let points = section::at_telling_size(&own.series()[0]);
            add(links::matrix(&own, &points, host_names, |scale| format!("mean {scale}")));
        }
    }
}
