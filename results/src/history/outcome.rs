//! What a history shows, as the renderers receive it.

use serde::Serialize;

use crate::compare::Difference;
use crate::{HostNames, Key, Unit, group_by};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct History {
    /// In plain sentences, the latest first.
    pub summary: Vec<String>,
    pub warnings: Vec<String>,
    /// How the present is shown to be worse than the past, a sentence for each reason.
    pub objections: Vec<String>,
    /// What keeps the gate from vouching for the present.
    pub doubts: Vec<String>,
    /// The fraction up to which two levels count as one.
    pub threshold: f64,
    /// In the order of time.
    pub changes: Vec<Change>,
    pub launches: Vec<Launch>,
    /// Each point that was ever measured, curve by curve and then by size.
    pub series: Vec<Series>,
    #[serde(skip)]
    pub host_names: HostNames,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Launch {
    pub started: f64,
    pub file: String,
    pub label: String,
    /// Its Slurm job, and its hosts in words.
    #[serde(skip)]
    pub job: Option<String>,
    #[serde(skip)]
    pub hosts: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Series {
    #[serde(flatten)]
    pub key: Key,
    pub unit: Unit,
    /// At least one, in the order of time.
    pub levels: Vec<Level>,
    /// One for each of the history's launches.
    pub values: Vec<Option<f64>>,
}

/// A stretch of launches in which a point did not change.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Level {
    pub started: f64,
    /// Indices into the history's launches.
    pub first_launch: usize,
    pub last_launch: usize,
    /// Those that measured the point.
    pub launches: usize,
    /// Their median.
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub key: Key,
    pub unit: Unit,
    /// Of the first launch after it.
    pub started: f64,
    pub file: String,
    /// Above 1 it is a change for the better, for latency too.
    pub speedup: f64,
    pub before: f64,
    pub after: f64,
    /// The point is still at the level that it led to.
    pub is_latest: bool,
    /// What changed in the set-up then. Each has the value before and the value after.
    pub differences: Vec<Difference>,
}

/// Changes in one direction, at launches so close that they may be one.
pub struct Event<'a> {
    /// The launch at which most of them were placed.
    pub launch: &'a Launch,
    pub changes: Vec<&'a Change>,
}

impl History {
    /// The index of the first launch after `change`.
    pub fn launch_after(&self, change: &Change) -> usize {
        self.launches.partition_point(|launch| launch.started < change.started)
    }

    /// The latest first.
    pub fn events(&self) -> Vec<Event<'_>> {
        let place = |change: &&Change| (self.launch_after(change), change.speedup < 1.0);
        let mut groups = group_by(&self.changes, place);
        groups.sort_by_key(|(_, changes)| std::cmp::Reverse(changes.len()));
        let mut events: Vec<((usize, bool), Vec<&Change>)> = Vec::new();
        for ((at, slower), mut changes) in groups {
            // A change is placed to within one launch, so each group joins a larger one beside it.
            match events
                .iter_mut()
                .find(|(other, _)| other.0.abs_diff(at) <= 1 && other.1 == slower)
            {
                Some((_, larger)) => larger.append(&mut changes),
                None => events.push(((at, slower), changes)),
            }
        }
        events.sort_by_key(|&(place, _)| std::cmp::Reverse(place));
        let event =
            |((at, _), changes): ((usize, bool), _)| Event { launch: &self.launches[at], changes };
        events.into_iter().map(event).collect()
    }
}
