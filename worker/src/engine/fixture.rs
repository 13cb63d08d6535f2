//! What a benchmark gives the engine, and what it gets.

use anyhow::Result;
use results::Point;

/// One PE's part in one point. Targets have one too, to reset and verify their own memory.
pub trait Fixture {
    /// What one round amounts to.
    fn work(&self) -> Work;

    /// Puts fresh data, which differs from batch to batch, in place. Not timed.
    fn reset(&mut self, batch: &Batch) -> Result<()>;

    /// Does `batch.rounds` rounds, and times them up to their completion.
    fn run(&mut self, batch: &Batch) -> Result<Timing>;

    /// Checks what the batch left behind. Not timed.
    fn verify(&mut self, batch: &Batch) -> Result<()>;

    /// Adds settings or warnings to the point, whose figures are filled in.
    fn annotate(&self, _point: &mut Point) {}
}

/// What a batch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// A few rounds to see their path by, on one origin alone, with no reset or check.
    Trace,
    /// As `Trace`, for a transport to find its best way to run them.
    Tune,
    /// A short batch in which every single operation leaves a trace of its own. Its time is not used.
    Audit,
    /// Warm-up or a sample.
    Timed,
    /// Each round is timed alone, into [`Timing::singles`].
    Singles,
}

/// The rounds between one reset and one check.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    /// What it is for.
    pub pass: Pass,
    /// Counts the batches of a point.
    pub serial: u64,
    /// This PE's rounds; 0 on a PE that only is a target.
    pub rounds: u64,
    /// The PEs that measure together, sorted. The next two fields are in this order.
    pub(crate) ranks: &'a [u32],
    pub(crate) all_rounds: Vec<u64>,
    pub(crate) checksums: Vec<u64>,
}

impl<'a> Batch<'a> {
    /// `rounds` rounds of every PE, which no reset comes before.
    pub(crate) fn unchecked(pass: Pass, rounds: u64, ranks: &'a [u32]) -> Self {
        let all_rounds = vec![rounds; ranks.len()];
        Self { pass, serial: 0, rounds, ranks, all_rounds, checksums: Vec::new() }
    }

    /// The rounds that PE `rank` issues.
    pub fn rounds_of(&self, rank: u32) -> u64 {
        self.of(rank, &self.all_rounds)
    }

    /// The [`Timing::checksum`] of PE `rank`, once the batch has run.
    pub fn checksum_of(&self, rank: u32) -> u64 {
        self.of(rank, &self.checksums)
    }

    fn of(&self, rank: u32, values: &[u64]) -> u64 {
        self.ranks.binary_search(&rank).ok().and_then(|at| values.get(at).copied()).unwrap_or(0)
    }
}

/// What came of running a batch.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// From the first operation to the completion of the last.
    pub seconds: f64,
    /// The fetched values, folded.
    pub checksum: u64,
    /// For [`Pass::Singles`], the seconds of each round.
    pub singles: Vec<f64>,
    /// For [`Pass::Singles`], the seconds that reading the clock adds to each.
    pub clock_overhead: f64,
}

impl Timing {
    /// One way of its round trips.
    pub fn halved(mut self) -> Self {
        let all =
            [&mut self.seconds, &mut self.clock_overhead].into_iter().chain(&mut self.singles);
        all.for_each(|seconds| *seconds /= 2.0);
        self
    }
}

/// What one round amounts to. The engine derives every reported figure from this.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Its payload, counted once.
    pub bytes: u64,
    /// `None` where a rate of operations would mean nothing.
    pub operations: Option<u64>,
    /// The rounds of the [`Pass::Audit`] that comes first, if there is one.
    pub audit_rounds: Option<u64>,
    /// The most rounds in a sample, whatever the user asks.
    pub max_rounds: u64,
    /// The rounds that one reset prepares, if they use it up. A sample is then several batches.
    pub rounds_per_reset: Option<u64>,
    /// The most rounds in a batch. A sample of more is several batches.
    pub max_batch: Option<u64>,
    /// So many of these rounds make one of those that the user counts.
    pub parts: u64,
    /// The fewest rounds that fill a whole number of windows.
    pub window_rounds: u64,
    /// [`Fixture::run`] is called on targets too.
    pub target_takes_part: bool,
    /// Flows that share a PE wait for each other in every window, so they are given the same rounds.
    pub in_step: bool,
    /// Even as a rate, it ends with a [`Pass::Singles`].
    pub times_singles: bool,
}

impl Work {
    pub(crate) fn largest_batch(&self) -> u64 {
        self.rounds_per_reset.into_iter().chain(self.max_batch).min().unwrap_or(u64::MAX).max(1)
    }

    /// A round of `bytes` that can be repeated at will.
    pub fn new(bytes: u64) -> Self {
        Self {
            bytes,
            operations: None,
            audit_rounds: None,
            max_rounds: 1 << 40,
            rounds_per_reset: None,
            max_batch: None,
            parts: 1,
            window_rounds: 1,
            target_takes_part: false,
            in_step: false,
            times_singles: false,
        }
    }
}
