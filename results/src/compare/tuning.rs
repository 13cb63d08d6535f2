//! What a comparison says about choosing among its configurations.

use serde::Serialize;

use crate::Unit;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tuning {
    /// The best first. Empty if the configurations share no point.
    pub ranking: Vec<Rank>,
    /// The points behind the ranking.
    pub ranked_points: usize,
    /// The configuration to use: the baseline, unless it was beaten.
    pub choice: Option<String>,
    /// Lines for a shell that give the choice.
    pub paste: Vec<String>,
    /// Empty unless another configuration beats the choice at some size.
    pub best_by_size: Vec<SizeRange>,
    /// One for each variable of a matrix.
    pub effects: Vec<Effect>,
    /// The launches that chose the finalists.
    pub screening_launches: usize,
    /// One of those crashed, was cut short or got a wrong answer.
    pub screening_failed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rank {
    pub configuration: String,
    /// Over the baseline, as a geometric mean over the points. `None` if either lacks some of them.
    pub speedup: Option<f64>,
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
    /// It has no fault, and no other is shown to beat it.
    pub best: bool,
    /// Those behind `speedup`.
    pub launches: usize,
    /// It was dropped before the verdicts, and its speedup is from the screening.
    pub screened_out: bool,
    /// Why it cannot be recommended, such as `failed in 2 launches`.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SizeRange {
    pub benchmark: String,
    pub unit: Unit,
    pub min_size: u64,
    pub max_size: u64,
    pub configuration: String,
    /// Over the baseline, within the range.
    pub speedup: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Influence {
    /// It changes the speed on average, at some size, or beside some values of the other variables.
    Matters,
    /// Nowhere does it, and its average is shown to be within the threshold.
    None,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Effect {
    pub variable: String,
    pub influence: Influence,
    pub first_value: String,
    /// Each of the others against the first.
    pub values: Vec<ValueEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueEffect {
    pub value: String,
    pub influence: Influence,
    /// On average over the points and the other variables.
    pub speedup: Option<f64>,
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
    /// The largest change that was shown at one size or in one configuration.
    pub most_speedup: Option<f64>,
    pub most_where: Option<String>,
}
