//! Hosts' set-ups: which are odd, and how they are shown.

use std::ops::Range;

use linkgauge_results::Report;
use linkgauge_results::analysis::odd_hosts;
use linkgauge_results::render::Format;
use linkgauge_results::setup::{Card, HostSetup, Nic, Pcie};

use crate::fields::{PAGES, csv_rows};
use crate::made_up::*;

const LINK: Pcie = Pcie { gt_per_second: 32.0, width: 16, max_gt_per_second: 32.0, max_width: 16 };

pub fn setup(hosts: Range<u32>) -> HostSetup {
    let nic = |name: &str, kind: &str, state: &str| Nic {
        name: name.into(),
        kind: kind.into(),
        state: Some(state.into()),
        gbit_per_second: Some(400.0),
        mtu: Some(4096),
        driver: Some("mlx5_core".into()),
        firmware: Some("28.39".into()),
        pcie: Some(LINK),
        ..Nic::default()
    };
    let gpu = |bus: &str| Card {
        pci_bus_id: bus.into(),
        name: Some("H100".into()),
        state: Card::UP.into(),
        driver: Some("nvidia".into()),
        driver_version: Some("580".into()),
        firmware: Some("96.00".into()),
        pcie: Some(LINK),
    };
    HostSetup {
        hosts: hosts.map(|number| format!("node{number}")).collect(),
        cpu_model: Some("EPYC".into()),
        kernel: Some("6.8".into()),
        nics: vec![
            Nic { port: Some(1), ..nic("mlx5_0", "InfiniBand", "ACTIVE") },
            Nic { addressed: true, ..nic("eth0", "Ethernet", "up") },
            nic("eth1", "Ethernet", "down"),
        ],
        gpus: vec![gpu("13:00"), gpu("23:00")],
    }
}

/// One pair is measured on `hosts` hosts of two PEs, of which `node0` is changed.
fn cluster(hosts: u32, change: impl Fn(&mut HostSetup)) -> Report {
    let mut report = report_on(2 * hosts, 2, vec![point("put-bw", "put", 8, 1.0)]);
    report.run.host_setups = vec![setup(0..1), setup(1..hosts)];
    change(&mut report.run.host_setups[0]);
    report
}

fn how_it_differs(change: fn(&mut HostSetup)) -> String {
    let texts = odd_hosts(&cluster(3, change).run).into_iter().map(|finding| finding.text);
    texts.collect::<String>().replace("node0 is set up unlike the rest: ", "")
}

#[test]
fn each_kind_of_difference_is_named_alone() {
    let is = |change, expected: &str| assert_eq!(how_it_differs(change), expected);
    is(|h| h.kernel = Some("6.1".into()), "kernel is 6.1 against 6.8.");
    is(|h| h.nics[1].mtu = Some(1500), "eth0 MTU is 1500 against 4096.");
    is(
        |h| h.nics[0].gbit_per_second = Some(100.0),
        "mlx5_0:1 speed is 100 Gbit/s against 400 Gbit/s.",
    );
    is(|h| h.nics[0].firmware = Some("28.1".into()), "mlx5_0:1 firmware is 28.1 against 28.39.");
    is(
        |h| h.gpus[0].driver_version = Some("570".into()),
        "GPU 13:00 driver is nvidia 570 against nvidia 580.",
    );
    is(
        |h| h.gpus[1].pcie = Some(Pcie { width: 8, ..LINK }),
        "GPU 23:00 PCIe width is x8 against x16.",
    );
    is(|h| drop(h.gpus.remove(0)), "GPU 13:00 is missing against up.");
    is(|h| drop(h.nics.remove(0)), "mlx5_0:1 is missing against ACTIVE.");
    let down = |host: &mut HostSetup| {
        host.nics[0].state = Some("DOWN".into());
        host.nics[0].mtu = Some(256);
    };
    is(down, "mlx5_0:1 is DOWN against ACTIVE.");
}

#[test]
fn what_says_nothing_of_a_host_makes_none_odd() {
    let harmless: [fn(&mut HostSetup); 5] = [
        |host| host.gpus[0].pcie = Some(Pcie { gt_per_second: 2.5, ..LINK }),
        |host| host.gpus[0].firmware = None,
        |host| host.nics[2].mtu = Some(1500),
        |host| host.nics[1].name = "enx0a1b".into(),
        |host| host.nics.push(Nic { name: "br0".into(), is_virtual: true, ..host.nics[1].clone() }),
    ];
    assert_eq!(harmless.map(how_it_differs), [""; 5]);
}

#[test]
fn of_two_hosts_that_differ_neither_is_blamed() {
    let found = odd_hosts(&cluster(2, |host| host.nics[1].mtu = Some(1500)).run);
    assert_eq!((found.len(), found[0].hosts.len(), found[0].suspects.len()), (1, 0, 2));
}

#[test]
fn an_odd_host_among_many_is_in_every_format_and_the_rest_take_few_lines() {
    let report = cluster(512, |host| host.nics[1].mtu = Some(1500));
    for format in PAGES.into_iter().chain([Format::Junit, Format::Json]) {
        says(&rendered(&report, format), "node0 is set up unlike the rest: eth0 MTU is 1500");
    }
    assert_eq!(csv_rows(&report)[0]["findings"], "odd-host: node0");
    let table = rendered(&report, Format::Table);
    says(&table, "EPYC, Linux 6.8");
    says(&table, "GPU 13:00, GPU 23:00: GPU, up, H100, driver nvidia 580, VBIOS 96.00, PCIe width");
    says(&table, "(on node1, node2, node3, node4 and 507 more)");
    assert!(table.lines().count() < 40 && !table.contains("eth1"), "{table}");
    says(&rendered(&report, Format::Html), "eth1");
}
