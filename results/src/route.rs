//! The evidence for a point's path: what the library says, and which devices carried its bytes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    /// The library and its component, such as `Open MPI osc=pt2pt` or `UCX`.
    pub library: String,
    /// The library's own names for what it may use between the two PEs, such as `tcp/eth0`.
    pub lanes: Vec<String>,
    /// The devices of the origin's host that carried this point's work, by name.
    pub devices: Vec<DeviceShare>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceShare {
    /// Such as `eth0` or `mlx5_0:1`.
    pub name: String,
    /// `TCP`, `InfiniBand`, `RoCE`, `RDMA`, or `packets` for anything else on a network interface.
    pub protocol: String,
    /// Its part of the bytes that all these devices moved, from 0 to 1.
    pub share: f64,
}
