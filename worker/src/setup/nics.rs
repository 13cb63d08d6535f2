//! What Linux says about this host's network devices.

use std::path::Path;

use results::setup::Nic;

use super::host::{attribute, entries};

/// The ports of RDMA devices, and the network interfaces that have hardware behind them.
pub fn all() -> Vec<Nic> {
    under(Path::new("/sys/class"))
}

fn under(class: &Path) -> Vec<Nic> {
    let mut nics = Vec::new();
    for (name, device) in entries(class.join("infiniband")) {
        for (number, port) in entries(device.join("ports")) {
            // These read `4: ACTIVE` and `200 Gb/sec (4X HDR)`.
            let word = |file, at| Some(attribute(port.join(file))?.split(' ').nth(at)?.to_owned());
            nics.push(Nic {
                port: number.parse().ok(),
                state: word("state", 1),
                gbit_per_second: word("rate", 0).and_then(|rate| rate.parse().ok()),
                firmware: attribute(device.join("fw_ver")).filter(|version| !version.is_empty()),
                ..bare(&name, &device, rdma_kind(&port))
            });
        }
    }
    nics.extend(
        entries(class.join("cxi")).iter().map(|(name, device)| bare(name, device, "Slingshot")),
    );
    for (name, interface) in entries(class.join("net")) {
        // The kernel writes -1 for what it does not know, which does not parse.
        let number = |file| attribute(interface.join(file))?.parse::<u32>().ok();
        // Type 1 is Ethernet; IP over InfiniBand is listed under its RDMA device.
        if interface.join("device").exists() && number("type") == Some(1) {
            nics.push(Nic {
                state: attribute(interface.join("operstate")),
                gbit_per_second: number("speed").map(|megabits| f64::from(megabits) / 1e3),
                mtu: number("mtu"),
                ..bare(&name, &interface, Nic::ETHERNET)
            });
        }
    }
    nics
}

fn bare(name: &str, folder: &Path, kind: &str) -> Nic {
    let driver = folder.join("device/driver").read_link().ok();
    Nic {
        name: name.into(),
        kind: kind.into(),
        numa_node: attribute(folder.join("device/numa_node")).and_then(|node| node.parse().ok()),
        driver: driver.and_then(|driver| Some(driver.file_name()?.to_str()?.into())),
        ..Nic::default()
    }
}

/// What a port under /sys/class/infiniband speaks.
pub fn rdma_kind(port: &Path) -> &'static str {
    match attribute(port.join("link_layer")).as_deref() {
        Some("InfiniBand") => "InfiniBand",
        Some("Ethernet") => "RoCE",
        _ => "RDMA",
    }
}
