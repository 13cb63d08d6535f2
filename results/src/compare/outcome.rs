//! What a comparison found, as the renderers receive it.

use serde::Serialize;
use strum::Display;

use super::names::Names;
use super::tuning::Tuning;
use crate::{HostNames, Key, Point, Run, Status, Unit};

/// With fewer launches a side, even winning every one of them is no 5% event.
pub const MIN_LAUNCHES: usize = 6;
pub const DEFAULT_THRESHOLD: f64 = 0.03;

/// Every candidate set against the baseline. All of its text may hold users' words.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// The verdict in plain sentences, most important first.
    pub summary: Vec<String>,
    #[serde(flatten)]
    pub tuning: Tuning,
    /// The settings and variables that changed neither the path nor any figure.
    pub idle_settings: Vec<String>,
    /// What a reader must know before trusting the verdicts.
    pub warnings: Vec<String>,
    /// What the launches left out, and why.
    pub notes: Vec<String>,
    /// The fraction within which two configurations count as the same.
    pub threshold: f64,
    /// Whether each launch was set against the baseline's launch of the same block.
    pub paired: bool,
    /// The baseline first. Names are unique.
    pub configurations: Vec<Configuration>,
    pub differences: Vec<Difference>,
    /// By candidate, then curve by curve in the order measured, then by size.
    pub comparisons: Vec<PointComparison>,
    /// Points that a configuration did not measure in every launch.
    pub gaps: Vec<Gap>,
    /// What all configurations agree on.
    #[serde(skip)]
    pub host_names: HostNames,
}

impl Comparison {
    /// Whether the ranking is the answer. Between two, the verdicts are.
    pub fn leads_with_ranking(&self) -> bool {
        let Tuning { ranking, effects, .. } = &self.tuning;
        ranking.len() > 2 || !(ranking.is_empty() || effects.is_empty())
    }

    /// For the points that were compared.
    pub(crate) fn names(&self) -> Names<'_> {
        Names::of(self.comparisons.iter().map(|point| &point.key), &self.host_names)
    }

    pub fn points_of(&self, candidate: &Configuration) -> &[PointComparison] {
        let mut by_candidate = self.comparisons.chunk_by(|a, b| a.candidate == b.candidate);
        by_candidate.find(|points| points[0].candidate == candidate.name).unwrap_or_default()
    }

    pub fn gaps_of(&self, configuration: &Configuration) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.configuration == configuration.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Configuration {
    pub name: String,
    pub launches: usize,
    /// When its first launch began and when its last did, in seconds since the Unix epoch.
    pub started: Option<f64>,
    pub last_started: Option<f64>,
    /// The Slurm jobs and the hosts of all its launches.
    #[serde(skip)]
    pub jobs: Vec<String>,
    #[serde(skip)]
    pub hosts: Vec<String>,
    #[serde(skip)]
    pub host_names: HostNames,
    /// The launches that crashed or were cut short.
    pub broken_launches: usize,
    /// The points at which its launches differ in transport, path or another tool's settings.
    pub mixed_points: usize,
    /// The points at which it and the baseline were measured with different cache settings.
    pub points_by_other_method: usize,
    /// The set-up of its first launch that got far enough to have one.
    pub run: Run,
    /// Each point that it measured, also where the other side did not, under the key that
    /// [`PointComparison`] uses. `samples` holds one value a launch, `value` their geometric mean,
    /// `ci_low` and `ci_high` its 95% interval, and `singles` those of all launches together.
    #[serde(skip)]
    pub points: Vec<Point>,
}

/// One respect in which the set-ups differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    /// Such as `transport`, `path`, `window`, `MPI library` or a variable's name.
    pub what: String,
    /// One for each configuration, in their order. Where its launches differ, it has each value.
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    #[default]
    Inconclusive,
}

/// One side's value at a point: the geometric mean over launches, with its own 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Level {
    pub value: f64,
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
    pub launches: usize,
}

/// One point that both the baseline and a candidate measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PointComparison {
    #[serde(flatten)]
    pub key: Key,
    pub unit: Unit,
    /// The configurations' names.
    pub baseline: String,
    pub candidate: String,
    pub baseline_level: Level,
    pub candidate_level: Level,
    /// Above 1 the candidate is better, for latency too.
    pub speedup: f64,
    /// Simultaneous over all points and candidates. `None` with too few launches.
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
    /// The one-sided 95% bound of this point alone, by which the gate vouches for it.
    pub one_sided_low: Option<f64>,
    /// The launches, or blocks, that lie far from the rest.
    pub stray_launches: usize,
    pub verdict: Verdict,
    /// For an inconclusive point, about how many more launches a side would settle it, if any.
    pub more_launches: Option<usize>,
}

/// Why a launch has no value for a point.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GapKind {
    Failed,
    Waived,
    Missing,
}

impl From<Status> for GapKind {
    /// A point that claims to be good and has no usable value has failed.
    fn from(status: Status) -> Self {
        if status == Status::Waived { Self::Waived } else { Self::Failed }
    }
}

/// A point that one configuration lacks, in one way, in some or all of its launches.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub key: Key,
    pub unit: Unit,
    pub configuration: String,
    pub status: GapKind,
    /// The launches that lack it, out of `of_launches`.
    pub launches: usize,
    pub of_launches: usize,
    /// As the first such launch gave it.
    pub reason: Option<String>,
}
