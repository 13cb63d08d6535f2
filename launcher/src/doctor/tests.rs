//! The checks that no made-up sysfs can reach: those of visible GPUs, and of a job that ends early.

use results::protocol::{GpuLinks, Inventory, Iommu, PciDevice, PciHop};
use results::setup::{Card, Nic, Pcie};
use results::{Point, Report};

use super::check::{Check, Status};
use super::{devices, pcie, trial};
use crate::made_up;

const FULL: Pcie = Pcie { gt_per_second: 32.0, width: 16, max_gt_per_second: 32.0, max_width: 16 };

/// A GPU and an InfiniBand card, with the ports on the way to each.
fn host(to_gpu: &str, to_nic: &str) -> Inventory {
    let mut inventory = made_up::inventory();
    let host = &mut inventory.host;
    let state = Some("ACTIVE".into());
    host.setup.nics =
        vec![Nic { name: "nic".into(), kind: "InfiniBand".into(), state, ..Nic::default() }];
    host.setup.gpus =
        vec![Card { pci_bus_id: "0".into(), state: Card::UP.into(), ..Card::default() }];
    let hop = |name: &str| PciHop { bus_id: name.into(), link: Some(FULL), acs: Some(0) };
    let device = |name: &str, ports: &str| PciDevice {
        name: name.into(),
        path: ports.split_whitespace().chain([name]).map(hop).collect(),
        iommu: Iommu::PassThrough,
    };
    host.pci_devices = vec![device("GPU 0", to_gpu), device("nic", to_nic)];
    inventory
}

fn on_one_switch() -> Inventory {
    host("root up left", "root up right")
}

fn change(inventory: &mut Inventory, bus_id: &str, change: impl Fn(&mut PciHop)) {
    let hops = inventory.host.pci_devices.iter_mut().flat_map(|device| &mut device.path);
    hops.filter(|hop| hop.bus_id == bus_id).for_each(change);
}

/// Those that are not simply fine.
fn remarks(checks: Vec<Check>) -> String {
    let odd = checks.iter().filter(|check| ![Status::Ok, Status::Absent].contains(&check.status));
    Vec::from_iter(odd.map(|check| format!("{} {}", check.status, check.name))).join(", ")
}

#[test]
fn a_link_is_held_to_what_both_its_ends_can_do() {
    let slow = Pcie { gt_per_second: 16.0, ..FULL };
    let narrow = Pcie { width: 8, ..FULL };
    let small_slot = Pcie { max_width: 8, ..narrow };
    for (changes, expected) in [
        (vec![], ""),
        (vec![("GPU 0", slow)], "unchecked link speed"),
        (vec![("GPU 0", narrow)], "PROBLEM links"),
        (vec![("nic", slow)], "PROBLEM links"),
        (vec![("up", slow)], "PROBLEM links"),
        (vec![("nic", narrow), ("right", small_slot)], "note links"),
    ] {
        let mut inventory = on_one_switch();
        changes
            .iter()
            .for_each(|(at, link)| change(&mut inventory, at, |hop| hop.link = Some(*link)));
        assert_eq!(remarks(pcie::checks(&inventory.host)), expected, "{changes:?}");
    }
    let mut passed_through = host("", "");
    change(&mut passed_through, "nic", |hop| hop.link = Some(narrow));
    assert_eq!(remarks(pcie::checks(&passed_through.host)), "unchecked links");
}

#[test]
fn acs_counts_only_in_a_switch_that_peers_share() {
    for (mut inventory, port, control, expected) in [
        (on_one_switch(), "right", Some(0x1d), "PROBLEM ACS"),
        (on_one_switch(), "right", Some(0x5d), "note ACS"),
        (on_one_switch(), "right", Some(0x01), ""),
        (on_one_switch(), "left", None, "unchecked ACS"),
        (on_one_switch(), "root", Some(0x1d), ""),
        (host("root up left", "root2 up2 right"), "right", Some(0x1d), ""),
        (host("root up a up2 left", "root up a up2 right"), "a", Some(0x1d), ""),
        (host("root up a up2 left", "root up right"), "left", Some(0x1d), "PROBLEM ACS"),
    ] {
        change(&mut inventory, port, |hop| hop.acs = control);
        assert_eq!(remarks(pcie::checks(&inventory.host)), expected, "{port} {control:?}");
    }
}

#[test]
fn an_iommu_that_translates_is_named_and_one_that_is_hidden_is_not_passed() {
    let mut host = on_one_switch().host;
    host.pci_devices[1].iommu = Iommu::Unknown;
    assert_eq!(remarks(pcie::checks(&host)), "unchecked IOMMU");
    host.pci_devices[0].iommu = Iommu::Translating;
    let expected = if cfg!(target_arch = "x86_64") { "PROBLEM IOMMU" } else { "note IOMMU" };
    assert_eq!(remarks(pcie::checks(&host)), expected);
    host.is_virtual_machine = true;
    assert_eq!(remarks(pcie::checks(&host)), "unchecked ACS, unchecked IOMMU");
}

#[test]
fn gpudirect_needs_peer_memory_or_dma_buf() {
    let status = |has_peer_memory, has_gpudirect, has_dma_buf| {
        let mut inventory = on_one_switch();
        inventory.host.has_peer_memory = has_peer_memory;
        let gpu = Default::default();
        let links = GpuLinks { gpu, nvlinks: None, peers: Vec::new(), has_gpudirect, has_dma_buf };
        inventory.gpus = Ok(vec![links]);
        devices::gpudirect(&inventory).unwrap().status
    };
    assert_eq!(status(false, true, false), Status::Problem);
    assert_eq!([status(true, true, false), status(false, true, true)], [Status::Ok; 2]);
    assert_eq!(status(true, false, false), Status::Note);
    assert_eq!(devices::gpudirect(&on_one_switch()).unwrap().status, Status::Unchecked);
}

#[test]
fn transports_that_a_crash_kept_from_their_turn_are_not_passed() {
    let point = |name: &str| Point { transport: name.into(), ..Point::default() };
    let report = Report {
        points: vec![point("shm").failed("wrong data"), point("nvshmem").waived("no NVSHMEM")],
        errors: vec!["rank 1 crashed".into()],
        ..Report::default()
    };
    let checks = trial::checks(&report, &[made_up::inventory()]);
    assert!(checks.last().unwrap().text.ends_with("cuda-ipc, ucx, mpi"));
    assert_eq!(remarks(checks), "PROBLEM shm, PROBLEM job, unchecked transports");
}
