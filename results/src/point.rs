//! One measured point: what work was done, how, over which path, and what came of it.

use std::collections::BTreeMap;

use bench_defs::collectives::Collective;
use bench_defs::pairs::Pair;
use bench_defs::request::{Cache, Traffic};
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::route::Route;

/// What work was done. Comparisons match points by this, whatever the transport.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Encode, Decode)]
pub struct Key {
    pub benchmark: String,
    /// The atomic operation, or the variant of another benchmark.
    pub op: String,
    pub size_bytes: u64,
    /// The PE that issues the work. For a benchmark within one PE it equals `target`.
    pub origin: u32,
    pub target: u32,
    /// For atomics, the bits in a word.
    pub width_bits: Option<u32>,
    #[serde(default)]
    pub contend: bool,
    /// Both PEs issue at once, and the value is the sum of the two directions.
    #[serde(default)]
    pub bidir: bool,
    #[serde(default)]
    pub traffic: Traffic,
    /// The kind of memory: `host` or `gpu` between PEs, or a benchmark's own kinds.
    pub memory: Option<String>,
    /// Within one PE, where the data comes from: `host`, `gpu0`, `gpu1` and so on.
    pub source: Option<String>,
    pub destination: Option<String>,
    /// A benchmark's further axis, such as `row 100 B` or `depth 4`.
    pub variant: Option<String>,
    /// For work by a group, how many PEs it has. `origin` and `target` are its first and last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    /// The type of a collective's elements, such as `float32`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dtype: Option<String>,
    /// A collective's result overwrites its input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// Its place on the axes that its benchmark declares, such as `stride`: `4 KiB`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub axes: BTreeMap<String, String>,
}

impl Key {
    /// Its origin and target.
    pub fn ends(&self) -> (u32, u32) {
        (self.origin, self.target)
    }

    pub fn pair(&self) -> Pair {
        Pair { origin: self.origin, target: self.target }
    }

    /// Another tool's log may not say how many ranks a collective had.
    pub fn is_group(&self) -> bool {
        self.ranks.is_some() || self.dtype.is_some() || self.benchmark.parse::<Collective>().is_ok()
    }

    /// The key at size 0, which all points of its curve share.
    pub fn curve(&self) -> Self {
        Self { size_bytes: 0, ..self.clone() }
    }

    pub fn add_variant(&mut self, part: &str) {
        self.variant = Some(match &self.variant {
            Some(variant) => format!("{variant}, {part}"),
            None => part.into(),
        });
    }
}

/// How the work was done. Comparisons report where these differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Encode, Decode)]
pub struct Settings {
    /// Operations issued between waits for completion.
    pub window: Option<u64>,
    pub ctas: Option<u32>,
    pub threads_per_cta: Option<u32>,
    #[serde(default)]
    pub round_barrier: bool,
    /// `None` where the path is not shared memory.
    pub cache: Option<Cache>,
}

/// What the data was seen to travel over.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Path {
    SharedMemory,
    Network,
    SameGpu,
    GpuPeer,
    HostGpu,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Encode, Decode)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Waived,
    /// The default, so that a point counts as good only once something has said that it is.
    #[default]
    Failed,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Encode, Decode)]
pub enum Unit {
    /// 10^9 payload bytes a second, counted once.
    #[default]
    #[serde(rename = "GB/s")]
    #[strum(serialize = "GB/s")]
    GigabytesPerSecond,
    #[serde(rename = "us")]
    #[strum(serialize = "us")]
    Microseconds,
}

impl Unit {
    /// A value as a speed, of which more is better. It also turns a speed back into a value.
    pub fn speed(self, value: f64) -> f64 {
        if self == Self::Microseconds { value.recip() } else { value }
    }
}

/// Operations timed one at a time, for tail figures. All in microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Singles {
    pub p50: f64,
    /// `None` under 100 samples, where it would only be the maximum.
    pub p99: Option<f64>,
    /// What reading the clock costs. It is part of every sample, and is not subtracted.
    pub clock_overhead: f64,
    pub samples: Vec<f64>,
}

/// One direction of a point under `--bidir`, measured while both ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Flow {
    pub origin: u32,
    pub target: u32,
    /// In the point's unit.
    pub value: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Point {
    #[serde(flatten)]
    pub key: Key,
    /// A transport's name; `cuda` for a benchmark within one PE; `auto` if none could be chosen.
    pub transport: String,
    #[serde(flatten)]
    pub settings: Settings,
    pub path: Path,
    /// For people to read. It names devices but not their shares, so it is the same in every launch.
    pub path_detail: String,
    /// The evidence for `path`, between PEs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Box<Route>>,
    pub status: Status,
    /// Why it was waived or failed.
    pub reason: Option<String>,
    pub verified: bool,
    /// It failed because a check found wrong data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wrong_data: bool,
    /// The median of `samples`. Only a point that is `ok` has one.
    pub value: Option<f64>,
    pub unit: Unit,
    /// The 95% interval of the median within this launch.
    pub ci_low: Option<f64>,
    pub ci_high: Option<f64>,
    /// For a value that another tool printed, the size of its last digit, in `unit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// Under `--bidir`, both directions. A rate is their sum, and a latency the slower one's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directions: Vec<Flow>,
    /// For a collective, the time of one call in microseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_us: Option<f64>,
    /// For a collective, its size over that time in GB/s. `value` is then the bus bandwidth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algbw: Option<f64>,
    /// Millions of operations a second.
    pub mops: Option<f64>,
    /// The interval was still wider than 1% when the point's time was up.
    #[serde(default)]
    pub noisy: bool,
    /// The rounds behind each sample. For a latency, above 1 means that a sample is a batch's mean.
    pub rounds_per_sample: Option<u64>,
    /// In `unit`, in the order taken.
    #[serde(default)]
    pub samples: Vec<f64>,
    pub singles: Option<Singles>,
    /// What a reader must know before trusting this point's value.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Point {
    /// Multiplies its value, and every figure that is in the same unit or in proportion to it.
    pub fn scale(&mut self, factor: f64) {
        let figures = [&mut self.value, &mut self.ci_low, &mut self.ci_high, &mut self.mops];
        let directions = self.directions.iter_mut().map(|flow| &mut flow.value);
        for figure in figures.into_iter().flatten().chain(&mut self.samples).chain(directions) {
            *figure *= factor;
        }
    }

    pub fn waived(self, reason: impl Into<String>) -> Self {
        self.without_value(Status::Waived, reason.into())
    }

    pub fn failed(self, reason: impl Into<String>) -> Self {
        self.without_value(Status::Failed, reason.into())
    }

    fn without_value(self, status: Status, reason: String) -> Self {
        let Self { key, transport, settings, path, path_detail, route, unit, warnings, .. } = self;
        let reason = Some(reason);
        Self {
            key,
            transport,
            settings,
            path,
            path_detail,
            route,
            unit,
            warnings,
            status,
            reason,
            ..Self::default()
        }
    }
}
