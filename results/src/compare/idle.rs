//! The settings that changed neither the path nor any figure.

use itertools::Itertools;

use super::design::Design;
use super::differences::kept_to_one_path;
use super::effects;
use super::grid::Grid;
use super::outcome::{Comparison, PointComparison, Verdict};
use super::tuning::{Influence, Tuning};
use crate::text::some_of;

/// `grid` has every configuration, and `comparison` the `finalists` among them.
pub fn find(
    comparison: &Comparison,
    design: &Design,
    grid: &Grid,
    finalists: &[usize],
) -> Vec<String> {
    let variables = idle_variables(comparison, design, grid, finalists);
    let settings = idle_settings(comparison, design, grid, finalists);
    variables.into_iter().chain(settings).unique().collect()
}

fn differs(point: &PointComparison) -> bool {
    matches!(point.verdict, Verdict::Faster | Verdict::Slower)
}

/// The variables of the matrix that were seen to do nothing.
fn idle_variables(
    comparison: &Comparison,
    design: &Design,
    grid: &Grid,
    finalists: &[usize],
) -> Vec<String> {
    let Tuning { ranking, effects, .. } = &comparison.tuning;
    // Without intervals, or with failures, a variable has not had its chance to show.
    if ranking.iter().any(|rank| rank.fault.is_some()) || ranking.iter().all(|r| r.ci_low.is_none())
    {
        return Vec::new();
    }
    // A point's own verdict may show what the effect, with its pooled noise, does not.
    let finals = finalists.iter().zip(&comparison.configurations);
    let differing = finals.filter(|(_, one)| comparison.points_of(one).iter().any(differs));
    let differing = Vec::from_iter(differing.map(|(&side, _)| [0, side]));
    let is_idle = |&index: &usize| {
        let mut effect = effects.iter().filter(|e| e.variable == design.matrix[index].name);
        let cells = effects::cells(&design.matrix, index, ranking.len()).concat();
        effect.any(|effect| effect.influence != Influence::Matters)
            && !cells.iter().any(|cell| differing.contains(cell))
            && cells.iter().all(|&[first, other]| kept_to_one_path(grid, first, other))
    };
    (0..design.matrix.len())
        .filter(is_idle)
        .map(|index| design.matrix[index].name.clone())
        .collect()
}

/// What sets a `[[config]]` apart from the baseline, if that was seen to do nothing.
fn idle_settings(
    comparison: &Comparison,
    design: &Design,
    grid: &Grid,
    finalists: &[usize],
) -> Vec<String> {
    let in_matrix: usize = design.matrix.iter().map(|variable| variable.values.len()).product();
    let named =
        design.recipes.len().saturating_sub(if design.matrix.is_empty() { 0 } else { in_matrix });
    let mut idle = Vec::new();
    for (&side, candidate) in finalists.iter().zip(&comparison.configurations).skip(1) {
        let points = comparison.points_of(candidate);
        let is_level = points.iter().all(|point| point.ci_low.is_some() && !differs(point));
        let mut ranking = comparison.tuning.ranking.iter();
        let rank = ranking.find(|rank| rank.configuration == candidate.name);
        let is_level_overall = rank.is_some_and(|rank| {
            rank.fault.is_none() && rank.ci_low <= Some(1.0) && rank.ci_high >= Some(1.0)
        });
        if side < named && is_level && is_level_overall && kept_to_one_path(grid, 0, side) {
            let usual = &design.recipes[0].settings;
            let own = design.recipes[side].settings.iter().filter(|one| !usual.contains(one));
            idle.extend(Some(some_of(own, 4)).filter(|words| !words.is_empty()));
        }
    }
    idle
}
