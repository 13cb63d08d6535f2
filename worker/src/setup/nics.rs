//! What Linux says about this host's network devices.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use results::setup::Nic;

use super::host::{attribute, entries, number};
use super::{ethtool, pci};

/// How the ports that lead from a bridge to containers and virtual machines are named.
const GUEST_PORTS: [&str; 3] = ["veth", "vnet", "tap"];

/// The ports of RDMA devices, the interfaces of network cards, and the interfaces that carry an
/// address. A card's virtual functions are left out unless they are in use here.
pub fn all() -> Vec<Nic> {
    with_folders().into_iter().map(|(nic, _)| nic).collect()
}

/// Each with the folder of its hardware.
pub fn with_folders() -> Vec<(Nic, PathBuf)> {
    under(Path::new("/sys/class"), with_address())
}

/// The interfaces that have an address by which another host could reach them.
pub fn with_address() -> BTreeSet<String> {
    let addresses = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let routable = addresses.filter(|one| !one.is_loopback() && !one.is_link_local());
    // A further address of `eth0` may be labelled `eth0:1`.
    routable.filter_map(|one| one.name.split(':').next().map(String::from)).collect()
}

fn under(class: &Path, with_address: BTreeSet<String>) -> Vec<(Nic, PathBuf)> {
    let net = class.join("net");
    let addressed = BTreeSet::from_iter(with_address.iter().flat_map(|name| stack(&net, name)));
    let mut nics = Vec::new();
    let mut add = |nic, folder: &Path| nics.push((nic, folder.join("device")));
    for (name, folder) in entries(class.join("infiniband")) {
        if !is_spare_function(&folder.join("device"), &addressed) {
            for (number, port) in entries(folder.join("ports")) {
                add(rdma_port(&name, &folder, &number, &port), &folder);
            }
        }
    }
    for (name, folder) in entries(class.join("cxi")) {
        add(bare(&name, &folder, "Slingshot"), &folder);
    }
    for (name, folder) in entries(&net) {
        let is_addressed = addressed.contains(&name);
        if !is_addressed && !is_port_of_card(&folder) {
            continue;
        }
        let kind = match number(folder.join("type")) {
            Some(libc::ARPHRD_ETHER) => Nic::ETHERNET,
            Some(libc::ARPHRD_INFINIBAND) if is_addressed => Nic::IPOIB,
            _ => continue,
        };
        add(Nic { addressed: is_addressed, ..interface(&name, &folder, kind) }, &folder);
    }
    nics
}

/// `name` and the interfaces beneath it, or nothing if it is a bridge that leads only to guests.
fn stack(net: &Path, name: &str) -> Vec<String> {
    let links = entries(net.join(name));
    let lower = links.iter().filter_map(|(link, _)| link.strip_prefix("lower_"));
    let outward = lower.filter(|port| !GUEST_PORTS.iter().any(|start| port.starts_with(start)));
    let mut names = Vec::from_iter(outward.flat_map(|lower| stack(net, lower)));
    if !names.is_empty() || !net.join(name).join("bridge").exists() {
        names.push(name.into());
    }
    names
}

/// A virtual function that has no address here, while its card has an RDMA device of its own.
fn is_spare_function(device: &Path, addressed: &BTreeSet<String>) -> bool {
    !entries(device.join("physfn/infiniband")).is_empty()
        && !entries(device.join("net")).iter().any(|(name, _)| addressed.contains(name))
}

/// Neither a virtual function, nor the switch port that stands for one, such as `pf0vf7`.
fn is_port_of_card(interface: &Path) -> bool {
    let device = interface.join("device");
    device.exists()
        && !pci::is_virtual_function(&device)
        && !attribute(interface.join("phys_port_name")).is_some_and(|name| name.contains("pf"))
}

fn rdma_port(name: &str, folder: &Path, port_number: &str, port: &Path) -> Nic {
    // These read `4: ACTIVE` and `200 Gb/sec (4X HDR)`.
    let state = attribute(port.join("state"));
    Nic {
        port: port_number.parse().ok(),
        state: state.and_then(|state| Some(state.split_once(": ")?.1.into())),
        gbit_per_second: number(port.join("rate")),
        firmware: attribute(folder.join("fw_ver")).filter(|version| !version.is_empty()),
        ..bare(name, folder, rdma_kind(port))
    }
}

