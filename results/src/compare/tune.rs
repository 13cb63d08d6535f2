//! From a design and all its launches to the ranking and what goes with it.

use std::mem::take;

use super::design::Design;
use super::grid::Grid;
use super::launches::{Side, has_failed};
use super::outcome::Comparison;
use super::ranking::{self, Field};
use super::scores::Scores;
use super::tuning::Tuning;
use super::{choice, effects, hosts, idle, ranges, remarks};
use crate::Report;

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
    comparison.idle_settings = idle::find(comparison, &design, &grid, finalists);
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
