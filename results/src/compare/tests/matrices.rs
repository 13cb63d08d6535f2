//! Seeded matrices, screened and judged as a campaign does it. `--nocapture` prints the rates, and
//! `SIMULATE=10` runs ten times as many.

use super::*;
use crate::compare::screening::{self, Step};
use crate::compare::simulations::{normal, scaled};

const LAUNCHES: usize = 10;
const WINNER: usize = 17;

/// A matrix with these numbers of values. `speed(configuration, point)` is a launch's figure.
fn tuned(shape: &[usize], points: usize, mut speed: impl FnMut(usize, usize) -> f64) -> Comparison {
    let like = flat("like", 1).launches.remove(0);
    let mut launch = |side: usize| {
        let mut report = Report { points: like.points[..points].to_vec(), ..like.clone() };
        (0..points).for_each(|point| report.points[point].value = Some(speed(side, point)));
        report
    };
    let empty = |side: usize| Side { name: side.to_string(), launches: Vec::new() };
    let mut sides = Vec::from_iter((0..shape.iter().product()).map(empty));
    let mut screened = sides.clone();
    let finalists = loop {
        match screening::next(screened.clone()) {
            Step::Round(round) => {
                round.into_iter().for_each(|s| screened[s].launches.push(launch(s)))
            }
            Step::Finals(finalists) => break finalists,
        }
    };
    for side in finalists {
        sides[side].launches = (0..LAUNCHES).map(|_| launch(side)).collect();
    }
    let variable = |(index, &values): (usize, &usize)| Variable {
        name: format!("V{index}"),
        values: (0..values).map(|value| value.to_string()).collect(),
    };
    let matrix = shape.iter().enumerate().map(variable).collect();
    let design = Design { matrix, screening: screened, ..Design::default() };
    compare_campaign(sides, Order::Blocks, DEFAULT_THRESHOLD, design)
}

fn launches_made(found: &Comparison) -> usize {
    found.tuning.screening_launches + found.configurations.len() * LAUNCHES
}

/// Matrices of 24 configurations under 3% noise, of which [`WINNER`] has `speedup`.
fn simulate(runs: usize, points: usize, speedup: f64, heavy_tails: bool) -> Vec<Comparison> {
    let mut random = Random::seed_from_u64(11);
    let mut speed = |side: usize, _| {
        let spread = if heavy_tails { -(1.0 - random.random::<f64>()).ln() } else { 1.0 };
        let noise = 0.03 * normal(&mut random) / spread.sqrt();
        noise.exp() * if side == WINNER { speedup } else { 1.0 }
    };
    println!(
        "{} matrices of {points} points, winner {speedup}, heavy tails {heavy_tails}",
        scaled(runs)
    );
    (0..scaled(runs)).map(|_| tuned(&[2, 3, 4], points, &mut speed)).collect()
}

fn share(all: &[Comparison], what: &str, test: impl Fn(&Comparison) -> bool) -> f64 {
    let share = all.iter().filter(|found| test(found)).count() as f64 / all.len() as f64;
    println!("    {what}: {share:.3}");
    share
}

#[test]
fn one_better_configuration_of_24_is_named_with_half_the_launches() {
    for (runs, points) in [(400, 1), (50, 4)] {
        let all = simulate(runs, points, 1.1, false);
        let is_named = |found: &Comparison| {
            let best = found.tuning.ranking.iter().filter(|rank| rank.best);
            best.map(|rank| &rank.configuration).eq([&WINNER.to_string()])
        };
        let is_cheap = |found: &Comparison| launches_made(found) <= 24 * LAUNCHES / 2;
        println!("    mean launches: {}", all.iter().map(launches_made).sum::<usize>() / all.len());
        share(&all, "named alone", is_named);
        assert!(share(&all, "and in 120 launches", |f| is_named(f) && is_cheap(f)) >= 0.9);
        // Luck that had reached the verdict would show as a speedup above the true one.
        let logs = all.iter().map(|found| (found.tuning.ranking[0].speedup.unwrap() / 1.1).ln());
        let bias = logs.sum::<f64>() / all.len() as f64;
        println!("    bias: {bias:.4}");
        assert!(bias.abs() < 0.003);
    }
}

#[test]
fn among_24_equal_configurations_a_winner_is_seldom_claimed() {
    for heavy_tails in [false, true] {
        let all = simulate(150, 1, 1.0, heavy_tails);
        let claims = |found: &Comparison| {
            let Tuning { choice, ranking, .. } = &found.tuning;
            choice.as_deref() != Some("0") || ranking.iter().any(|rank| rank.ci_low > Some(1.0))
        };
        let matters = |found: &Comparison| {
            found.tuning.effects.iter().any(|effect| effect.influence == Influence::Matters)
        };
        println!("    mean launches: {}", all.iter().map(launches_made).sum::<usize>() / all.len());
        assert!(share(&all, "a winner", claims) <= 0.05);
        assert!(share(&all, "a variable matters", matters) <= 0.05);
    }
}

