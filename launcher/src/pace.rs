//! How long the work that is left will take, going by the work that is done.

use std::time::Duration;

use indicatif::HumanDuration;

/// Of pieces of work that are about alike.
#[derive(Clone, Default)]
pub struct Pace {
    pub due: u32,
    pub done: u32,
    pub spent: Duration,
}

/// `about 3 minutes left`, or nothing until some work is done.
pub fn words<'a>(paces: impl Iterator<Item = &'a Pace> + Clone) -> String {
    let at_least_a_second = time_left(paces).map(|left| left.max(Duration::from_secs(1)));
    at_least_a_second.map(|left| format!("about {} left", HumanDuration(left))).unwrap_or_default()
}

/// A kind of work that has not run yet is taken to be as fast as the others.
fn time_left<'a>(paces: impl Iterator<Item = &'a Pace> + Clone) -> Option<Duration> {
    let spent: Duration = paces.clone().map(|pace| pace.spent).sum();
    let usual = spent.checked_div(paces.clone().map(|pace| pace.done).sum())?;
    let left = |pace: &Pace| pace.spent.checked_div(pace.done).unwrap_or(usual) * pace.due;
    Some(paces.clone().map(left).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_follows_each_kind_of_works_own_pace() {
        let pace = |due, done, seconds| Pace { due, done, spent: Duration::from_secs(seconds) };
        assert_eq!(words([pace(3, 0, 0), pace(3, 0, 0)].iter()), "");
        let left = time_left([pace(1, 2, 2), pace(2, 1, 100), pace(3, 0, 0)].iter());
        assert_eq!(left, Some(Duration::from_secs(1 + 200 + 3 * 34)));
        assert_eq!(words([pace(1, 100, 1)].iter()), "about 1 second left");
    }
}
