//! Intervals that hold for all points and candidates at once.
//!
//! The largest |t| over all points is set against its distribution when the launches' labels are
//! exchanged, which assumes nothing about the noise and gains from points that move together.

use std::collections::HashMap;

use super::estimate::{Estimate, LEAST_VARIANCE, Logs, Moments, Ratio, student};
use super::outcome::MIN_LAUNCHES;
use super::strays;
use super::subsets::{DRAWS, Subsets};

/// The chance of any false `faster` or `slower` in a comparison. The promise is 5%; the margin is
/// for what is only approximate: several candidates, and the intervals of points that do differ.
const FALSE_ALARMS: f64 = 0.045;
/// The same where subsets are drawn, which itself moves the chance by about 0.003.
const FALSE_ALARMS_IF_DRAWN: f64 = 0.04;

/// `differences` has, for each point of each candidate, the log ratio in each of the same blocks.
pub fn paired(differences: &[Logs]) -> Vec<Option<Estimate>> {
    let estimate = |logs: &Logs| {
        let (core, strays) = strays::from_pairs(logs);
        let ratio = |logs: &Logs| Moments::of(logs).map(Ratio::paired);
        let estimate = ratio(logs).zip(ratio(&core)).map(|(a, b)| Estimate::new(a, b, strays));
        (core, estimate)
    };
    let (cores, mut estimates): (Vec<_>, Vec<_>) = differences.iter().map(estimate).unzip();
    let subsets = Subsets::sign_changes(differences.first().map_or(0, Vec::len));
    let mut family = testable(&cores, &mut estimates);
    let level = if subsets.count < DRAWS { FALSE_ALARMS } else { FALSE_ALARMS_IF_DRAWN };
    let exact = step_down(&family, level, |logs| signed_t(logs, 0.0, &subsets));
    // That bound is right for points that do not differ. The interval of one that does needs the
    // distribution of t around its true speedup, for which its mean stands in.
    let mut largest = Vec::new();
    for (logs, estimate) in &family {
        raise(&mut largest, signed_t(logs, estimate.core.mean, &subsets));
    }
    // Six residuals say little about their own tail, so Student's t for one point is the floor.
    set_critical_values(&mut family, exact.max(bound(largest, level)), level);
    estimates
}

/// One of `candidates` against the baseline. `points` has the two sides' launches for each point.
pub fn unpaired(points: &[[Logs; 2]], candidates: usize) -> Vec<Option<Estimate>> {
    let ratio = |[a, b]: &[Logs; 2]| Some(Ratio::unpaired(Moments::of(a)?, Moments::of(b)?));
    let estimate = |sides: &[Logs; 2]| {
        let (core, strays) = strays::from_sides(sides.each_ref());
        let estimate = ratio(sides).zip(ratio(&core)).map(|(a, b)| Estimate::new(a, b, strays));
        (core, estimate)
    };
    let (cores, mut estimates): (Vec<_>, Vec<_>) = points.iter().map(estimate).unzip();
    let (first, second) = points.first().map_or((0, 0), |[a, b]| (a.len(), b.len()));
    let subsets = Subsets::relabellings(first, second);
    let level = FALSE_ALARMS_IF_DRAWN / candidates as f64;
    let mut family = testable(&cores, &mut estimates);
    let exact = step_down(&family, level, |[a, b]| relabelled_t(a, b, &subsets));
    // Sides whose noise differs cannot be exchanged. Student with Bonferroni holds for those.
    let each = level / family.len() as f64;
    set_critical_values(&mut family, exact, each);
    estimates
}

/// Gives each point `shared`, or its own two-sided t at `level` if that is more.
fn set_critical_values<P>(family: &mut [(&P, &mut Estimate)], shared: f64, level: f64) {
    let mut own = HashMap::new();
    for (_, estimate) in family {
        let launches = estimate.core.launches;
        let own = own.entry(launches).or_insert_with(|| student(launches, level / 2.0));
        estimate.critical_value = Some(shared.max(*own));
    }
}