fn quietly(shape: &[usize], speed: impl Fn(usize, usize) -> f64) -> Comparison {
    let mut random = Random::seed_from_u64(3);
    tuned(shape, 4, |side, point| speed(side, point) * (0.005 * normal(&mut random)).exp())
}

fn influences(found: &Comparison) -> Vec<Influence> {
    found.tuning.effects.iter().map(|effect| effect.influence).collect()
}

#[test]
fn each_variable_gets_its_own_effect_and_an_idle_one_is_named() {
    let found = quietly(&[3, 2], |side, _| [1.0, 1.0, 2.0, 2.01, 0.5, 0.5][side]);
    // The idle variable stays as it was.
    assert_eq!(
        (&*found.tuning.ranking[0].configuration, found.tuning.choice.as_deref()),
        ("3", Some("2"))
    );
    assert_eq!(influences(&found), [Influence::Matters, Influence::None]);
    for (value, truth) in found.tuning.effects[0].values.iter().zip([2.0, 0.5]) {
        assert!(value.ci_low < Some(truth) && value.ci_high > Some(truth), "{value:?}");
    }
    assert_eq!(found.idle_settings, ["V1"]);
    says(&found.summary, "V1 changed neither the path nor any figure");
    says(&found.summary, "cannot be told from it");
    says(&found.doubts(), "left 3 configurations without a verdict");
    assert!(shown(&found, Format::Table).contains("none, within 3%"));
}

#[test]
fn an_effect_that_an_average_hides_is_not_called_none() {
    let in_one_cell = quietly(&[2, 12], |side, _| if side == WINNER { 1.2 } else { 1.0 });
    assert_eq!(influences(&in_one_cell), [Influence::Matters; 2]);
    let both_ways = quietly(&[2, 2], |side, point| [1.0, [2.0, 2.0, 0.5, 0.5][point]][side / 2]);
    assert_eq!(influences(&both_ways), [Influence::Matters, Influence::None]);
}

#[test]
fn the_best_of_some_sizes_survives_although_it_loses_overall() {
    let speeds = [[1.0; 4], [2.0; 4], [0.5, 0.5, 3.0, 3.0], [0.7; 4]];
    let found = quietly(&[4], |side, point| speeds[side][point]);
    let ranges =
        found.tuning.best_by_size.iter().map(|r| (r.min_size, r.max_size, &*r.configuration));
    assert_eq!(Vec::from_iter(ranges), [(8, 64, "1"), (512, 4096, "2")]);
    let dropped = found.tuning.ranking.iter().filter(|rank| rank.screened_out);
    assert_eq!(Vec::from_iter(dropped.map(|rank| &rank.configuration)), ["3"]);
}

#[test]
fn luck_in_the_screening_does_not_reach_the_verdict() {
    let mut lucky = 2;
    let mut random = Random::seed_from_u64(3);
    let found = tuned(&[6], 1, |side, _| {
        lucky -= i32::from(side == 4);
        (0.005 * normal(&mut random)).exp() * if side == 4 && lucky >= 0 { 2.0 } else { 1.0 }
    });
    assert_eq!((found.configurations[1].name.as_str(), verdicts(&found)), ("4", "same".into()));
    assert_eq!(found.tuning.choice.as_deref(), Some("0"));
}

#[test]
fn one_stray_launch_drops_nobody() {
    let mut sides = Vec::from_iter((0..24).map(|side| flat(&"x".repeat(side + 1), 2)));
    sides[3].launches[0].points.iter_mut().for_each(|point| point.value = Some(0.1));
    sides[3].launches[1].points.iter_mut().for_each(|point| point.value = Some(1.1));
    assert_eq!(screening::next(sides), Step::Round((0..24).collect()));
}

/// The second variable has `speedup` at one point of the baseline's cell. Its other cell is noisy.
fn half_noisy(speedup: f64) -> Comparison {
    let mut random = Random::seed_from_u64(3);
    tuned(&[2, 2], 4, |side, point| {
        let noise = if side < 2 { 0.002 } else { 0.3 };
        (noise * normal(&mut random)).exp() * if (side, point) == (1, 0) { speedup } else { 1.0 }
    })
}

#[test]
fn a_variable_that_moved_one_points_verdict_is_not_called_idle() {
    let found = half_noisy(0.9);
    assert_eq!(
        (found.comparisons[0].verdict, influences(&found)[1]),
        (Verdict::Slower, Influence::Unknown)
    );
    assert!(!found.idle_settings.contains(&"V1".into()), "{:?}", found.summary);
}

#[test]
fn an_idle_variable_comes_with_the_effect_that_noise_could_hide() {
    let found = half_noisy(1.0);
    assert!(found.idle_settings.contains(&"V1".into()));
    says(&found.summary, "too noisy to rule out an effect of 1.");
    assert!(!quietly(&[2, 2], |_, _| 1.0).summary.concat().contains("noisy"));
}
