//! What the launches themselves said, and doubts about how comparable they are.

use indexmap::IndexSet;

use super::grid::Grid;
use super::launches::Side;
use super::outcome::Configuration;
use crate::Report;
use crate::text::{count, some_of};

/// Remarks that quote a figure differ in every launch.
const MOST: usize = 6;

pub fn warnings(sides: &[Side], configurations: &[Configuration], grid: &Grid) -> Vec<String> {
    let mut warnings = Vec::new();
    let launches = sides.iter().flat_map(|side| &side.launches);
    let tools: IndexSet<_> =
        launches.map(|l| &l.run.tool).filter(|tool| !tool.is_empty()).collect();
    if tools.len() > 1 {
        warnings.push(format!(
            "The results come from different tools ({}), whose methods differ: part of any \
             difference lies in how they measure.",
            some_of(tools, MOST)
        ));
    }
    for (index, configuration) in configurations.iter().enumerate() {
        let name = &configuration.name;
        if configuration.points_by_other_method > 0 {
            warnings.push(format!(
                "{name} and {} were measured by different methods at {}: one with the data in the \
                 target's cache, the other in the origin's, which is faster. `--cache origin` gives \
                 the older method, which is also OSU's and ucx_perftest's.",
                sides[0].name,
                count(configuration.points_by_other_method, "point")
            ));
        }
        let points = || (0..grid.keys.len()).map(|point| grid.measured(index, point));
        let unverified = points().filter_map(|mut all| all.find(|p| !p.verified)).count();
        if unverified > 0 {
            warnings.push(format!("{name}: {} not verified.", count(unverified, "point")));
        }
        let mixed = configuration.mixed_points;
        if mixed > 0 {
            warnings.push(format!(
                "{name} is not one configuration: transport, path or settings change between its \
                 launches at {}.",
                count(mixed, "point")
            ));
        }
    }
    warnings.extend(gather(sides, |launch| launch.errors.iter()));
    warnings.extend(gather(sides, |launch| {
        launch.warnings.iter().chain(launch.points.iter().flat_map(|point| &point.warnings))
    }));
    warnings
}

pub fn notes(sides: &[Side]) -> Vec<String> {
    gather(sides, |launch| launch.notes.iter())
}

/// Each remark once, after who made it.
fn gather<'a, I: Iterator<Item = &'a String>>(
    sides: &'a [Side],
    of: impl Fn(&'a Report) -> I,
) -> Vec<String> {
    let said: Vec<IndexSet<&String>> =
        sides.iter().map(|side| side.launches.iter().flat_map(&of).collect()).collect();
    let by_all = |remark: &&&String| said.iter().all(|said| said.contains(*remark));
    let mut remarks = Vec::new();
    let mut add = |who: &str, texts: Vec<&&String>| {
        remarks.extend(texts.iter().take(MOST).map(|text| format!("{who}: {text}")));
        if texts.len() > MOST {
            remarks
                .push(format!("{who}: and {} more, in the launches' files.", texts.len() - MOST));
        }
    };
    add("Every configuration", said[0].iter().filter(by_all).collect());
    for (side, said) in sides.iter().zip(&said) {
        add(&side.name, said.iter().filter(|remark| !by_all(remark)).collect());
    }
    remarks
}
