//! One figure for a whole launch: the mean logarithm of its speeds at the points that all share.

use super::estimate::{Estimate, Logs, Moments, Rounding, student};
use super::grid::Grid;
use super::inference;
use super::launches::{Side, has_failed};
use super::names::launches;
use crate::{Unit, group_by, text};

/// A side's figure in each of its launches. More is better.
#[derive(Clone, Default)]
pub struct Score {
    pub logs: Logs,
    /// The most that printing can have moved it.
    rounding: f64,
}

impl Score {
    pub fn mean(&self) -> Option<f64> {
        Moments::of(&self.logs).map(|moments| moments.mean)
    }

    pub fn count(&self) -> usize {
        self.logs.iter().flatten().count()
    }

    /// Its launches before `launch`, and the rest.
    pub fn split_at(&self, launch: usize) -> (Self, Self) {
        let (before, after) = self.logs.split_at(launch.min(self.logs.len()));
        let part = |logs: &[Option<f64>]| Self { logs: logs.to_vec(), rounding: self.rounding };
        (part(before), part(after))
    }
}

/// The points of one benchmark at one size.
pub struct Slice {
    pub benchmark: String,
    pub unit: Unit,
    pub size_bytes: u64,
    /// By side.
    pub scores: Vec<Score>,
}

pub struct Scores {
    /// By side, why it cannot be recommended.
    pub faults: Vec<Option<String>>,
    /// How many points every launch of every side without a fault has.
    pub points: usize,
    /// By side.
    pub overall: Vec<Score>,
    /// Benchmark by benchmark, in rising size.
    pub slices: Vec<Slice>,
}

impl Scores {
    pub fn new(sides: &[Side], grid: &Grid) -> Self {
        let faults = Vec::from_iter(sides.iter().map(fault));
        let sound = Vec::from_iter((0..sides.len()).filter(|&side| faults[side].is_none()));
        let always_has = |side: usize, point: usize| {
            let made = sides[side].launches.iter().filter(|launch| !launch.points.is_empty());
            grid.measured(side, point).count() == made.count()
        };
        let is_shared = |point: &usize| sound.iter().all(|&side| always_has(side, *point));
        let shared = (0..grid.keys.len()).filter(is_shared).filter(|_| !sound.is_empty());
        let shared = Vec::from_iter(shared);
        let scores = |points: &[usize]| {
            Vec::from_iter((0..sides.len()).map(|side| score(grid, side, points)))
        };
        let mut slices = Vec::new();
        let curve = |&point: &usize| (&grid.keys[point].0.benchmark, grid.keys[point].1);
        for ((benchmark, unit), mut points) in group_by(shared.iter().copied(), curve) {
            let size = |point: &usize| grid.keys[*point].0.size_bytes;
            points.sort_by_key(size);
            slices.extend(points.chunk_by(|a, b| size(a) == size(b)).map(|points| Slice {
                benchmark: benchmark.clone(),
                unit,
                size_bytes: size(&points[0]),
                scores: scores(points),
            }));
        }
        Self { faults, points: shared.len(), overall: scores(&shared), slices }
    }
}

fn fault(side: &Side) -> Option<String> {
    let mut points = side.launches.iter().flat_map(|launch| &launch.points);
    match side.launches.iter().filter(|launch| has_failed(launch)).count() {
        0 if points.any(|point| text::value(point).is_some()) => None,
        0 => Some("measured nothing".into()),
        failed => Some(format!("failed in {}", launches(failed))),
    }
}

/// A launch that lacks any of the points has no figure.
fn score(grid: &Grid, side: usize, points: &[usize]) -> Score {
    let share = 1.0 / points.len() as f64;
    let mut total: Option<Logs> = None;
    let mut rounding = 0.0;
    for &point in points {
        let Some(logs) = grid.logs(side, point) else { return Score::default() };
        let weight = if grid.keys[point].1 == Unit::Microseconds { -share } else { share };
        let sums = total.get_or_insert_with(|| vec![Some(0.0); logs.len()]);
        for (sum, log) in sums.iter_mut().zip(logs) {
            *sum = sum.zip(log).map(|(sum, log)| sum + weight * log);
        }
        rounding += share * grid.rounding(side, point).down;
    }
    Score { logs: total.unwrap_or_default(), rounding }
}

/// For each pair, the second against the first, with intervals that hold for all pairs at once.
/// Within a group, all pairs are of the same two sides.
pub fn estimates(groups: &[Vec<[&Score; 2]>], paired: bool) -> Vec<Option<Estimate>> {
    let pairs = groups.concat();
    let mut estimates = if paired {
        let blocks = pairs.iter().flatten().map(|score| score.logs.len()).max().unwrap_or(0);
        let at = |score: &Score, block: usize| *score.logs.get(block)?;
        let ratios = |&[first, second]: &[&Score; 2]| {
            (0..blocks).map(|block| Some(at(second, block)? - at(first, block)?)).collect()
        };
        inference::paired(&Vec::from_iter(pairs.iter().map(ratios)))
    } else {
        let of_group = |group: &Vec<[&Score; 2]>| {
            let logs = group.iter().map(|pair| pair.map(|score| score.logs.clone()));
            inference::unpaired(&Vec::from_iter(logs), groups.len())
        };
        groups.iter().flat_map(of_group).collect()
    };
    for (estimate, [first, second]) in estimates.iter_mut().zip(pairs) {
        let most = first.rounding + second.rounding;
        estimate.iter_mut().for_each(|one| one.rounding = Rounding { down: most, up: most });
    }
    estimates
}

/// How much launches of one configuration differ, pooled over several configurations.
pub struct Noise {
    deviation: f64,
    degrees_of_freedom: usize,
}

impl Noise {
    /// `None` if no configuration has two launches.
    pub fn of<'a>(scores: impl IntoIterator<Item = &'a Score>) -> Option<Self> {
        let mut squares = 0.0;
        let mut degrees_of_freedom = 0;
        for moments in scores.into_iter().filter_map(|score| Moments::of(&score.logs)) {
            squares += moments.variance * (moments.count - 1) as f64;
            degrees_of_freedom += moments.count - 1;
        }
        let deviation = (squares / degrees_of_freedom as f64).sqrt();
        (degrees_of_freedom > 0).then_some(Self { deviation, degrees_of_freedom })
    }

    /// What a figure with `variance` times that of one launch exceeds by chance with probability `tail`.
    pub fn margin(&self, variance: f64, tail: f64) -> f64 {
        student(self.degrees_of_freedom + 1, tail) * self.deviation * variance.sqrt()
    }
}
