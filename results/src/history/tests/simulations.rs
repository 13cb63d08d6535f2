//! Seeded histories of 60 launches of 50 points with 3% noise. `--nocapture` prints the rates, and
//! `SIMULATE=10` runs ten times as many.

use rand::RngExt;

use super::*;
use crate::compare::simulations::scaled;

const LAUNCHES: usize = 60;
const POINTS: usize = 50;
const STEP_AT: usize = LAUNCHES - 5;

#[derive(Clone, Copy, Debug)]
enum Noise {
    Normal,
    /// Student's t with two degrees of freedom, whose variance is infinite.
    HeavyTails,
    /// Heavy tails that are the launch's, common to all its points.
    Shared,
}

/// The share of `runs` histories of which each of `tests` holds. The first `changed` points have
/// `speedup` in their last five launches.
fn shares<const N: usize>(
    runs: usize,
    noise: Noise,
    (changed, speedup): (usize, f64),
    tests: [fn(&History) -> bool; N],
) -> [f64; N] {
    let mut random = Random::seed_from_u64(7);
    let runs = scaled(runs);
    let mut counts = [0; N];
    for _ in 0..runs {
        let mut common = 0.0;
        let found = history(launches(LAUNCHES, POINTS, |launch, point| {
            let own = 0.03 * normal(&mut random);
            let heavy = own / (-(1.0 - random.random::<f64>()).ln()).sqrt();
            if point == 0 {
                common = heavy;
            }
            let log = match noise {
                Noise::Normal => own,
                Noise::HeavyTails => heavy,
                Noise::Shared => common + own / 3.0,
            };
            log.exp() * if point < changed && launch >= STEP_AT { speedup } else { 1.0 }
        }));
        counts.iter_mut().zip(tests).for_each(|(count, test)| *count += usize::from(test(&found)));
    }
    let shares = counts.map(|count| count as f64 / runs as f64);
    println!("{runs} histories, {noise:?}, {changed} points at {speedup}: {shares:.3?}");
    shares
}

fn has_change(history: &History) -> bool {
    !history.changes.is_empty()
}

fn passes_gate(history: &History) -> bool {
    history.objections.is_empty() && history.doubts.is_empty()
}

/// The first point has one change, within one launch of the truth.
fn is_placed(history: &History) -> bool {
    matches!(&history.series[0].levels[..], [_, after] if after.first_launch.abs_diff(STEP_AT) <= 1)
}

#[test]
fn steady_histories_seldom_get_any_change() {
    let [changed, passed] = shares(400, Noise::Normal, (0, 1.0), [has_change, passes_gate]);
    assert!(changed <= 0.05 && passed >= 0.9);
    for noise in [Noise::HeavyTails, Noise::Shared] {
        let [changed, _] = shares(400, noise, (0, 1.0), [has_change, passes_gate]);
        assert!(changed <= 0.05, "{noise:?}");
    }
}

#[test]
fn a_step_of_a_tenth_is_placed_within_one_launch() {
    for step in [(1, 1.1), (1, 0.9), (POINTS, 0.9)] {
        let [placed, passed] = shares(150, Noise::Normal, step, [is_placed, passes_gate]);
        assert!(placed >= 0.9 && (step.1 > 1.0 || passed <= 0.02), "{step:?}");
    }
}

#[test]
fn heavy_tails_do_not_hide_a_large_step() {
    assert!(shares(60, Noise::HeavyTails, (1, 0.7), [is_placed])[0] >= 0.9);
}
