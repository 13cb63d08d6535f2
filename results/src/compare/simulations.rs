//! Seeded simulations of whole campaigns. `--nocapture` prints the rates, and `SIMULATE=10`
//! runs ten times as many.

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::estimate::{Estimate, Logs};
use super::inference;
use super::outcome::{DEFAULT_THRESHOLD, Verdict};

#[derive(Clone, Copy, Debug)]
enum Noise {
    Normal,
    /// Student's t with two degrees of freedom, whose variance is infinite.
    HeavyTails,
    /// Now and then a launch is much slower at a point, and never faster.
    Skewed,
    /// One launch in six is 1.5 times slower at a point, as on another core or path.
    TwoSpeeds,
    /// The machine slows by 2% a launch, and wanders as well.
    Drift,
    /// Most of the noise is the launch's, common to all its points.
    Shared,
    /// Values are printed to two digits, so many agree exactly.
    Rounded,
    /// Stretches of 60 real launches of one of two configurations, in their order.
    Recorded(&'static str),
}

const SHARED_MEMORY: Noise = Noise::Recorded("shared-memory");
const TCP: Noise = Noise::Recorded("tcp");

#[derive(Clone, Copy, Debug)]
struct Campaign {
    noise: Noise,
    configurations: usize,
    launches: usize,
    points: usize,
    /// The first `changed` points of the first candidate are `speedup` times the baseline's.
    changed: usize,
    speedup: f64,
    /// The chance that a launch has no value for a point.
    lost: f64,
    /// Unpaired, the baseline keeps this many launches, and its noise is this many times the rest's.
    unpaired: Option<(usize, f64)>,
}

const PLAIN: Campaign = Campaign {
    noise: Noise::Normal,
    configurations: 2,
    launches: 10,
    points: 50,
    changed: 0,
    speedup: 1.1,
    lost: 0.0,
    unpaired: None,
};

#[derive(Debug)]
struct Rates {
    /// Campaigns with any `faster` or `slower` at a point that did not change.
    false_alarms: f64,
    /// Changed points that were called `faster`.
    found: f64,
    /// Campaigns in which every interval held its true speedup.
    covered: f64,
}

pub fn normal(random: &mut Random) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

pub fn scaled(runs: usize) -> usize {
    runs * std::env::var("SIMULATE").map_or(1, |n| n.parse().unwrap())
}

pub fn recorded(configuration: &str) -> Vec<f64> {
    let rows = include_str!("../../tests/sixty-identical-launches.csv").lines();
    let rows = rows.filter(|row| row.split(',').next() == Some(configuration));
    rows.map(|row| row.rsplit(',').next().unwrap().parse::<f64>().unwrap().ln()).collect()
}

impl Campaign {
    /// The noise of each point in each launch, in the order of time.
    fn timeline(&self, recorded: &[f64], random: &mut Random) -> Vec<Vec<f64>> {
        let slots = self.configurations * self.launches;
        let common: Vec<f64> = (0..slots).map(|_| 0.03 * normal(random)).collect();
        let point = |_| {
            let start = random.random_range(0..60);
            let mut wander = 0.0;
            let noise = |slot: usize| {
                let own = 0.03 * normal(random);
                let exponential = -(1.0 - random.random::<f64>()).ln();
                wander += common[slot];
                match self.noise {
                    Noise::Normal => own,
                    Noise::HeavyTails => own / exponential.sqrt(),
                    Noise::Skewed => own / 10.0 - 0.1 * exponential.powi(2),
                    Noise::TwoSpeeds if exponential > 6f64.ln() => own / 3.0 - 1.5f64.ln(),
                    Noise::TwoSpeeds => own / 3.0,
                    Noise::Drift => own / 3.0 + wander - 0.02 * slot as f64,
                    Noise::Shared => own / 5.0 + common[slot],
                    Noise::Rounded => (10.5 * own.exp()).round().ln(),
                    Noise::Recorded(_) => recorded[(start + slot) % recorded.len()],
                }
            };
            (0..slots).map(noise).collect()
        };
        (0..self.points).map(point).collect()
    }

    fn estimates(&self, recorded: &[f64], random: &mut Random) -> Vec<Option<Estimate>> {
        let timeline = self.timeline(recorded, random);
        let mut sides = vec![vec![Logs::new(); self.points]; self.configurations];
        let mut order: Vec<usize> = (0..self.configurations).collect();
        for block in 0..self.launches {
            order.shuffle(random);
            for (place, &side) in order.iter().enumerate() {
                for (point, noise) in timeline.iter().enumerate() {
                    let change = if side == 1 && point < self.changed { self.speedup } else { 1.0 };
                    let log = noise[block * self.configurations + place] + change.ln();
                    sides[side][point].push((!random.random_bool(self.lost)).then_some(log));
                }
            }
        }
        let (baseline, candidates) = sides.split_first_mut().unwrap();
        let Some((launches, scale)) = self.unpaired else {
            let difference = |(a, b): (&Logs, &Logs)| {
                a.iter().zip(b).map(|(&a, &b)| Some(b? - a?)).collect::<Logs>()
            };
            let points = candidates.iter().flat_map(|candidate| baseline.iter().zip(candidate));
            return inference::paired(&points.map(difference).collect::<Vec<_>>());
        };
        for logs in baseline.iter_mut() {
            logs.truncate(launches);
            logs.iter_mut().flatten().for_each(|log| *log *= scale);
        }
        let against = |candidate: &Vec<Logs>| {
            let points = baseline.iter().zip(candidate).map(|(a, b)| [a.clone(), b.clone()]);
            inference::unpaired(&Vec::from_iter(points), candidates.len())
        };
        candidates.iter().flat_map(against).collect()
    }

