//! The evidence for a point's path: what the library says, and which devices carried its bytes.

use std::collections::BTreeMap;
use std::fmt;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Route {
    /// The library and its component, such as `Open MPI osc=pt2pt` or `UCX`.
    pub library: String,
    /// The library's own names for what it may use between the two PEs, such as `tcp/eth0`.
    pub lanes: Vec<String>,
    /// The library has the target's CPU carry out each operation, which it sends as a message.
    pub emulated: bool,
    /// The devices of the origin's host that carried this point's work, by name.
    pub devices: Vec<DeviceShare>,
    /// What linkgauge chose for a connection that it made itself, such as `mtu` and `gid`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub connection: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct DeviceShare {
    /// Such as `eth0` or `mlx5_0:1`.
    pub name: String,
    /// `TCP`, `InfiniBand`, `RoCE`, `Slingshot`, `RDMA`, or `packets` for anything else on a network interface.
    pub protocol: String,
    /// Its part of the bytes that all these devices moved, from 0 to 1.
    pub share: f64,
}

impl Route {
    /// Each lane, less its device where the bytes were seen to leave by another: the kernel routes
    /// a TCP lane by the peer's address, whatever the lane is called.
    fn lanes_as_seen(&self) -> Vec<&str> {
        let carried = |device: &str| self.devices.iter().any(|seen| seen.name == device);
        let is_used = |lane: &&str| lane.split_once('/').is_some_and(|(_, device)| carried(device));
        let lanes = self.lanes.iter().map(String::as_str);
        if self.devices.is_empty() {
            return lanes.collect();
        }
        let mut used: Vec<&str> = lanes.clone().filter(is_used).collect();
        if used.is_empty() {
            used = lanes.filter_map(|lane| lane.split('/').next()).collect();
            used.dedup();
        }
        used
    }
}

/// A point's `path_detail`, such as `TCP over eth0 and eth1; Open MPI osc=pt2pt`.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for alike in self.devices.chunk_by(|a, b| a.protocol == b.protocol) {
            let names: Vec<&str> = alike.iter().map(|device| device.name.as_str()).collect();
            write!(f, "{} over {}; ", alike[0].protocol, names.join(" and "))?;
        }
        f.write_str(&self.library)?;
        if !self.lanes.is_empty() {
            write!(f, " {}", self.lanes_as_seen().join(" or "))?;
        }
        f.write_str(if self.emulated { ", emulated by messages" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_never_contradicts_the_devices_that_were_seen() {
        let detail = |lanes: &[&str], devices: &[&str]| {
            let device = |&name: &&str| DeviceShare {
                name: name.into(),
                protocol: "TCP".into(),
                ..DeviceShare::default()
            };
            let lanes = lanes.iter().map(|&lane| lane.into()).collect();
            let devices = devices.iter().map(device).collect();
            Route { library: "UCX".into(), lanes, devices, ..Route::default() }.to_string()
        };
        assert_eq!(detail(&["tcp/eth1"], &["eth0"]), "TCP over eth0; UCX tcp");
        assert_eq!(detail(&["tcp/eth0", "tcp/eth1"], &["eth1"]), "TCP over eth1; UCX tcp/eth1");
        assert_eq!(detail(&[], &["eth0", "eth1"]), "TCP over eth0 and eth1; UCX");
        assert_eq!(detail(&["posix/memory", "cma/memory"], &[]), "UCX posix/memory or cma/memory");
    }
}
