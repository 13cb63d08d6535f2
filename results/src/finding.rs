//! Something that a result shows to be wrong with a host, a link or a GPU.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Unit;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    WrongData,
    SlowHost,
    SlowGpu,
    SlowLink,
    OddHost,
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
    /// A point whose data was wrong.
    Failure { work: String, reason: String },
    /// A variable's value here and on most others. `None` is unset.
    Setting { variable: String, setting: Option<String>, usual: Option<String> },
    /// A fact of a host's set-up, such as `eth0 MTU`, here and on most others.
    Setup { fact: String, value: String, usual: String },
}

impl Finding {
    /// `slow-host: node2`, for a place that has no room for the text.
    pub fn title(&self) -> String {
        match self.hosts.is_empty() {
            true => format!("{}: among {}", self.kind, crate::text::some_of(&self.suspects, 4)),
            false => format!("{}: {}", self.kind, self.hosts.join(", ")),
        }
    }
}
