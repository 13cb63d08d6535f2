//! What the launches themselves said, and doubts about how comparable they are.

use indexmap::{IndexMap, IndexSet};

use super::grid::Grid;
use super::launches::Side;
use super::outcome::Configuration;
use crate::text::{count, some_of};
use crate::{Report, Status, group_by};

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

/// What went wrong in the screening, and was not said again in the `finals`.
pub fn of_screening(screening: &[Side], finals: &[Side]) -> Vec<String> {
    fn remarks(launch: &Report) -> impl Iterator<Item = &String> {
        let failed = launch.points.iter().filter(|point| point.status == Status::Failed);
        let reason = failed.flat_map(|point| &point.reason).next();
        launch.errors.iter().chain(reason).chain(&launch.warnings)
    }
    let launches = finals.iter().flat_map(|side| &side.launches);
    let said: IndexSet<&String> = launches.flat_map(remarks).collect();
    let new = gather(screening, |launch| remarks(launch).filter(|text| !said.contains(text)));
    new.into_iter().map(|text| format!("In the screening, {text}")).collect()
}

pub fn notes(sides: &[Side]) -> Vec<String> {
    gather(sides, |launch| launch.notes.iter())
}

/// Each remark once, after who made it.
fn gather<'a, I: Iterator<Item = &'a String>>(
    sides: &'a [Side],
    of: impl Fn(&'a Report) -> I,
) -> Vec<String> {
    let mut speakers: IndexMap<&String, IndexSet<&str>> = IndexMap::new();
    for side in sides {
        for remark in side.launches.iter().flat_map(&of) {
            speakers.entry(remark).or_default().insert(&side.name);
        }
    }
    let mut groups = group_by(speakers, |(_, names)| Vec::from_iter(names.iter().copied()));
    groups.sort_by_key(|(names, _)| names.len() < sides.len());
    let mut remarks = Vec::new();
    for (names, texts) in groups {
        let by_all = names.len() == sides.len();
        let who = if by_all { "Every configuration".into() } else { some_of(names, 3) };
        remarks.extend(texts.iter().take(MOST).map(|(text, _)| format!("{who}: {text}")));
        if texts.len() > MOST {
            remarks
                .push(format!("{who}: and {} more, in the launches' files.", texts.len() - MOST));
        }
    }
    remarks
}
