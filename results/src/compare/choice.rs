//! Which of the best configurations to recommend: a change from the baseline needs a reason.

use super::design::Variable;
use super::effects;
use super::tuning::{Effect, Influence, Rank};

/// The baseline unless it was beaten. Otherwise the fastest that beats it, with each variable that
/// was not shown to matter put back to its first value, as far as that is among the best too.
pub fn choose(
    ranking: &[Rank],
    names: &[&str],
    matrix: &[Variable],
    effects: &[Effect],
) -> Option<usize> {
    let side = |rank: &Rank| names.iter().position(|&name| name == rank.configuration);
    let best = ranking.iter().filter(|rank| rank.best);
    if best.clone().any(|rank| side(rank) == Some(0)) {
        return Some(0);
    }
    let winners = best.clone().filter(|rank| rank.ci_low > Some(1.0));
    let winners = Vec::from_iter(winners.filter_map(side));
    let mut chosen = winners.first().copied().or_else(|| best.filter_map(side).next())?;
    for (index, variable) in matrix.iter().enumerate() {
        let matters = |effect: &Effect| {
            effect.variable == variable.name && effect.influence == Influence::Matters
        };
        let cells = effects::cells(matrix, index, names.len()).concat();
        let plainer =
            cells.into_iter().find(|&[first, other]| other == chosen && winners.contains(&first));
        if let Some([first, _]) = plainer.filter(|_| !effects.iter().any(matters)) {
            chosen = first;
        }
    }
    Some(chosen)
}