/// The points with enough launches, by rising |t|.
fn testable<'a, P>(
    points: &'a [P],
    estimates: &'a mut [Option<Estimate>],
) -> Vec<(&'a P, &'a mut Estimate)> {
    let known = points.iter().zip(estimates).filter_map(|(point, e)| Some((point, e.as_mut()?)));
    let mut family: Vec<_> = known.filter(|(_, e)| e.all.launches >= MIN_LAUNCHES).collect();
    family.sort_by(|a, b| a.1.core.t().total_cmp(&b.1.core.t()));
    family
}

/// The |t| that a point must exceed. Points that exceed it are left out of the maximum, from the
/// top down (Westfall and Young), so that one plain difference does not hide the others.
fn step_down<P>(
    family: &[(&P, &mut Estimate)],
    level: f64,
    exchanged: impl Fn(&P) -> Vec<f64>,
) -> f64 {
    let mut largest = Vec::new();
    let mut kept = Vec::new();
    for (point, _) in family {
        let t = exchanged(point);
        let observed = t[0] * (1.0 - ROUNDING);
        raise(&mut largest, t);
        if largest.iter().filter(|&&t| t >= observed).count() > allowed(&largest, level) {
            kept.clone_from(&largest);
        }
    }
    bound(kept, level) * (1.0 + ROUNDING)
}

/// Equal statistics that were summed in another order must still count as equal.
const ROUNDING: f64 = 1e-6;

fn raise(largest: &mut Vec<f64>, t: Vec<f64>) {
    largest.resize(t.len(), 0.0);
    largest.iter_mut().zip(t).for_each(|(largest, t)| *largest = largest.max(t));
}

fn allowed(largest: &[f64], level: f64) -> usize {
    (level * largest.len() as f64) as usize
}

/// The least value that no more than `level` of `largest` exceed.
fn bound(mut largest: Vec<f64>, level: f64) -> f64 {
    let above = allowed(&largest, level);
    if largest.is_empty() {
        return 0.0;
    }
    *largest.select_nth_unstable_by(above, |a, b| b.total_cmp(a)).1
}

/// |t| of `logs - centre` under each change of signs.
fn signed_t(logs: &Logs, centre: f64, subsets: &Subsets) -> Vec<f64> {
    let count = logs.iter().flatten().count() as f64;
    let values: Vec<f64> = logs.iter().map(|log| log.map_or(0.0, |log| log - centre)).collect();
    let total: f64 = values.iter().sum();
    let squares: f64 = values.iter().map(|value| value * value).sum();
    let mut sums = subsets.sums(&values);
    for sum in &mut sums {
        let (mean, variance) = mean_and_its_variance(count, total - 2.0 * *sum, squares);
        *sum = mean.abs() / (variance + LEAST_VARIANCE).sqrt();
    }
    sums
}

/// Welch's |t| under each relabelling of the launches.
fn relabelled_t(first: &Logs, second: &Logs, subsets: &Subsets) -> Vec<f64> {
    // Around one of the values, the sums of squares lose no digits.
    let centre = first.iter().flatten().next().copied().unwrap_or(0.0);
    let [(counts, count), (sums, sum), (squares, square)] = [0, 1, 2].map(|power| {
        let term = |log: &Option<f64>| log.map_or(0.0, |log| (log - centre).powi(power));
        let terms: Vec<f64> = first.iter().chain(second).map(term).collect();
        (subsets.sums(&terms), terms.iter().sum::<f64>())
    });
    let t = |((&n, &s), &q): ((&f64, &f64), &f64)| {
        if n.min(count - n) < 2.0 {
            return 0.0;
        }
        let a = mean_and_its_variance(n, s, q);
        let b = mean_and_its_variance(count - n, sum - s, square - q);
        (a.0 - b.0).abs() / (a.1 + b.1 + LEAST_VARIANCE).sqrt()
    };
    counts.iter().zip(&sums).zip(&squares).map(t).collect()
}

#[inline]
fn mean_and_its_variance(count: f64, sum: f64, squares: f64) -> (f64, f64) {
    let mean = sum / count;
    (mean, (squares - sum * mean).max(0.0) / (count * (count - 1.0)))
}
