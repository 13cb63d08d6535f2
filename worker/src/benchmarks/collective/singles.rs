//! Calls that every member has timed one at a time, each after a barrier.

use results::stats::sorted;

/// A member stands out in a call that takes it so many times as long as every other, and longer by
/// so many seconds. An algorithm's own asymmetry stays under that.
const FACTOR: f64 = 3.0;
const MARGIN: f64 = 50e-6;
/// The share of the calls in which it must stand out, and the fewest calls that show this.
const STEADILY: f64 = 0.9;
const FEWEST_CALLS: usize = 6;

/// The seconds of each call, by member.
#[derive(Default)]
pub struct Singles(pub Vec<Vec<f64>>);

impl Singles {
    fn calls(&self) -> usize {
        self.0.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// The seconds of each call on its slowest member.
    pub fn slowest(&self) -> Vec<f64> {
        let slowest = |call: usize| self.0.iter().map(|own| own[call]).fold(0.0, f64::max);
        (0..self.calls()).map(slowest).collect()
    }

    /// The member that leaves the calls late, or that all the others wait for in them, and by how
    /// many seconds. Of two, one that is slow cannot be told from one that is waited for.
    pub fn late(&self) -> Option<(usize, f64)> {
        let gap = |member: usize, call: usize| {
            let own = self.0[member][call];
            let others = self.0.iter().enumerate().filter(|&(other, _)| other != member);
            let apart = others.map(|(_, theirs)| [own.min(theirs[call]), own.max(theirs[call])]);
            let gaps = apart.map(|[low, high]| {
                (high > FACTOR * low && high - low > MARGIN).then_some(high - low)
            });
            gaps.into_iter().try_fold(f64::INFINITY, |least, gap| Some(least.min(gap?)))
        };
        let steady_gap = |member| {
            let gaps =
                sorted(&Vec::from_iter((0..self.calls()).filter_map(|call| gap(member, call))));
            (gaps.len() as f64 >= STEADILY * self.calls() as f64)
                .then(|| (member, gaps[gaps.len() / 2]))
        };
        (self.0.len() > 2 && self.calls() >= FEWEST_CALLS)
            .then(|| (0..self.0.len()).find_map(steady_gap))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn late(usual: &[f64], odd_calls: usize, odd: f64) -> Option<usize> {
        let mut all: Vec<Vec<f64>> = usual.iter().map(|&seconds| vec![seconds; 20]).collect();
        all[1][..odd_calls].fill(odd);
        Singles(all).late().map(|(member, _)| member)
    }

    #[test]
    fn only_a_member_that_steadily_stands_out_from_all_is_named() {
        assert_eq!(late(&[1e-5; 4], 19, 1e-3), Some(1));
        assert_eq!(late(&[1e-3; 4], 20, 1e-5), Some(1));
        assert_eq!(late(&[1e-5; 4], 10, 1e-3), None);
        assert_eq!(late(&[1e-6; 4], 20, 1e-5), None);
        assert_eq!(late(&[1e-5; 2], 20, 1e-3), None);
        assert_eq!(late(&[1e-5, 0.0, 1e-3, 1e-5], 20, 1e-3), None);
    }
}
