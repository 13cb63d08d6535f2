//! What the coordinator and the agents say to each other.

use std::collections::BTreeMap;
use std::time::Duration;

use bench_defs::Request;
use results::Key;
use results::protocol::{Event, LocalRank};
use serde::{Deserialize, Serialize};

use crate::exit::Exit;

/// How often each side says that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// From the coordinator. A host has one trial at a time.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Alive,
    Start {
        trial: u32,
        part: Part,
    },
    /// The point that the trial has announced may begin.
    Go,
    Stop,
    Dismissed(Exit),
}

/// One host's part in a trial.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub seat: Seat,
    /// With none, the worker examines the host.
    pub steps: Vec<Request>,
    /// Set for the workers.
    pub variables: BTreeMap<String, String>,
    /// The points to leave out.
    pub done: Vec<Key>,
    /// The coordinator is to get every event whole.
    pub wants_all: bool,
    pub local_rank: Option<LocalRank>,
    /// The two PEs of a pair are on one host.
    pub one_host: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Seat {
    #[default]
    Alone,
    /// So many PEs, all on this host.
    Several(u32),
    /// PE 0 of a pair, which waits for the other's call.
    First,
    /// PE 1, which calls this contact.
    Second(String),
    /// The agent's resident worker, as this PE of these two ranks of its MPI job.
    InMpi { pe: u32, ranks: [u32; 2] },
}

/// From an agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum Update {
    /// Always the first.
    Hello(Hello),
    Alive,
    Trial {
        trial: u32,
        pe: u32,
        news: TrialNews,
    },
    /// It has had a signal to end.
    Leaving,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TrialNews {
    Event(Event),
    /// The PE could not start, or has died.
    Fault(String),
    /// The other host did not take its call.
    PeerOutOfReach,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    pub name: String,
    /// Names may repeat in containers.
    pub boot_id: String,
    /// The switches above it, as Slurm names them.
    pub switch: Option<String>,
    /// Where other agents can call it.
    pub contact: String,
}
