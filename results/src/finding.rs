//! Something that a result shows to be wrong with a host, a link or a GPU.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Unit;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    WrongData,
    UnreachableHost,
    LossyHost,
    SlowHost,
    SlowGpu,
    SlowLink,
    OddHost,
    Bottleneck,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// The culprits, not their peers; for a link, its two ends. Empty if the evidence cannot tell.
    pub hosts: Vec<String>,
    /// Where `hosts` is empty, the hosts among which the cause lies.
    pub suspects: Vec<String>,
    /// The PEs meant, if it is not the whole of each host.
    pub pes: Vec<u32>,
    /// For a bottleneck, the hosts on each side of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Vec<String>>,
    pub text: String,
    /// The strongest first.
    pub evidence: Vec<Evidence>,
    /// The indices of the report's points that it rests on.
    #[serde(skip)]
    pub points: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Evidence {
    /// Slow links in one piece of work. The figures are those of the middle one.
    Speed { work: String, links: usize, value: f64, expected: f64, unit: Unit, path_detail: String },
    /// Work that failed, or whose data was wrong.
    Failure { work: String, reason: String },
    /// A variable's value here and on most others. `None` is unset.
    Setting { variable: String, setting: Option<String>, usual: Option<String> },
    /// A fact of a host's set-up, such as `eth0 MTU`, here and on most others.
    Setup { fact: String, value: String, usual: String },
    /// Packets that had to be sent again.
    Loss { work: String, sent: u64, resent: u64 },
    /// An error counter that grew during the run.
    Count { device: String, counter: String, increase: u64 },
}

impl Finding {
    /// As yet about no host, and without evidence.
    pub fn new(kind: FindingKind, text: String) -> Self {
        Self {
            kind,
            hosts: Vec::new(),
            suspects: Vec::new(),
            pes: Vec::new(),
            groups: Vec::new(),
            text,
            evidence: Vec::new(),
            points: Vec::new(),
        }
    }

    /// `slow-host: node2`, for a place that has no room for the text.
    pub fn title(&self) -> String {
        match self.hosts.is_empty() {
            true if self.suspects.is_empty() => self.kind.to_string(),
            true => format!("{}: among {}", self.kind, crate::text::some_of(&self.suspects, 4)),
            false => format!("{}: {}", self.kind, self.hosts.join(", ")),
        }
    }
}
