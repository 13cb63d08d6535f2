//! The bytes that this host's network devices have moved, for all its processes together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use procfs::Current;
use procfs::net::InterfaceDeviceStatus;

use crate::setup::host::{attribute, entries};
use crate::setup::nics::rdma_kind;

/// A port's counters of what it sent and received, and the bytes in their unit. The second is EFA's.
const RDMA_COUNTERS: [([&str; 2], u64); 2] = [
    (["counters/port_xmit_data", "counters/port_rcv_data"], 4),
    (["hw_counters/tx_bytes", "hw_counters/rx_bytes"], 1),
];

/// What an interface carries when nothing says that it is TCP.
pub const PACKETS: &str = "packets";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    pub protocol: &'static str,
    pub name: String,
}

/// Sent and received together.
pub type Bytes = BTreeMap<Device, u64>;

pub fn read() -> Bytes {
    // /proc follows this process's network namespace, which /sys does not.
    let interfaces = InterfaceDeviceStatus::current().into_iter().flat_map(|status| status.0);
    let interfaces = interfaces.map(|(name, counts)| {
        (Device { protocol: PACKETS, name }, counts.sent_bytes + counts.recv_bytes)
    });
    interfaces.chain(rdma_ports(Path::new("/sys/class/infiniband"))).collect()
}

/// Also those that have no counters.
pub fn names() -> Vec<String> {
    let interfaces = InterfaceDeviceStatus::current().into_iter().flat_map(|status| status.0);
    let rdma = ports(Path::new("/sys/class/infiniband")).map(|(name, _)| name);
    interfaces.map(|(name, _)| name).chain(rdma).collect()
}

/// Each count less `other`'s, and at least 0.
pub fn less(mut bytes: Bytes, other: &Bytes) -> Bytes {
    for (device, count) in &mut bytes {
        *count = count.saturating_sub(other.get(device).copied().unwrap_or(0));
    }
    bytes
}

/// The interfaces at the bottom of a bond, bridge or VLAN, or else `interface` itself.
pub fn beneath(interface: &str) -> Vec<String> {
    let links = entries(Path::new("/sys/class/net").join(interface));
    let lower = links.iter().filter_map(|(name, _)| name.strip_prefix("lower_"));
    let bottom: Vec<String> = lower.flat_map(beneath).collect();
    if bottom.is_empty() { vec![interface.to_owned()] } else { bottom }
}

/// Each RDMA port's name and folder.
fn ports(class: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    entries(class).into_iter().flat_map(|(device, folder)| {
        let ports = entries(folder.join("ports")).into_iter();
        ports.map(move |(number, port)| (format!("{device}:{number}"), port))
    })
}

fn rdma_ports(class: &Path) -> Bytes {
    let counted = |(name, port): (String, PathBuf)| {
        let count = |file: &str| attribute(port.join(file))?.parse::<u64>().ok();
        let bytes = RDMA_COUNTERS.iter().find_map(|([sent, received], unit)| {
            Some(count(sent)?.wrapping_add(count(received)?).wrapping_mul(*unit))
        })?;
        Some((Device { protocol: rdma_kind(&port), name }, bytes))
    };
    ports(class).filter_map(counted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rdma_ports_are_read_as_the_kernel_lays_them_out() {
        let class = tempfile::tempdir().unwrap();
        let port = class.path().join("mlx5_3/ports/1");
        std::fs::create_dir_all(port.join("counters")).unwrap();
        std::fs::write(port.join("counters/port_xmit_data"), "1000\n").unwrap();
        std::fs::write(port.join("counters/port_rcv_data"), "25\n").unwrap();
        std::fs::write(port.join("link_layer"), "InfiniBand\n").unwrap();
        let device = Device { protocol: "InfiniBand", name: "mlx5_3:1".into() };
        assert_eq!(rdma_ports(class.path()), [(device, 4100)].into());
    }
}
