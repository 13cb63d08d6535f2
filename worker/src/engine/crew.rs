//! The PEs that measure together, and what they tell each other between the steps of a batch.

use super::Trial;
use crate::idle::{self, Nap};
use crate::team::Team;

/// One PE's view of them. Members are numbered by their rank in `team`.
pub struct Crew<'a> {
    /// `None` for a PE that measures alone.
    pub team: Option<&'a Team>,
    /// Whether this PE issues work, rather than only being its target.
    pub issues: bool,
    /// The members whose work bears on this PE's point, itself included. A fault in one fails it.
    pub group: Vec<usize>,
    /// Under `--bidir`, the member that issues the other direction.
    pub reverse: Option<usize>,
    /// Several flows run at once, so an origin that is done keeps up its load until all are.
    pub together: bool,
    /// Some origins share a core or a GPU, so only the time until all are done is true.
    pub take_turns: bool,
}

/// What a PE does until the others come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// It sleeps if it has nothing to serve.
    Idle,
    /// It spins, to leave at once.
    Prompt,
    /// It goes on issuing.
    Loaded,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Signal {
    pub failed: bool,
    /// The sender wants another batch.
    pub more: bool,
    /// The sender is still warming up.
    pub cold: bool,
    pub rounds: u64,
    pub seconds: f64,
    pub checksum: u64,
}

impl Signal {
    pub fn asking(rounds: u64) -> Self {
        Self { more: true, rounds, ..Self::default() }
    }

    fn pack(self) -> [u64; 6] {
        [
            self.failed.into(),
            self.more.into(),
            self.cold.into(),
            self.rounds,
            self.seconds.to_bits(),
            self.checksum,
        ]
    }

    fn unpack([failed, more, cold, rounds, seconds, checksum]: [u64; 6]) -> Self {
        let seconds = f64::from_bits(seconds);
        Self { failed: failed != 0, more: more != 0, cold: cold != 0, rounds, seconds, checksum }
    }
}

impl Crew<'_> {
    pub fn alone() -> Self {
        Self {
            team: None,
            issues: true,
            group: vec![0],
            reverse: None,
            together: false,
            take_turns: false,
        }
    }

    /// This PE's number among the members.
    pub fn seat(&self) -> usize {
        self.team.map_or(0, |team| team.rank() as usize)
    }

    /// A barrier that carries everyone's signal.
    pub(super) fn exchange(
        &self,
        signal: Signal,
        wait: Wait,
        trial: &mut dyn Trial,
    ) -> Vec<Signal> {
        let Some(team) = self.team else { return vec![signal] };
        let nap = Nap::start();
        let mut wait = || {
            if wait == Wait::Loaded {
                trial.keep_loaded();
            }
            if trial.serve() || wait != Wait::Idle { idle::spin() } else { nap.take() }
        };
        team.exchange(signal.pack(), &mut wait).into_iter().map(Signal::unpack).collect()
    }

    pub(super) fn share(&self, fault: Option<String>) -> Vec<Option<String>> {
        match self.team {
            Some(team) => team.share(&fault),
            None => vec![fault],
        }
    }
}
