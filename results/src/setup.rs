//! What a run ran on: hosts, GPUs, libraries, and the settings that steer a transport.

use std::collections::{BTreeMap, HashMap};

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

pub use crate::host_setup::{Card, Device, HostSetup, Nic, Pcie};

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
    /// Hosts that are alike share one. Other tools and the first release have none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_setups: Vec<HostSetup>,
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

    /// Each host's set-up, by its name.
    pub fn setups_by_host(&self) -> HashMap<&str, &HostSetup> {
        let setups = self.host_setups.iter();
        setups.flat_map(|setup| setup.hosts.iter().map(move |host| (&**host, setup))).collect()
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
    /// The CPUs it may run on, as a list such as `0-3,8`.
    pub cpus: String,
    /// The NUMA nodes of those CPUs.
    pub numa_nodes: Vec<u32>,
    pub gpu: Option<Gpu>,
    /// The host's network devices. A result has only their names here, and the rest in [`Run::host_setups`].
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
