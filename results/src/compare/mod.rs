//! Whether one configuration really beats another, judged across repeated launches.

mod advice;
mod choice;
mod design;
mod differences;
mod effects;
pub(crate) mod estimate;
pub(crate) mod facts;
mod gate;
mod grid;
mod hosts;
mod idle;
mod inference;
mod judge;
mod launches;
pub(crate) mod names;
mod outcome;
mod pooled;
mod ranges;
mod ranking;
mod remarks;
mod scores;
pub mod screening;
mod sentences;
#[cfg(test)]
pub(crate) mod simulations;
mod strays;
mod subsets;
#[cfg(test)]
mod tests;
mod totals;
mod tune;
mod tuning;
mod unstated;

pub use self::design::{Design, Recipe, Variable};
pub use self::facts::flags;
pub(crate) use self::gate::GATE_FACTOR;
use self::grid::Grid;
pub use self::launches::{Order, Side, join};
pub use self::outcome::{
    Comparison, Configuration, DEFAULT_THRESHOLD, Difference, Gap, GapKind, Level, MIN_LAUNCHES,
    PointComparison, Verdict,
};
pub use self::pooled::pooled;
pub use self::tuning::{Effect, Influence, Rank, SizeRange, Tuning, ValueEffect};
use crate::HostNames;

const MATCHED_BY_HOST: &str = "The launches place their ranks differently on the same hosts, so \
    pairs are matched by host. PEs are numbered as in the first launch on those hosts.";

/// Sets each later side against the first. The sides' names must differ.
pub fn compare(sides: Vec<Side>, order: Order, threshold: f64) -> Comparison {
    compare_campaign(sides, order, threshold, Design::default())
}

/// The same, with what a campaign knows. After a screening, only the finalists have launches.
pub fn compare_campaign(
    sides: Vec<Side>,
    order: Order,
    threshold: f64,
    design: Design,
) -> Comparison {
    let is_finalist = |(index, side): &(usize, Side)| {
        *index == 0 || design.screening.is_empty() || !side.launches.is_empty()
    };
    let (finalists, mut sides): (Vec<_>, Vec<_>) =
        sides.into_iter().enumerate().filter(is_finalist).unzip();
    let mut comparison = point_by_point(&mut sides, order, threshold);
    tune::tune(&mut comparison, sides, &finalists, design);
    comparison.summary = [advice::summary(&comparison), sentences::summary(&comparison)].concat();
    comparison
}

fn point_by_point(sides: &mut [Side], order: Order, threshold: f64) -> Comparison {
    assert!(sides.len() >= 2, "a comparison needs a baseline and a candidate");
    let mut warnings = Vec::new();
    let paired = launches::arrange(sides, order, &mut warnings);
    warnings.extend(unstated::fill_in(sides));
    let mut notes = remarks::notes(sides);
    notes.extend(totals::add_up(sides));
    if hosts::align(sides) {
        notes.insert(0, MATCHED_BY_HOST.into());
    }
    let grid = Grid::new(sides);
    let configurations = Vec::from_iter(sides.iter().enumerate().map(|(index, _)| Configuration {
        mixed_points: differences::mixed_points(&grid, index),
        points_by_other_method: differences::points_by_other_method(&grid, index),
        ..grid.configuration(index)
    }));
    let (differences, mut doubts) = differences::find(sides, &grid);
    warnings.append(&mut doubts);
    warnings.extend(remarks::warnings(sides, &configurations, &grid));
    Comparison {
        warnings,
        notes,
        threshold,
        paired,
        host_names: HostNames::common(configurations.iter().map(|one| &one.host_names)),
        configurations,
        differences,
        comparisons: judge::judge(sides, &grid, paired, threshold),
        gaps: (0..sides.len()).flat_map(|side| grid.gaps(side)).collect(),
        ..Comparison::default()
    }
}
