//! Calls that every member has timed one at a time, each after a barrier.

use std::time::Instant;

use results::stats::sorted;

use crate::comm::Comm;
use crate::idle;

/// A member stands out in a call if its time is this factor from the nearest other's, and if the gap
/// between them is this factor over a barrier's time and over the spread among the others.
const FACTOR: f64 = 3.0;
/// The least gap that counts, in seconds.
const MARGIN: f64 = 50e-6;
/// The share of the calls in which it must stand out, and the fewest calls that show this.
const STEADILY: f64 = 0.9;
const FEWEST_CALLS: usize = 6;
/// The barriers whose median is a barrier's time.
const BARRIERS: usize = 5;

#[derive(Default)]
pub struct Singles {
    /// The seconds of each call, by member.
    by_member: Vec<Vec<f64>>,
    /// The seconds of a barrier, once known. Healthy members leave one about so far apart.
    barrier: Option<f64>,
}

impl Singles {
    /// Adds every member's `own` calls, on the first member. It gets the seconds of each call on
    /// its slowest member.
    pub fn gather(&mut self, group: &Comm, own: Vec<f64>) -> Vec<f64> {
        let all = group.gather(&own);
        let slowest = |call: usize| all.iter().map(|own| own[call]).fold(0.0, f64::max);
        let slowest = (0..calls(&all)).map(slowest).collect();
        self.by_member.resize(all.len(), Vec::new());
        self.by_member.iter_mut().zip(all).for_each(|(so_far, more)| so_far.extend(more));
        slowest
    }

    /// Makes ready for [`Self::late`]. All members must call it.
    pub fn time_barrier(&mut self, group: &Comm) {
        let one = |()| {
            let start = Instant::now();
            group.exchange(false, &mut idle::spin);
            start.elapsed().as_secs_f64()
        };
        self.barrier.get_or_insert_with(|| sorted(&[(); BARRIERS].map(one))[BARRIERS / 2]);
    }

    /// The member that leaves the calls late, or that all the others wait for in them, and by how
    /// many seconds.
    pub fn late(&self) -> Option<(usize, f64)> {
        let least_gap = MARGIN.max(FACTOR * self.barrier?);
        let calls = calls(&self.by_member);
        let times = |call: usize| Vec::from_iter(self.by_member.iter().map(|own| own[call]));
        let odd = (0..calls).filter_map(|call| odd_one(&times(call)));
        let odd = Vec::from_iter(odd.filter(|&(_, gap)| gap > least_gap));

        let gaps_of = |member| odd.iter().filter(move |one| one.0 == member).map(|one| one.1);
        let is_steady = |&member: &usize| gaps_of(member).count() as f64 >= STEADILY * calls as f64;
        let member = (0..self.by_member.len()).find(is_steady).filter(|_| calls >= FEWEST_CALLS)?;
        let gaps = sorted(&Vec::from_iter(gaps_of(member)));
        Some((member, gaps[gaps.len() / 2]))
    }
}

fn calls(by_member: &[Vec<f64>]) -> usize {
    by_member.iter().map(Vec::len).min().unwrap_or(0)
}

/// The member whose time of one call stands out, and its gap to the nearest. Of two, one that is
/// slow cannot be told from one that is waited for.
fn odd_one(times: &[f64]) -> Option<(usize, f64)> {
    let ascending = sorted(times);
    let &[fastest, second, ..] = &ascending[..] else { return None };
    let &[_, .., next_to_last, slowest] = &ascending[..] else { return None };
    let gap = |low: f64, high: f64, spread: f64| {
        (high > FACTOR * low && high - low > FACTOR * spread).then_some(high - low)
    };
    let leaves_late = gap(next_to_last, slowest, next_to_last - fastest).map(|gap| (slowest, gap));
    let is_waited_for = gap(fastest, second, slowest - second).map(|gap| (fastest, gap));
    let (time, gap) = leaves_late.or(is_waited_for)?;
    Some((times.iter().position(|&own| own == time)?, gap))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Member 1 takes `odd` in so many of 20 calls.
    fn singles(usual: &[f64], odd_calls: usize, odd: f64) -> Singles {
        let mut by_member = Vec::from_iter(usual.iter().map(|&seconds| vec![seconds; 20]));
        by_member[1][..odd_calls].fill(odd);
        Singles { by_member, barrier: Some(1e-6) }
    }

    fn late(usual: &[f64], odd_calls: usize, odd: f64) -> Option<usize> {
        singles(usual, odd_calls, odd).late().map(|(member, _)| member)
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

    #[test]
    fn the_others_must_be_alike() {
        assert_eq!(late(&[5e-5, 0.0, 1e-3], 20, 2e-2), Some(1));
        assert_eq!(late(&[1e-3, 0.0, 5e-5], 20, 2e-2), Some(1));
        // The slowest is not three times as slow as the next, which is no reason to name the fastest.
        assert_eq!(late(&[5e-5, 0.0, 8e-3], 20, 2e-2), None);
        assert_eq!(late(&[5e-5, 0.0, 1.2e-2], 20, 2e-2), None);
    }

    #[test]
    fn the_last_to_leave_a_slow_barrier_is_not_late() {
        let waited_for = singles(&[8e-3; 3], 20, 1e-4);
        assert!(waited_for.late().is_some());
        assert_eq!(Singles { barrier: Some(4e-3), ..waited_for }.late(), None);
    }
}