    fn rates(&self, campaigns: usize) -> Rates {
        let mut random = Random::seed_from_u64(5);
        let recorded = if let Noise::Recorded(name) = self.noise { recorded(name) } else { vec![] };
        let campaigns = scaled(campaigns);
        let mut false_alarms = 0;
        let mut found = 0;
        let mut covered = 0;
        for _ in 0..campaigns {
            let estimates = self.estimates(&recorded, &mut random);
            let (changed, unchanged) = estimates.split_at(self.changed);
            let verdict = |e: &Estimate| e.verdict(DEFAULT_THRESHOLD);
            let hold = |estimates: &[Option<Estimate>], truth: f64| {
                let mut intervals = estimates.iter().flatten().filter_map(Estimate::interval);
                intervals.all(|(low, high)| low <= truth && truth <= high)
            };
            // Counted by the interval, so that `same` coming first hides no false alarm.
            false_alarms += usize::from(!hold(unchanged, 0.0));
            found += changed.iter().flatten().filter(|e| verdict(e) == Verdict::Faster).count();
            covered += usize::from(hold(unchanged, 0.0) && hold(changed, self.speedup.ln()));
        }
        let share = |count: usize| count as f64 / campaigns as f64;
        let rates = Rates {
            false_alarms: share(false_alarms),
            found: share(found) / self.changed.max(1) as f64,
            covered: share(covered),
        };
        println!("{self:?}\n    {campaigns} campaigns: {rates:.4?}");
        rates
    }
}

#[test]
fn identical_configurations_seldom_get_any_verdict() {
    for noise in [Noise::Normal, Noise::HeavyTails, Noise::Drift, SHARED_MEMORY, TCP] {
        assert!(Campaign { noise, ..PLAIN }.rates(1500).false_alarms <= 0.05, "{noise:?}");
    }
}

#[test]
fn a_tenth_is_found_under_3_percent_noise_and_the_intervals_hold() {
    for changed in [1, 50] {
        let rates = Campaign { changed, ..PLAIN }.rates(1500);
        assert!(rates.found >= 0.90 && rates.covered >= 0.94, "{rates:?}");
    }
}

#[test]
fn intervals_hold_around_large_differences() {
    for noise in [Noise::HeavyTails, Noise::Shared, SHARED_MEMORY] {
        let rates = Campaign { noise, changed: 25, speedup: 100.0, ..PLAIN }.rates(500);
        assert!(rates.found >= 0.99 && rates.covered >= 0.94, "{noise:?} {rates:?}");
    }
}

#[test]
fn points_that_move_together_cost_little_power() {
    let together = Campaign { noise: Noise::Shared, changed: 50, speedup: 1.06, ..PLAIN };
    assert!(together.rates(200).found >= 0.8);
}

#[test]
fn other_designs_keep_the_promise() {
    let small = Campaign { points: 10, ..PLAIN };
    for campaign in [
        Campaign { launches: 6, ..small },
        Campaign { launches: 6, points: 1, changed: 1, ..small },
        Campaign { launches: 16, points: 3, noise: Noise::Drift, ..small },
        Campaign { noise: Noise::Rounded, ..small },
        Campaign { noise: Noise::TwoSpeeds, ..small },
        Campaign { noise: Noise::TwoSpeeds, launches: 6, ..small },
        Campaign { configurations: 5, ..small },
        Campaign { configurations: 5, noise: Noise::Skewed, ..small },
        Campaign { configurations: 5, launches: 6, noise: Noise::Skewed, ..small },
        Campaign { configurations: 5, launches: 6, noise: SHARED_MEMORY, ..small },
    ] {
        let rates = campaign.rates(1000);
        assert!(rates.false_alarms <= 0.05 && rates.covered >= 0.94, "{campaign:?} {rates:?}");
    }
}

#[test]
fn lost_values_neither_raise_alarms_nor_hide_differences() {
    let rates = Campaign { lost: 0.1, changed: 25, speedup: 10.0, ..PLAIN }.rates(500);
    assert!(
        rates.false_alarms <= 0.05 && rates.covered >= 0.94 && rates.found >= 0.95,
        "{rates:?}"
    );
}

#[test]
fn unpaired_launches_of_unequal_number_keep_the_promise() {
    let uneven = Campaign { launches: 20, points: 5, unpaired: Some((6, 1.0)), ..PLAIN };
    for campaign in [
        Campaign { noise: Noise::Skewed, ..uneven },
        Campaign { noise: Noise::TwoSpeeds, ..uneven },
        Campaign { unpaired: Some((6, 4.0)), ..uneven },
        Campaign { configurations: 3, lost: 0.05, unpaired: Some((8, 1.0)), ..uneven },
    ] {
        assert!(campaign.rates(300).false_alarms <= 0.05, "{campaign:?}");
    }
    assert!(Campaign { changed: 5, ..uneven }.rates(100).found >= 0.9);
}
