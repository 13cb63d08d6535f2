//! From heartbeats: whether a job has stopped advancing, and which rank the others wait for.

use std::collections::BTreeMap;
use std::time::Duration;

use results::protocol::{Beat, Phase};
use results::text;

/// The extra time before a rank that is only waiting reports a hang, so that one that knows the cause
/// reports first.
pub const DEFERENCE: Duration = Duration::from_secs(2);

/// How often a follower passes on a heartbeat, and rank 0 answers. Rank 0's launcher shares its
/// cores with a worker that is being timed, so a larger job reports less often.
pub fn interval(ranks: u32, timeout: Duration) -> Duration {
    (Duration::from_millis(5) * ranks).max(Duration::from_millis(200)).min(timeout / 5)
}

/// In the order of how likely such a rank is to be the one that holds up the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Silent,
    Busy,
    Unheard,
    Waiting,
}

pub struct Watch {
    timeout: Duration,
    advanced: Duration,
    /// The ranks that are still running, each with its last heartbeat and the time of that.
    ranks: BTreeMap<u32, Option<(Beat, Duration)>>,
    /// A phase that is known from events, which are more timely than heartbeats.
    pub phase: Option<Phase>,
}

impl Watch {
    pub fn new(rank: u32, timeout: Duration) -> Self {
        let ranks = BTreeMap::from([(rank, Some(Default::default()))]);
        Self { timeout, advanced: Duration::ZERO, ranks, phase: Some(Phase::StartUp) }
    }

    pub fn add(&mut self, others: impl Iterator<Item = u32>) {
        self.ranks.extend(others.map(|rank| (rank, None)));
    }

    pub fn remove(&mut self, rank: u32) {
        self.ranks.remove(&rank);
    }

    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.ranks.keys().copied()
    }

    pub fn advance(&mut self, now: Duration) {
        self.advanced = now;
    }

    /// Restarts the time-out because `rank` was heard from. It counts as waiting, so it is blamed for
    /// a hang only once it falls silent.
    pub fn defer_to(&mut self, rank: u32, now: Duration) {
        self.ranks.insert(rank, Some((Beat { waiting: true, ..Beat::default() }, now)));
        self.advanced = now;
    }

    pub fn beat(&mut self, rank: u32, beat: Beat, now: Duration) {
        let Some(last) = self.ranks.get_mut(&rank) else { return };
        let moved = |(old, _): (Beat, _)| (old.phase, old.progress) != (beat.phase, beat.progress);
        if last.replace((beat, now)).is_none_or(moved) {
            self.advanced = now;
        }
    }

    /// Describes the hang, if nothing has advanced for the time-out plus `slack`.
    pub fn hang(&self, now: Duration, slack: Duration) -> Option<String> {
        let stalled = (now - self.advanced).checked_sub(self.timeout + slack)?;
        let beats = || self.ranks.values().flatten().map(|(beat, _)| beat);
        if beats().any(|beat| stalled.as_secs_f64() < beat.expected_seconds) {
            return None;
        }
        let state = |last: &Option<(Beat, Duration)>| match last {
            None => State::Unheard,
            Some((_, heard)) if now - *heard > self.timeout.mul_f64(0.6) => State::Silent,
            Some((beat, _)) if beat.waiting => State::Waiting,
            Some(_) => State::Busy,
        };
        let those = |wanted| self.ranks.iter().filter(move |(_, last)| state(last) == wanted);
        let worst = self.ranks.values().map(state).min()?;
        let starting = self.phase == Some(Phase::StartUp);
        // All ranks seem to be waiting. One may have just stopped, and will soon count as silent.
        if worst == State::Waiting && stalled < DEFERENCE {
            return None;
        }

        // A silent rank may have moved on after its last heartbeat. The others show where it is.
        let witnesses = [State::Busy, State::Waiting, State::Silent].into_iter().flat_map(those);
        let seen = witnesses.filter_map(|(_, last)| Some(last.as_ref()?.0.phase)).next();
        let phase = self.phase.or(seen).unwrap_or_default();
        let who = list(&those(worst).map(|(&rank, _)| rank).collect::<Vec<_>>());
        let cause = match worst {
            State::Silent => format!("waited for {who} (silent: stopped, or its link is cut)"),
            State::Busy => format!("waited for {who} (running, but stuck in one call)"),
            State::Unheard => format!("waited for {who} (never heard from)"),
            State::Waiting if starting => format!(
                "{who} waited in MPI_Init for the other ranks, which may have hung, failed to \
                 start or refused their arguments"
            ),
            State::Waiting => {
                format!("{who} waited for the rest of the job (a deadlock, or a link is cut)")
            }
        };
        let seconds = self.timeout.as_secs_f64();
        Some(format!("timed out after {seconds} s without progress in {phase}: {cause}"))
    }
}

/// `rank 1`, `rank 1, rank 4`, and so on up to a few.
pub fn list(ranks: &[u32]) -> String {
    text::some_of(ranks.iter().map(|rank| format!("rank {rank}")), 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays each rank's heartbeat for every second up to `end`, with a time-out of 10 s.
    fn play(end: u64, beat: impl Fn(u32, u64) -> Option<Beat>) -> Option<(u64, String)> {
        let mut watch = Watch::new(0, Duration::from_secs(10));
        watch.add(1..3);
        watch.phase = None;
        (0..=end).find_map(|second| {
            let now = Duration::from_secs(second);
            for rank in 0..3 {
                beat(rank, second).into_iter().for_each(|beat| watch.beat(rank, beat, now));
            }
            Some((second, watch.hang(now, Duration::ZERO)?))
        })
    }

    const WAITING: Beat =
        Beat { phase: Phase::Timing, progress: 0, waiting: true, expected_seconds: 0.0 };
    const BUSY: Beat = Beat { waiting: false, ..WAITING };

    #[test]
    fn one_slow_rank_keeps_the_job_alive() {
        let slow = |second| Beat { progress: second / 9, ..BUSY };
        assert_eq!(play(100, |rank, s| Some(if rank == 2 { slow(s) } else { WAITING })), None);
    }

    #[test]
    fn a_long_call_gets_the_time_that_it_announced_and_no_more() {
        let long = Beat { expected_seconds: 30.0, ..BUSY };
        let (second, text) =
            play(100, |rank, _| Some(if rank == 1 { long } else { WAITING })).unwrap();
        assert_eq!(second, 40);
        assert!(text.contains("in timing: waited for rank 1 (running"), "{text}");
    }

    #[test]
    fn a_rank_that_never_joined_is_blamed_before_those_that_wait() {
        let (second, text) = play(100, |rank, _| (rank != 2).then_some(WAITING)).unwrap();
        assert_eq!(second, 10);
        assert!(text.contains("waited for rank 2 (never heard from)"), "{text}");
    }

    #[test]
    fn a_silent_rank_is_blamed_before_the_busy_one_that_it_holds_up() {
        let stale = Beat { phase: Phase::Reset, ..WAITING };
        let beat = |rank, second| {
            [Some(BUSY), Some(WAITING), (second == 0).then_some(stale)][rank as usize]
        };
        let (second, text) = play(100, beat).unwrap();
        assert_eq!(second, 10);
        assert!(text.contains("in timing: waited for rank 2 (silent"), "{text}");
    }
}
