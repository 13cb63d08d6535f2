//! One point's log speedup, its standard error, and what follows from them.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::{Level, MIN_LAUNCHES, Verdict};

/// No launch repeats to a millionth. This keeps t finite where rounded values all agree.
pub const LEAST_VARIANCE: f64 = 1e-12;
/// The level of each one-sided test of equivalence.
const EQUIVALENCE: f64 = 0.05;

/// The count, mean and variance of some logarithms.
#[derive(Clone, Copy)]
pub struct Moments {
    pub count: usize,
    pub mean: f64,
    variance: f64,
}

impl Moments {
    /// `None` if no launch has a value.
    pub fn of(logs: &[Option<f64>]) -> Option<Self> {
        let values = || logs.iter().flatten();
        let count = Some(values().count()).filter(|&count| count > 0)?;
        let mean = values().sum::<f64>() / count as f64;
        let squares: f64 = values().map(|log| (log - mean).powi(2)).sum();
        Some(Self { count, mean, variance: squares / (count - 1).max(1) as f64 })
    }

    fn variance_of_mean(self) -> f64 {
        self.variance / self.count as f64
    }

    pub fn level(self) -> Level {
        let reach =
            (self.count > 1).then(|| student(self.count, 0.025) * self.variance_of_mean().sqrt());
        Level {
            value: self.mean.exp(),
            ci_low: reach.map(|reach| (self.mean - reach).exp()),
            ci_high: reach.map(|reach| (self.mean + reach).exp()),
            launches: self.count,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The logarithm of the candidate's value over the baseline's.
    pub mean: f64,
    error: f64,
    /// The pairs behind it, or the launches of its smaller side. Welch's larger count of degrees
    /// of freedom gives too many false alarms when the smaller side is the noisier.
    pub launches: usize,
    /// How many standard errors its simultaneous interval reaches; `None` with too few launches.
    pub reach: Option<f64>,
}

impl Estimate {
    pub fn paired(differences: Moments) -> Self {
        Self::new(differences.mean, differences.variance_of_mean(), differences.count)
    }

    /// Each side has its own variance, since a change of path changes the noise as well.
    pub fn unpaired(baseline: Moments, candidate: Moments) -> Self {
        let variance = baseline.variance_of_mean() + candidate.variance_of_mean();
        Self::new(candidate.mean - baseline.mean, variance, baseline.count.min(candidate.count))
    }

    fn new(mean: f64, variance: f64, launches: usize) -> Self {
        Self { mean, error: (variance + LEAST_VARIANCE).sqrt(), launches, reach: None }
    }

    pub fn t(&self) -> f64 {
        self.mean.abs() / self.error
    }

    /// In logarithms.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.reach.map(|reach| (self.mean - reach * self.error, self.mean + reach * self.error))
    }

    /// For a quantity of which more is better.
    pub fn verdict(&self, threshold: f64) -> Verdict {
        let Some((low, high)) = self.interval() else { return Verdict::Inconclusive };
        let room = threshold.ln_1p() - self.mean.abs();
        if room > 0.0 && t_distribution(self.launches).sf(room / self.error) <= EQUIVALENCE {
            Verdict::Same
        } else if low > 0.0 {
            Verdict::Faster
        } else if high < 0.0 {
            Verdict::Slower
        } else {
            Verdict::Inconclusive
        }
    }

    /// The further launches after which one of the tests would pass, if mean and noise stayed.
    pub fn more_launches(&self, threshold: f64) -> usize {
        let Some(reach) = self.reach else { return MIN_LAUNCHES.saturating_sub(self.launches) };
        let noise = self.error * (self.launches as f64).sqrt();
        // The normal sample size, with the usual allowance for having to estimate the noise.
        let needed = |tail: f64, distance: f64| {
            let z = -Normal::standard().inverse_cdf(tail.max(f64::MIN_POSITIVE));
            (z * noise / distance.max(0.0)).powi(2) + z * z / 2.0
        };
        let different = needed(t_distribution(self.launches).sf(reach), self.mean.abs());
        let same = needed(EQUIVALENCE, threshold.ln_1p() - self.mean.abs());
        (different.min(same).ceil() as usize).saturating_sub(self.launches).max(1)
    }
}

/// The t of a mean over `launches` that is exceeded with probability `tail`.
pub fn student(launches: usize, tail: f64) -> f64 {
    -t_distribution(launches).inverse_cdf(tail)
}

fn t_distribution(launches: usize) -> StudentsT {
    StudentsT::new(0.0, 1.0, launches as f64 - 1.0)
        .expect("two launches or more leave a degree of freedom")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_the_tables() {
        for (launches, tail, t) in [(10, 0.025, 2.262), (6, 0.0005, 6.869), (121, 0.05, 1.658)] {
            assert!((student(launches, tail) - t).abs() < 1e-3, "{launches} {tail}");
        }
    }

    #[test]
    fn a_level_is_the_geometric_mean_with_its_t_interval() {
        let level = Moments::of(&[Some(0.0), None, Some(1.0), Some(2.0)]).unwrap().level();
        assert_eq!((level.value, level.launches), (1f64.exp(), 3));
        assert!((level.ci_high.unwrap().ln() - (1.0 + 4.303 / 3f64.sqrt())).abs() < 1e-3);
        assert_eq!(Moments::of(&[Some(0.0)]).unwrap().level().ci_low, None);
    }
}
