//! One point's log speedup, its standard error, and what follows from them.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::outcome::{Level, MIN_LAUNCHES, Verdict};

/// No launch repeats to a millionth. This keeps t finite where rounded values all agree.
pub const LEAST_VARIANCE: f64 = 1e-12;
/// The level of each one-sided test of a point alone.
pub const ONE_SIDED: f64 = 0.05;

/// A point's logarithm in each launch that measured it.
pub type Logs = Vec<Option<f64>>;

/// How far a logarithm may truly lie from that of a printed value. More launches do not shrink it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    pub down: f64,
    pub up: f64,
}

impl Rounding {
    pub fn of_ratio(numerator: Self, denominator: Self) -> Self {
        Self { down: numerator.down + denominator.up, up: numerator.up + denominator.down }
    }
}

/// The count, mean and variance of some logarithms.
#[derive(Clone, Copy)]
pub struct Moments {
    pub count: usize,
    pub mean: f64,
    pub variance: f64,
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

    pub fn level(self, rounding: Rounding) -> Level {
        let margin =
            (self.count > 1).then(|| student(self.count, 0.025) * self.variance_of_mean().sqrt());
        Level {
            value: self.mean.exp(),
            ci_low: margin.map(|margin| (self.mean - margin - rounding.down).exp()),
            ci_high: margin.map(|margin| (self.mean + margin + rounding.up).exp()),
            launches: self.count,
        }
    }
}

/// The logarithm of the candidate's speed over the baseline's, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub mean: f64,
    error: f64,
    /// The pairs behind it, or the launches of its smaller side. Welch's larger count of degrees
    /// of freedom gives too many false alarms when the smaller side is the noisier.
    pub launches: usize,
}

impl Ratio {
    pub fn paired(differences: Moments) -> Self {
        Self::new(differences.mean, differences.variance_of_mean(), differences.count)
    }

    /// Each side has its own variance, since a change of path changes the noise as well.
    pub fn unpaired(baseline: Moments, candidate: Moments) -> Self {
        let variance = baseline.variance_of_mean() + candidate.variance_of_mean();
        Self::new(candidate.mean - baseline.mean, variance, baseline.count.min(candidate.count))
    }

    fn new(mean: f64, variance: f64, launches: usize) -> Self {
        Self { mean, error: (variance + LEAST_VARIANCE).sqrt(), launches }
    }

    pub fn t(&self) -> f64 {
        self.mean.abs() / self.error
    }

    fn plus(&self, errors: f64) -> f64 {
        self.mean + errors * self.error
    }
}

/// The launches that lie far from the rest at one point.
#[derive(Clone, Debug, Default)]
pub struct Strays {
    /// How many pull the speedup down, and how many pull it up.
    pub below: usize,
    pub above: usize,
    /// The side and launch of each value that [`Estimate::core`] lacks. The baseline is side 0.
    pub left_out: Vec<(usize, usize)>,
}

impl Strays {
    pub fn count(&mut self, raises_speedup: bool) {
        *if raises_speedup { &mut self.above } else { &mut self.below } += 1;
    }
}

#[derive(Clone, Debug)]
pub struct Estimate {
    /// From every launch.
    pub all: Ratio,
    /// Without the strays. This is what is tested for a difference.
    pub core: Ratio,
    pub strays: Strays,
    pub rounding: Rounding,
    /// The standard errors in half the simultaneous interval; `None` with too few launches.
    pub critical_value: Option<f64>,
}

impl Estimate {
    pub fn untested(ratio: Ratio) -> Self {
        Self::new(ratio, ratio, Strays::default())
    }

    pub fn new(all: Ratio, core: Ratio, strays: Strays) -> Self {
        Self { all, core, strays, rounding: Rounding::default(), critical_value: None }
    }

    /// One launch in its favour does not clear a candidate that the other launches show slower.
    pub fn ignores_strays(&self) -> bool {
        let slower =
            self.critical_value.is_some_and(|c| self.core.plus(c) + self.rounding.up < 0.0);
        slower && self.strays.above == 1 && !self.strays.left_out.is_empty()
    }

    pub fn mean(&self) -> f64 {
        if self.ignores_strays() { self.core.mean } else { self.all.mean }
    }

    /// The core's bounds. An end towards which strays pull goes as far out as all launches take it.
    fn bounds(&self, errors: f64) -> (f64, f64) {
        let mut low = self.core.plus(-errors);
        let mut high = self.core.plus(errors);
        if !self.ignores_strays() {
            let end =
                |strays: usize, errors: f64| self.all.plus(if strays > 0 { errors } else { 0.0 });
            low = low.min(end(self.strays.below, -errors));
            high = high.max(end(self.strays.above, errors));
        }
        (low - self.rounding.down, high + self.rounding.up)
    }

    /// In logarithms. It holds for all points at once.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.critical_value.map(|errors| self.bounds(errors))
    }

    /// The 95% lower bound of this point alone, which is never below the interval's.
    pub fn one_sided_low(&self) -> Option<f64> {
        self.critical_value.map(|_| self.bounds(student(self.core.launches, ONE_SIDED)).0)
    }

    /// What rounding allows the mean of all launches to be.
    fn rounded_range(&self) -> (f64, f64) {
        (self.all.mean - self.rounding.down, self.all.mean + self.rounding.up)
    }

    /// How far the mean of all launches lies within the threshold, however it was rounded.
    fn room(&self, threshold: f64) -> f64 {
        let (low, high) = self.rounded_range();
        threshold.ln_1p() - high.max(-low)
    }

    pub fn verdict(&self, threshold: f64) -> Verdict {
        let Some((low, high)) = self.interval() else { return Verdict::Inconclusive };
        let room = self.room(threshold);
        if room > 0.0 && t_distribution(self.all.launches).sf(room / self.all.error) <= ONE_SIDED {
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
    /// `None` if no number would do, because the values have too few digits.
    pub fn more_launches(&self, threshold: f64) -> Option<usize> {
        let Ratio { error, launches, .. } = self.all;
        let Some(critical_value) = self.critical_value else {
            return Some(MIN_LAUNCHES.saturating_sub(launches));
        };
        let noise = error * (launches as f64).sqrt();
        // The normal sample size, with the usual allowance for having to estimate the noise.
        let needed = |tail: f64, distance: f64| {
            let z = -Normal::standard().inverse_cdf(tail.max(f64::MIN_POSITIVE));
            (distance > LEAST_VARIANCE).then(|| (z * noise / distance).powi(2) + z * z / 2.0)
        };
        let (low, high) = self.rounded_range();
        let different = needed(t_distribution(launches).sf(critical_value), low.max(-high));
        let same = needed(ONE_SIDED, self.room(threshold));
        let least = different.into_iter().chain(same).reduce(f64::min)?;
        Some((least.ceil() as usize).saturating_sub(launches).max(1))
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
        let level = Moments::of(&[Some(0.0), None, Some(1.0), Some(2.0)])
            .unwrap()
            .level(Rounding::default());
        assert_eq!((level.value, level.launches), (1f64.exp(), 3));
        assert!((level.ci_high.unwrap().ln() - (1.0 + 4.303 / 3f64.sqrt())).abs() < 1e-3);
        assert_eq!(Moments::of(&[Some(0.0)]).unwrap().level(Rounding::default()).ci_low, None);
    }
}
