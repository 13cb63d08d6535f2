//! What each variable of a matrix does.
//!
//! A value is set against the variable's first one in each cell, which is one combination of the other
//! variables. Only launches of the same round or block meet, and every cell counts alike.

use bench_defs::size;

use super::design::Variable;
use super::estimate::ONE_SIDED;
use super::scores::{Noise, Score, Scores};
use super::tuning::{Effect, Influence, ValueEffect};

/// The chance that any variable is said to matter, if none does.
const FALSE_ALARMS: f64 = 0.04;

/// Two sides that differ only in one variable: the one with its first value, and another.
pub type Cell = [usize; 2];

/// The logarithm of a speedup, and how far from it the truth may lie.
#[derive(Clone, Copy)]
struct Contrast {
    mean: f64,
    margin: f64,
    /// The size of `mean` without the pair that adds the most to it, which may be a stray.
    firm_size: f64,
}

/// For each later value of the variable, its cells. `sides` counts all configurations.
pub fn cells(matrix: &[Variable], variable: usize, sides: usize) -> Vec<Vec<Cell>> {
    let product = |variables: &[Variable]| variables.iter().map(|v| v.values.len()).product();
    let all: usize = product(matrix);
    let stride: usize = product(&matrix[variable + 1..]);
    let values = matrix[variable].values.len();
    let firsts = (0..all).filter(|index| (index / stride).is_multiple_of(values));
    let firsts = firsts.map(|index| sides - all + index);
    let of_value = |value| firsts.clone().map(|first| [first, first + value * stride]).collect();
    (1..values).map(of_value).collect()
}

pub fn find(matrix: &[Variable], names: &[&str], scores: &Scores, threshold: f64) -> Vec<Effect> {
    let cells = Vec::from_iter((0..matrix.len()).map(|index| cells(matrix, index, names.len())));
    let tests: usize =
        cells.iter().flatten().map(|cells| 1 + scores.slices.len() + cells.len()).sum();
    let tail = FALSE_ALARMS / 2.0 / tests as f64;
    let effect = |(variable, cells): (&Variable, &Vec<Vec<Cell>>)| {
        let of_value = |(value, cells): (&String, &Vec<Cell>)| {
            value_effect(value, cells, names, scores, tail, threshold)
        };
        let values = Vec::from_iter(variable.values[1..].iter().zip(cells).map(of_value));
        let any = |influence| values.iter().any(|value| value.influence == influence);
        let found = [Influence::Matters, Influence::Unknown].into_iter().find(|&one| any(one));
        Effect {
            variable: variable.name.clone(),
            first_value: variable.values[0].clone(),
            influence: found.unwrap_or(Influence::None),
            values,
        }
    };
    matrix.iter().zip(&cells).filter(|(_, cells)| !cells.is_empty()).map(effect).collect()
}

fn value_effect(
    value: &str,
    cells: &[Cell],
    names: &[&str],
    scores: &Scores,
    tail: f64,
    threshold: f64,
) -> ValueEffect {
    let overall = |cells: &[Cell], tail| contrast(&scores.overall, cells, tail);
    // An average can hide a gain at one size or in one cell, so each is looked at too.
    let by_size = scores.slices.iter().filter(|_| scores.slices.len() > 1).map(|slice| {
        let place = format!("in {} at {}", slice.benchmark, size::format(slice.size_bytes));
        (contrast(&slice.scores, cells, tail), place)
    });
    let noise = noise(&scores.overall, cells);
    let by_cell = cells.iter().filter(|_| cells.len() > 1).map(|&cell| {
        let found = noise.as_ref().and_then(|noise| against(&scores.overall, &[cell], noise, tail));
        (found, format!("as {}", names[cell[1]]))
    });
    let is_shown = |found: &Contrast| found.firm_size > found.margin.max(threshold.ln_1p());
    let places = by_size.chain(by_cell).filter_map(|(found, place)| Some((found?, place)));
    let shown = places.filter(|(found, _)| is_shown(found));
    let most = shown.max_by(|a, b| a.0.mean.abs().total_cmp(&b.0.mean.abs()));
    let average = overall(cells, tail);
    let is_whole = cells.iter().flatten().all(|&side| scores.faults[side].is_none());
    let is_small = |found: Contrast| found.mean.abs() + found.margin <= threshold.ln_1p();
    let influence = if most.is_some() || average.as_ref().is_some_and(is_shown) {
        Influence::Matters
    } else if is_whole && overall(cells, ONE_SIDED).is_some_and(is_small) {
        Influence::None
    } else {
        Influence::Unknown
    };
    ValueEffect {
        value: value.into(),
        influence,
        speedup: average.map(|found| found.mean.exp()),
        ci_low: average.map(|found| (found.mean - found.margin).exp()),
        ci_high: average.map(|found| (found.mean + found.margin).exp()),
        most_speedup: most.as_ref().map(|(found, _)| found.mean.exp()),
        most_where: most.map(|(_, place)| place),
    }
}

fn noise(scores: &[Score], cells: &[Cell]) -> Option<Noise> {
    Noise::of(cells.iter().flatten().map(|&side| &scores[side]))
}

fn contrast(scores: &[Score], cells: &[Cell], tail: f64) -> Option<Contrast> {
    against(scores, cells, &noise(scores, cells)?, tail)
}

/// `None` if in no cell both sides have figures from two blocks.
fn against(scores: &[Score], cells: &[Cell], noise: &Noise, tail: f64) -> Option<Contrast> {
    let of_cell = |&[first, other]: &Cell| {
        let pairs = scores[first].logs.iter().zip(&scores[other].logs);
        Vec::from_iter(pairs.filter_map(|(&first, &other)| Some(other? - first?)))
    };
    let known = Vec::from_iter(cells.iter().map(of_cell).filter(|ratios| ratios.len() > 1));
    let count = Some(known.len() as f64).filter(|&count| count > 0.0)?;
    let average = |ratios: &[f64]| ratios.iter().sum::<f64>() / ratios.len() as f64;
    let mean = known.iter().map(|ratios| average(ratios)).sum::<f64>() / count;
    let pulls = known.iter().flat_map(|ratios| {
        let middle = average(ratios);
        ratios.iter().map(move |ratio| (ratio - middle) / (ratios.len() - 1) as f64 / count)
    });
    let firm_size = mean.abs() - pulls.map(|pull| pull * mean.signum()).fold(0.0, f64::max);
    let variance =
        known.iter().map(|ratios| 2.0 / ratios.len() as f64).sum::<f64>() / count.powi(2);
    Some(Contrast { mean, margin: noise.margin(variance, tail), firm_size })
}
