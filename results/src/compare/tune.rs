//! From a design and all its launches to the ranking and what goes with it.

use std::mem::take;

use itertools::Itertools;

use super::design::Design;
use super::differences::kept_to_one_path;
use super::grid::Grid;
use super::launches::{Side, has_failed};
use super::outcome::{Comparison, Verdict};
use super::ranking::{self, Field};
use super::scores::Scores;
use super::tuning::{Influence, Tuning};
use super::{choice, effects, hosts, ranges, remarks};
use crate::Report;
use crate::text::some_of;

/// Completes `comparison`, which is that of `finals`: the launches of the `finalists`.
pub fn tune(
    comparison: &mut Comparison,
    finals: Vec<Side>,
    finalists: &[usize],
    mut design: Design,
) {
    let screening = take(&mut design.screening);
    let screening_launches = screening.iter().map(|side| side.launches.len()).sum();
    let screening_failed = screening.iter().flat_map(|side| &side.launches).any(has_failed);
    let rounds = screening.iter().map(|side| side.launches.len()).max().unwrap_or(0);
    comparison.warnings.extend(remarks::of_screening(&screening, &finals));
    let sides = if rounds == 0 { finals } else { joined(screening, rounds, finals, finalists) };
    let grid = Grid::new(&sides);
    let scores = Scores::new(&sides, &grid);
    let names = Vec::from_iter(sides.iter().map(|side| side.name.as_str()));
    let Comparison { paired, threshold, .. } = *comparison;
    let field = Field { names, scores: &scores, rounds, finalists, paired, threshold };
    let ranking = ranking::rank(&field);
    let effects = effects::find(&design.matrix, &field.names, &scores, threshold);
    let chosen = choice::choose(&ranking, &field.names, &design.matrix, &effects);
    let recipe = chosen.and_then(|side| design.recipes.get(side));
    comparison.tuning = Tuning {
        ranking,
        ranked_points: scores.points,
        choice: chosen.map(|side| field.names[side].into()),
        paste: recipe.map(|recipe| recipe.paste.clone()).unwrap_or_default(),
        best_by_size: chosen.map(|side| ranges::find(&field, side)).unwrap_or_default(),
        effects,
        screening_launches,
        screening_failed,
    };
    if scores.points > 0 && scores.points < measured_points(&grid, sides.len()) {
        comparison.notes.push(
            "The ranking leaves out the points that some launches lack. If a sweep stopped early, \
             give it -e or --sizes."
                .into(),
        );
    }
    let idle = [
        idle_variables(comparison, &design, &grid),
        idle_settings(comparison, &design, &grid, finalists),
    ];
    comparison.idle_settings = idle.concat().into_iter().unique().collect();
}

fn measured_points(grid: &Grid, sides: usize) -> usize {
    let is_measured =
        |&point: &usize| (0..sides).any(|side| grid.measured(side, point).next().is_some());
    (0..grid.keys.len()).filter(is_measured).count()
}

/// Each side's screening launches, and from `rounds` on its others.
fn joined(
    mut sides: Vec<Side>,
    rounds: usize,
    finals: Vec<Side>,
    finalists: &[usize],
) -> Vec<Side> {
    for (&side, mut last) in finalists.iter().zip(finals) {
        sides[side].launches.resize(rounds, Report { complete: true, ..Report::default() });
        sides[side].launches.append(&mut last.launches);
    }
    hosts::align(&mut sides);
    sides
}

/// The variables of the matrix that were seen to do nothing.
fn idle_variables(comparison: &Comparison, design: &Design, grid: &Grid) -> Vec<String> {
    let Tuning { ranking, effects, .. } = &comparison.tuning;
    // Without intervals, or with failures, a variable has not had its chance to show.
    if ranking.iter().any(|rank| rank.fault.is_some()) || ranking.iter().all(|r| r.ci_low.is_none())
    {
        return Vec::new();
    }
    let is_idle = |&index: &usize| {
        let mut effect = effects.iter().filter(|e| e.variable == design.matrix[index].name);
        let cells = effects::cells(&design.matrix, index, ranking.len()).concat();
        effect.any(|effect| effect.influence != Influence::Matters)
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
        let is_level = points.iter().all(|point| {
            point.ci_low.is_some() && matches!(point.verdict, Verdict::Same | Verdict::Inconclusive)
        });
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
