//! The page of a comparison: the verdict, the plots, what differs, and then the tables.

use std::collections::HashMap;
use std::io::{self, Write};

use bench_defs::size;

use super::document::{Document, Part};
use super::figures::{self, Panel, Sweeps};
use super::plot::{Line, Mark};
use super::setup;
use crate::compare::{Comparison, PointComparison};
use crate::render::layout::comparison as layout;
use crate::render::layout::section::{self, Section};
use crate::render::layout::{links, routes};
use crate::render::options::Options;
use crate::render::page::{Block, Matrix};
use crate::{Key, Point, Unit, group_by, text};

/// A comparison's points, by the index of their configuration and their key.
struct Lookup<'a> {
    names: Vec<String>,
    points: HashMap<(usize, &'a Key, Unit), &'a Point>,
    judged: HashMap<(usize, &'a Key, Unit), &'a PointComparison>,
}

impl<'a> Lookup<'a> {
    fn new(comparison: &'a Comparison) -> Self {
        let names: Vec<String> = comparison.configurations.iter().map(|c| c.name.clone()).collect();
        let points =
            comparison.configurations.iter().enumerate().flat_map(|(index, configuration)| {
                configuration
                    .points
                    .iter()
                    .map(move |point| ((index, &point.key, point.unit), point))
            });
        let judged = comparison.comparisons.iter().filter_map(|judged| {
            let index = names.iter().position(|name| *name == judged.candidate)?;
            Some(((index, &judged.key, judged.unit), judged))
        });
        Self { points: points.collect(), judged: judged.collect(), names }
    }

    fn point(&self, configuration: usize, like: &'a Point) -> Option<&'a Point> {
        self.points.get(&(configuration, &like.key, like.unit)).copied()
    }

    fn judged(&self, candidate: usize, like: &'a Point) -> Option<&'a PointComparison> {
        self.judged.get(&(candidate, &like.key, like.unit)).copied()
    }
}

/// One kind of work on one pair: its title, and a point of any configuration for each size.
type Curve<'a> = (String, Vec<&'a Point>);

fn curves<'a>(section: &Section<'a>) -> Vec<Curve<'a>> {
    let places = section.by_place();
    let curve = |points: Vec<&'a Point>| {
        let pair = (places.len() > 1).then(|| text::place(&points[0].key));
        (text::words([section.label(&points[0].key)].into_iter().chain(pair)), points)
    };
    places.iter().flat_map(Section::series).map(curve).collect()
}

pub fn comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let lookup = Lookup::new(comparison);
    let all = comparison.configurations.iter().flat_map(|configuration| &configuration.points);
    let distinct = group_by(all, |&point| (&point.key, point.unit));
    let sections = section::sections(distinct.iter().map(|(_, alike)| alike[0]));

    let mut document = Document::default();
    document.parts.push(sentences(comparison, &lookup.names));
    document.add(|page| {
        page.push(layout::title(comparison));
        layout::overview(page, comparison);
    });
    let runs: Vec<_> =
        comparison.configurations.iter().map(|c| (c.name.as_str(), &c.run)).collect();
    for section in &sections {
        document.add(|page| {
            page.push(Block::Heading(section.heading(runs.iter().map(|&(_, run)| run))))
        });
        for part in section.parts() {
            document.parts.extend(plots(&part, &lookup, comparison.threshold)?);
        }
        document.add(|page| {
            page.blocks.extend(heat_maps(section, comparison, &lookup).map(Block::Matrix))
        });
    }
    document.add(|page| {
        layout::differences(page, comparison);
        page.blocks.extend(setup::tables(&runs));
        layout::speedups(page, comparison, &Options::default());
        layout::closing(page, comparison, false);
    });
    document.write(out)
}

/// The summary, with the configurations' names picked out: they are often ordinary words.
fn sentences(comparison: &Comparison, names: &[String]) -> Part {
    let pieces = |sentence: &String| {
        let mut pieces = Vec::new();
        let mut rest = sentence.as_str();
        while !rest.is_empty() {
            let begins = |name: &&String| {
                rest.strip_prefix(*name).is_some_and(|after| {
                    after.is_empty() || after.starts_with([' ', ',', '.', ':', ';'])
                })
            };
            let name =
                names.iter().filter(begins).map(String::len).max().filter(|&length| length > 0);
            let (piece, after) =
                rest.split_at(name.or(rest.find(' ').map(|at| at + 1)).unwrap_or(rest.len()));
            pieces.push((piece.to_string(), name.is_some()));
            rest = after;
        }
        pieces
    };
    Part::Verdict(comparison.summary.iter().map(pieces).collect())
}

fn plots<'a>(section: &Section<'a>, lookup: &Lookup<'a>, threshold: f64) -> io::Result<Vec<Part>> {
    let curves = curves(section);
    let legend = &lookup.names[..];
    let panels = |first: usize, mark: &dyn Fn(usize, &'a Point) -> Option<Mark>| -> Vec<Panel> {
        let panel = |(title, points): &Curve<'a>| {
            let line = |style| Line {
                style,
                marks: points.iter().map(|like| mark(style, like)).collect(),
            };
            (title.clone(), (first..legend.len()).map(line).collect())
        };
        curves.iter().map(panel).collect()
    };
    let levels = Sweeps {
        caption: format!(
            "{}: the geometric mean over launches, with its 95% interval.",
            section.shared()
        ),
        quantity: section.unit.to_string(),
        legend,
        panels: panels(0, &|index, like| figures::mark(lookup.point(index, like)?)),
        same: None,
    };
    let speedups = Sweeps {
        caption: format!(
            "Speedup over {}; above 1 is better. The intervals hold for all points at once, and \
             the grey band counts as the same.",
            legend[0]
        ),
        quantity: "speedup".into(),
        legend,
        panels: panels(1, &|index, like| {
            let judged = lookup.judged(index, like)?;
            let interval = judged.ci_low.zip(judged.ci_high);
            Some(Mark { at: like.key.size_bytes as f64, value: judged.speedup, interval })
        }),
        same: Some(threshold),
    };
    let singles = curves.iter().map(|(title, points)| {
        let of_each =
            (0..legend.len()).filter_map(|index| Some((index, lookup.point(index, points[0])?)));
        (format!("{title}, {}", size::format(points[0].key.size_bytes)), of_each.collect())
    });
    let histograms = figures::histograms(legend, &singles.collect::<Vec<_>>())?;
    Ok([levels.figure()?, speedups.figure()?, histograms].into_iter().flatten().collect())
}

/// For each configuration, its routes on each host, or its pairs in the first kind of work.
fn heat_maps<'a>(
    section: &Section<'a>,
    comparison: &Comparison,
    lookup: &Lookup<'a>,
) -> impl Iterator<Item = Matrix> {
    comparison.configurations.iter().enumerate().flat_map(move |(index, configuration)| {
        let points: Vec<_> =
            section.points.iter().filter_map(|like| lookup.point(index, like)).collect();
        let own = (!points.is_empty()).then(|| Section::new(points));
        let mut matrices = own.map_or(Vec::new(), |own| {
            let places = own.by_place();
            if routes::apply_to(&own) {
                places.iter().map(|place| routes::matrix(place, &configuration.run)).collect()
            } else if places.len() > 1 && own.is_between_pes() {
                vec![links::matrix(&own, &section::at_telling_size(&own.series()[0]))]
            } else {
                Vec::new()
            }
        });
        for Matrix { table, .. } in &mut matrices {
            table.caption = format!("{}: {}", configuration.name, table.caption);
        }
        matrices
    })
}
