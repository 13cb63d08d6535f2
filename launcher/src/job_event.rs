//! What rank 0's launcher learns of a job, and how that reaches a launcher outside the job.

use std::collections::BTreeSet;

use results::protocol::Event;
use serde::{Deserialize, Serialize};

use crate::signals;

/// How one start of a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    /// The request or the way of starting it is wrong.
    Refused(String),
    /// A rank died. Starting the job again may get further.
    Crashed(String),
    /// A hang, or another fault that starting again would not mend.
    Failed(String),
    /// A survey over MPI hung, and the links between these hosts are dead. A new job can go round them.
    Severed {
        text: String,
        ranks: u32,
        links: BTreeSet<[String; 2]>,
    },
    Interrupted(i32),
}

impl Ending {
    pub fn interruption() -> Option<Self> {
        signals::received().map(Self::Interrupted)
    }

    /// What went wrong, if anything did.
    pub fn fault(&self) -> Option<String> {
        match self {
            Self::Finished => None,
            Self::Refused(text) | Self::Crashed(text) | Self::Failed(text) => Some(text.clone()),
            Self::Severed { text, .. } => Some(text.clone()),
            &Self::Interrupted(signal) => Some(format!("interrupted by {}", signals::name(signal))),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobEvent {
    /// From rank 0's worker.
    Worker(Event),
    /// Rank 0's launcher is still watching the job.
    Alive,
    Ended(Ending),
}

/// Tells these events from whatever else comes out of `mpirun`.
const MARK: &str = "@linkgauge ";

impl JobEvent {
    pub fn to_line(&self) -> String {
        format!(
            "{MARK}{}\n",
            serde_json::to_string(self).expect("an event has no map with odd keys")
        )
    }

    /// `None` for a line that is someone else's.
    pub fn from_line(line: &str) -> Option<serde_json::Result<Self>> {
        line.split_once(MARK).map(|(_, json)| serde_json::from_str(json))
    }
}
