//! What a worker's benchmarks and transports declare, and the launcher learns from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::named::named;
use crate::request::Memory;

/// That of most benchmarks.
pub const BUDGET: Duration = Duration::from_millis(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    pub benchmarks: Vec<Spec>,
    /// In the order in which `auto` tries them.
    pub transports: Vec<TransportSpec>,
}

impl Catalogue {
    pub fn benchmark(&self, name: &str) -> Option<&Spec> {
        self.benchmarks.iter().find(|spec| spec.name == name)
    }

    pub fn transport(&self, name: &str) -> Option<&TransportSpec> {
        self.transports.iter().find(|spec| spec.name == name)
    }
}

/// What a benchmark says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    /// A few words, for `linkgauge list` and the headings of tables.
    pub summary: String,
    pub scope: Scope,
    pub sizes: Sizes,
    /// It has one operation in flight, and gives a time rather than a rate.
    pub latency: bool,
    /// The names of the axes along which its points differ, besides operation, size and PEs.
    pub axes: Vec<String>,
    pub params: Vec<Param>,
    /// The flags of `linkgauge run` that it heeds, besides those that go with its scope.
    pub flags: Vec<Flag>,
    /// It has a suite of the same name for `linkgauge check`.
    pub has_checks: bool,
    /// How long one point may go on sampling, unless the user says.
    pub budget: Duration,
}

impl Spec {
    /// A benchmark that measures rates, and has no axes or options of its own.
    pub fn new(name: &str, summary: &str, scope: Scope, sizes: Sizes) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            scope,
            sizes,
            latency: false,
            axes: Vec::new(),
            params: Vec::new(),
            flags: Vec::new(),
            has_checks: false,
            budget: BUDGET,
        }
    }
}

/// The PEs that make one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// One PE and its GPUs.
    Pe,
    /// An origin and a target, over a transport that has this capability.
    Pair(Capability),
    /// The PEs of a group at once, which do the same number of rounds. The time is the slowest one's.
    Group(Capability),
}

impl Scope {
    /// `None` if it needs no transport.
    pub fn capability(self) -> Option<Capability> {
        match self {
            Self::Pe => None,
            Self::Pair(capability) | Self::Group(capability) => Some(capability),
        }
    }
}

/// A kind of operation that a transport may offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Capability {
    #[strum(serialize = "atomics")]
    Atomics,
    #[strum(serialize = "puts and gets")]
    Rma,
    #[strum(serialize = "puts with a signal")]
    Signals,
    #[strum(serialize = "two-sided messages")]
    Messages,
    #[strum(serialize = "collectives")]
    Collectives,
}

impl Capability {
    pub fn is_one_sided(self) -> bool {
        matches!(self, Self::Atomics | Self::Rma | Self::Signals)
    }
}

/// The sizes of a sweep. The two numbers are its ends, in bytes, unless the user gives others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sizes {
    Bytes(u64, u64),
    /// Whole words of `--width`.
    Words(u64, u64),
    /// One such word, whatever the user says.
    OneWord,
}

named! {
    /// A flag of `linkgauge run` that only some benchmarks heed.
    pub enum Flag {
        /// With `--width` and `--contend`. Each size has a point for each operation.
        AtomicOp,
        /// With `--in-place`.
        Dtype,
        Advise,
        AlignGpuPages,
    }
}

/// An option that is set with `--param NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub help: String,
    pub kind: ParamKind,
    /// As a user would type it. Without one, the option's owner chooses.
    pub default: Option<String>,
}

impl Param {
    pub fn new(name: &str, help: &str, kind: ParamKind, default: Option<&str>) -> Self {
        Self { name: name.into(), help: help.into(), kind, default: default.map(String::from) }
    }
}

/// The values that an option takes. The two numbers are the least and the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    Size(u64, u64),
    Count(u64, u64),
    Text,
}

/// What a transport says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransportSpec {
    pub name: String,
    pub summary: String,
    /// A GPU kernel issues the operations, and not the CPU.
    pub runs_on_gpu: bool,
    /// Where its buffers may lie. The first holds unless `--memory` is given.
    pub memories: Vec<Memory>,
    /// It reaches no other host.
    pub one_host: bool,
    /// What it may offer. It is not opened for work that needs none of these.
    pub capabilities: Vec<Capability>,
    pub params: Vec<Param>,
}

impl TransportSpec {
    /// A one-sided transport that the CPU drives, on host memory, between any hosts.
    pub fn new(name: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            runs_on_gpu: false,
            memories: vec![Memory::Host],
            one_host: false,
            capabilities: vec![Capability::Atomics, Capability::Rma, Capability::Signals],
            params: Vec::new(),
        }
    }
}
