//! The bytes that this host's network interfaces have moved, for all its processes together.

use std::collections::BTreeMap;
use std::path::Path;

use procfs::Current;
use procfs::net::InterfaceDeviceStatus;

use crate::setup::host::entries;

pub const TCP: &str = "TCP";
/// What an interface carries when nothing says that it is TCP.
pub const PACKETS: &str = "packets";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    pub protocol: &'static str,
    pub name: String,
}

/// Sent and received together.
pub type Bytes = BTreeMap<Device, u64>;

pub fn interfaces() -> Bytes {
    // /proc follows this process's network namespace, which /sys does not.
    let interfaces = InterfaceDeviceStatus::current().into_iter().flat_map(|status| status.0);
    let interfaces = interfaces.map(|(name, counts)| {
        (Device { protocol: PACKETS, name }, counts.sent_bytes + counts.recv_bytes)
    });
    interfaces.collect()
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
