//! Whether one configuration really beats another, judged across repeated launches.

mod differences;
mod estimate;
mod facts;
mod gate;
mod grid;
mod hosts;
mod inference;
mod judge;
mod launches;
pub(crate) mod names;
mod outcome;
mod remarks;
mod sentences;
#[cfg(test)]
mod simulations;
mod strays;
mod subsets;
#[cfg(test)]
mod tests;
mod unstated;

use self::grid::Grid;
pub use self::launches::{Order, Side, join};
pub use self::outcome::{
    Comparison, Configuration, DEFAULT_THRESHOLD, Difference, Gap, GapKind, Level, MIN_LAUNCHES,
    PointComparison, Verdict,
};

const MATCHED_BY_HOST: &str = "The launches place their ranks differently on the same hosts, so \
    pairs are matched by host. PEs are numbered as in the first launch on those hosts.";

/// Sets each later side against the first. The sides' names must differ.
pub fn compare(mut sides: Vec<Side>, order: Order, threshold: f64) -> Comparison {
    assert!(sides.len() >= 2, "a comparison needs a baseline and a candidate");
    let mut warnings = Vec::new();
    let paired = launches::arrange(&mut sides, order, &mut warnings);
    warnings.extend(unstated::fill_in(&mut sides));
    let mut notes = remarks::notes(&sides);
    if hosts::align(&mut sides) {
        notes.insert(0, MATCHED_BY_HOST.into());
    }
    let grid = Grid::new(&sides);
    let configurations = Vec::from_iter(sides.iter().enumerate().map(|(index, _)| Configuration {
        mixed_points: differences::mixed_points(&grid, index),
        points_by_other_method: differences::points_by_other_method(&grid, index),
        ..grid.configuration(index)
    }));
    let (differences, mut doubts) = differences::find(&sides, &grid);
    warnings.append(&mut doubts);
    warnings.extend(remarks::warnings(&sides, &configurations, &grid));
    let mut comparison = Comparison {
        summary: Vec::new(),
        warnings,
        notes,
        threshold,
        paired,
        configurations,
        differences,
        comparisons: judge::judge(&sides, &grid, paired, threshold),
        gaps: (0..sides.len()).flat_map(|side| grid.gaps(side)).collect(),
    };
    comparison.summary = sentences::summary(&comparison);
    comparison
}
