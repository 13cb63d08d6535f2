//! What a host says of itself to `qualify`: its devices, and the errors that they have counted.

use serde::{Deserialize, Serialize};

use crate::Gpu;
use crate::setup::HostSetup;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub setup: HostSetup,
    /// The interfaces that have an address of their own.
    pub interfaces: Vec<String>,
    /// The GPUs that the job can use, or why there are none.
    pub gpus: Result<Vec<WiredGpu>, String>,
    pub counters: Vec<Counter>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WiredGpu {
    pub gpu: Gpu,
    /// The PCIe generation that card and slot share, and the lanes that the card has.
    pub pcie: Option<(u32, u32)>,
    /// The number of NVLinks that are up.
    pub nvlinks: u32,
    /// The ordinals of the GPUs that it reaches through them.
    pub nvlink_peers: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// As in [`HostSetup::devices`].
    pub device: String,
    pub name: String,
    pub meaning: Meaning,
    pub value: u64,
    /// It has stopped at its largest value, so that further errors do not show.
    pub is_saturated: bool,
}

/// What it means when a counter grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Meaning {
    /// Data was damaged or a link went down. A healthy device has none in the time of a run.
    Error,
    /// The hardware has put something right, as it now and then does when it is healthy.
    Corrected,
    /// Packets were dropped for want of room, which the run's own load can cause.
    Congestion,
    /// The milliseconds for which a GPU was slowed down to keep it cool.
    Throttled,
}

/// What one host has sent in some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packets {
    pub sent: u64,
    /// Those among them that it sent again.
    pub resent: u64,
    /// Those among these that had arrived the first time after all.
    pub needless: u64,
}

impl Packets {
    pub fn since(self, before: Self) -> Self {
        Self {
            sent: self.sent.saturating_sub(before.sent),
            resent: self.resent.saturating_sub(before.resent),
            needless: self.needless.saturating_sub(before.needless),
        }
    }

    pub fn lost(self) -> u64 {
        self.resent.saturating_sub(self.needless)
    }
}
