//! What a run ran on: hosts, GPUs, libraries, and the settings that steer a transport.

use std::collections::{BTreeMap, HashMap};

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Run {
    pub label: String,
    /// `linkgauge`, or the tool whose log this was read from.
    pub tool: String,
    pub version: String,
    /// Seconds since the Unix epoch.
    pub started: Option<f64>,
    /// The arguments after the program's name.
    pub arguments: Vec<String>,
    /// What each of its benchmarks measures, in a few words.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub summaries: BTreeMap<String, String>,
    /// The options of its benchmarks and its transport, as they were given or by default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    pub pes: Vec<Pe>,
    /// The transport in use, once one has been agreed.
    pub transport: Option<String>,
    /// What linkgauge chose on the user's behalf, and why: `auto`'s transport, `osc=sm`.
    pub choices: Vec<String>,
    /// The libraries that rank 0 loaded.
    pub libraries: Vec<Library>,
    /// Rank 0's variables that steer a transport, less secrets.
    pub environment: BTreeMap<String, String>,
    pub slurm: Option<SlurmJob>,
}

impl Run {
    /// Each PE's host, by rank.
    pub fn hosts(&self) -> HashMap<u32, &str> {
        self.pes.iter().map(|pe| (pe.rank, pe.host.as_str())).collect()
    }

    /// The value of a recorded variable on `pe`.
    pub fn variable<'a>(&'a self, pe: &'a Pe, name: &str) -> Option<&'a String> {
        pe.environment.get(name).map_or(self.environment.get(name), Option::as_ref)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Pe {
    pub rank: u32,
    pub host: String,
    /// The worker's process id.
    pub pid: u32,
    pub cpu_model: Option<String>,
    /// The release of Linux.
    pub kernel: Option<String>,
    /// The CPUs it may run on, as a list such as `0-3,8`.
    pub cpus: String,
    /// The NUMA nodes of those CPUs.
    pub numa_nodes: Vec<u32>,
    pub gpu: Option<Gpu>,
    /// The host's network devices.
    pub nics: Vec<Nic>,
    /// The recorded variables in which it differs from rank 0. `None` is one that it does not have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Gpu {
    /// Its number among the GPUs that this PE sees.
    pub ordinal: u32,
    pub name: String,
    pub uuid: String,
    pub pci_bus_id: String,
    pub numa_node: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Nic {
    pub name: String,
    /// `InfiniBand`, `RoCE`, `RDMA`, `Slingshot` or `Ethernet`.
    pub kind: String,
    pub numa_node: Option<u32>,
    /// An RDMA device is listed once for each of its ports.
    pub port: Option<u32>,
    /// In the kernel's words, such as `ACTIVE` or `DOWN` for a port, and `up` for an interface.
    pub state: Option<String>,
    /// The link's own rate, in 10^9 bits a second.
    pub gbit_per_second: Option<f64>,
    pub mtu: Option<u32>,
    pub driver: Option<String>,
    pub firmware: Option<String>,
}

impl Nic {
    pub const ETHERNET: &str = "Ethernet";

    /// Whether it moves data without the kernel's network stack.
    pub fn is_rdma(&self) -> bool {
        self.kind != Self::ETHERNET
    }

    /// One that does not say counts as up.
    pub fn is_up(&self) -> bool {
        self.state.as_deref().is_none_or(|state| ["ACTIVE", "up", "unknown"].contains(&state))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Library {
    /// `MPI`, `UCX`, `CUDA driver`, `NVRTC`, `NVSHMEM` or `GDRCopy`.
    pub name: String,
    pub version: String,
    pub path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct SlurmJob {
    pub id: String,
    pub nodes: String,
}
