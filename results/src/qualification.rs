//! What `linkgauge qualify` has concluded. It is stored, since the points alone do not give it.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Finding;

/// The axis on which a point has the name of its rail.
pub const RAIL_AXIS: &str = "rail";

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    Unknown,
    Fail,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Qualification {
    pub verdict: Verdict,
    /// The culprits, sorted.
    pub bad_hosts: Vec<String>,
    /// Those that neither passed nor are culprits, sorted.
    pub unjudged_hosts: Vec<String>,
    pub findings: Vec<Finding>,
    /// What was held against what, in sentences.
    pub compared: Vec<String>,
    /// What was not judged, in sentences. What rules out a pass comes first.
    pub not_compared: Vec<String>,
    /// As the last whole pass found them.
    pub rails: Vec<RailSummary>,
    /// How often everything was measured.
    pub passes: u64,
    /// With more than one pass, when each finding was there.
    pub episodes: Vec<Episode>,
}

/// One network device of each host. Rates are payload one way, in GB/s.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RailSummary {
    pub name: String,
    /// The hosts in the order of their groups.
    pub hosts: Vec<String>,
    pub pairs: usize,
    pub rounds: u32,
    /// The links' own rate, in 10^9 bits a second.
    pub link_gbit_per_second: Option<f64>,
    /// What the best pairs reached again when they were measured alone.
    pub best: Option<f64>,
    pub median: Option<f64>,
    /// A link below this is slow.
    pub floor: Option<f64>,
    /// The median over pairs of half a small put's round trip.
    pub latency_us: Option<f64>,
    /// What one half of the sound hosts sent to the other at once.
    pub bisection: Option<f64>,
}

/// Passes in a row that had one finding. Times are seconds since the run began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The finding's kind and hosts.
    pub title: String,
    /// The start of the first of these passes.
    pub came: f64,
    /// The start of the next pass, unless the run ended first.
    pub went: Option<f64>,
}

impl Qualification {
    pub fn verdict_of(&self, host: &str) -> Verdict {
        let is_in = |names: &[String]| names.binary_search_by(|name| (**name).cmp(host)).is_ok();
        if is_in(&self.bad_hosts) {
            Verdict::Fail
        } else if is_in(&self.unjudged_hosts) {
            Verdict::Unknown
        } else {
            Verdict::Pass
        }
    }
}
