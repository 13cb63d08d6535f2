//! Order statistics of the samples within one launch. Nothing here assumes a distribution.

use statrs::distribution::{Binomial, DiscreteCDF};

/// The fewest samples whose range holds the true median with 95% confidence.
pub const MIN_SAMPLES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    /// The 95% interval of the median; `None` under [`MIN_SAMPLES`].
    pub interval: Option<(f64, f64)>,
}

impl Summary {
    /// `None` if there are no samples.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let sorted = sorted(samples);
        let n = sorted.len();
        let median = median(&sorted)?;
        // The count of samples below the true median is binomial; leave out 2.5% at each end.
        let below = Binomial::new(0.5, n as u64).expect("one half is a probability");
        let outside = (0..n / 2).take_while(|&k| below.cdf(k as u64) <= 0.025).last();
        Some(Self { median, interval: outside.map(|k| (sorted[k], sorted[n - 1 - k])) })
    }

    /// Whether both ends of the interval lie within `fraction` of the median.
    pub fn is_within(&self, fraction: f64) -> bool {
        let reach = self.median * fraction;
        self.interval
            .is_some_and(|(low, high)| self.median - low <= reach && high - self.median <= reach)
    }
}

pub fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn median(sorted: &[f64]) -> Option<f64> {
    Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

/// The smallest sample that at least `percent` of the `sorted` samples do not exceed.
pub fn percentile(sorted: &[f64], percent: f64) -> Option<f64> {
    let rank = (sorted.len() as f64 * percent / 100.0).ceil() as usize;
    sorted.get(rank.max(1) - 1).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_to(n: u32) -> Vec<f64> {
        (1..=n).rev().map(f64::from).collect()
    }

    #[test]
    fn intervals_use_the_tabulated_ranks() {
        let interval = |n| Summary::of(&one_to(n)).unwrap().interval;
        assert_eq!(interval(5), None);
        assert_eq!(interval(6), Some((1.0, 6.0)));
        assert_eq!(interval(10), Some((2.0, 9.0)));
        assert_eq!(interval(100), Some((40.0, 61.0)));
    }

    #[test]
    fn medians_and_percentiles() {
        assert_eq!(Summary::of(&[]), None);
        assert_eq!(Summary::of(&one_to(4)).unwrap().median, 2.5);
        assert_eq!(Summary::of(&one_to(5)).unwrap().median, 3.0);
        assert_eq!(percentile(&sorted(&one_to(200)), 99.0), Some(198.0));
    }

    #[test]
    fn one_wide_end_is_enough_to_be_noisy() {
        assert!(Summary::of(&[99.5, 100.0, 100.0, 100.0, 100.0, 100.5]).unwrap().is_within(0.01));
        assert!(!Summary::of(&[100.0, 100.0, 100.0, 100.0, 100.0, 101.5]).unwrap().is_within(0.01));
    }
}