fn interface(name: &str, folder: &Path, kind: &str) -> Nic {
    let [driver, firmware] = ethtool::driver_and_firmware(name);
    // Old kernels write an unknown speed as the largest number of 16 or 32 bits.
    let megabits = number::<i32>(folder.join("speed")).filter(|&speed| speed > 0 && speed != 65535);
    let bare = bare(name, folder, kind);
    Nic {
        state: attribute(folder.join("operstate")),
        gbit_per_second: megabits.map(|megabits| f64::from(megabits) / 1e3),
        mtu: number(folder.join("mtu")),
        driver: bare.driver.clone().or(driver),
        firmware,
        is_virtual: !folder.join("device").exists(),
        ..bare
    }
}

fn bare(name: &str, folder: &Path, kind: &str) -> Nic {
    let device = folder.join("device");
    Nic {
        name: name.into(),
        kind: kind.into(),
        numa_node: number(device.join("numa_node")),
        driver: pci::driver(&device),
        driver_version: pci::driver_version(&device),
        pcie: pci::link(&pci::physical(&device)),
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

#[cfg(test)]
mod tests {
    use linkgauge_tests::Sysfs;

    use super::*;

    fn found(tree: &Sysfs, with_address: &str) -> Vec<Nic> {
        let names = with_address.split_whitespace().map(String::from).collect();
        under(&tree.path("sys/class"), names).into_iter().map(|(nic, _)| nic).collect()
    }

    fn names(tree: &Sysfs, with_address: &str) -> String {
        Vec::from_iter(found(tree, with_address).into_iter().map(|nic| nic.name)).join(" ")
    }

    fn add_interface(tree: &Sysfs, name: &str, device: Option<&str>, more: &[(&str, &str)]) {
        let folder = format!("sys/class/net/{name}");
        tree.set(&folder, &[("type", "1"), ("operstate", "up"), ("mtu", "9000"), ("speed", "-1")]);
        tree.set(&folder, more);
        device.inspect(|device| tree.link(&format!("{folder}/device"), device));
    }

    #[test]
    fn ports_and_interfaces_are_read_as_the_kernel_writes_them() {
        let tree = Sysfs::gpu_host();
        add_interface(&tree, "made0", Some(Sysfs::NIC), &[("speed", "25000")]);
        add_interface(&tree, "made1", None, &[("type", "32")]);
        let nics = found(&tree, "made1");
        let words = Vec::from_iter(nics.iter().map(|nic| nic.device().to_string()));
        let expected = [
            "InfiniBand, ACTIVE, 400 Gbit/s, driver mlx5_core, firmware 28.39.1002, PCIe link 32 GT/s x16",
            "Ethernet, up, 25 Gbit/s, MTU 9000, driver mlx5_core, PCIe link 32 GT/s x16",
            "IPoIB, up, MTU 9000",
        ];
        assert_eq!(words, expected);
        assert_eq!(Vec::from_iter(nics.iter().map(Nic::is_rdma)), [true, false, false]);
        assert_eq!(Vec::from_iter(nics.iter().map(|n| n.device().is_in_use)), [true, false, true]);
    }

    #[test]
    fn virtual_functions_count_only_where_they_are_used() {
        let tree = Sysfs::gpu_host();
        let function = "sys/devices/function";
        tree.set(function, &[("net/made0/type", "1")]);
        tree.link(&format!("{function}/physfn"), Sysfs::NIC);
        tree.add_rdma("mlx5_9", function);
        add_interface(&tree, "made0", Some(function), &[]);
        add_interface(&tree, "made1", Some(Sysfs::NIC), &[("phys_port_name", "pf0vf0")]);
        assert_eq!(names(&tree, ""), "mlx5_0");
        assert_eq!(names(&tree, "made0"), "mlx5_0 mlx5_9 made0");
        // As a container sees it.
        std::fs::remove_dir_all(tree.path(Sysfs::NIC).join("infiniband")).unwrap();
        std::fs::remove_dir_all(tree.path("sys/class/infiniband/mlx5_0")).unwrap();
        assert_eq!(names(&tree, ""), "mlx5_9");
    }

    #[test]
    fn what_lies_beneath_an_address_counts_unless_it_leads_to_guests() {
        let tree = Sysfs::default();
        let bridge = [("bridge/stp_state", "0"), ("lower_veth1/type", "1")];
        add_interface(&tree, "docker0", None, &bridge);
        add_interface(&tree, "br0", None, &[bridge[0], bridge[1], ("lower_made0/type", "1")]);
        ["made0", "made1", "veth1"].iter().for_each(|name| add_interface(&tree, name, None, &[]));
        assert_eq!(names(&tree, "docker0 br0"), "br0 made0");
    }
}
