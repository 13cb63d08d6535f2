//! The errors that the kernel counts for network devices, and the packets that were sent again.

use std::path::{Path, PathBuf};

use results::health::{Counter, Meaning, Packets};
use results::setup::Nic;

use crate::setup::host::{attribute, number};
use crate::setup::nics;

const OF_INTERFACES: [(&str, Meaning); 6] = [
    ("statistics/rx_crc_errors", Meaning::Error),
    ("statistics/rx_frame_errors", Meaning::Error),
    ("statistics/tx_carrier_errors", Meaning::Error),
    ("carrier_down_count", Meaning::Error),
    ("statistics/rx_missed_errors", Meaning::Congestion),
    ("statistics/tx_dropped", Meaning::Congestion),
];

const OF_PORTS: [(&str, Meaning); 7] = [
    ("counters/port_rcv_errors", Meaning::Error),
    ("counters/link_downed", Meaning::Error),
    ("counters/link_error_recovery", Meaning::Error),
    ("counters/local_link_integrity_errors", Meaning::Error),
    ("counters/symbol_error", Meaning::Corrected),
    ("counters/port_xmit_discards", Meaning::Congestion),
    ("hw_counters/out_of_buffer", Meaning::Congestion),
];

/// InfiniBand's error counters have 4 to 16 bits, and stop at these values until they are reset.
const SATURATED: [(&str, u64); 5] = [
    ("port_rcv_errors", 0xffff),
    ("link_downed", 0xff),
    ("link_error_recovery", 0xff),
    ("local_link_integrity_errors", 0xf),
    ("symbol_error", 0xffff),
];

/// Files that list PCIe errors by kind, and end with their sum.
const OF_PCIE: [(&str, Meaning); 3] = [
    ("aer_dev_correctable", Meaning::Corrected),
    ("aer_dev_nonfatal", Meaning::Error),
    ("aer_dev_fatal", Meaning::Error),
];

/// Each makes a reliable connection send again.
const RESENDS: [&str; 2] = ["hw_counters/packet_seq_err", "hw_counters/local_ack_timeout_err"];

pub fn of_devices() -> Vec<Counter> {
    let in_use = nics::with_folders().into_iter().filter(|(nic, _)| nic.device().is_in_use);
    in_use.flat_map(|(nic, hardware)| of_device(&nic, &hardware)).collect()
}

/// `hardware` is the entry `device` in the folder of `nic`.
fn of_device(nic: &Nic, hardware: &Path) -> Vec<Counter> {
    let own = hardware.parent().unwrap_or(hardware);
    let (folder, files) = match nic.port {
        Some(port) => (own.join(format!("ports/{port}")), &OF_PORTS[..]),
        None => (own.to_owned(), &OF_INTERFACES[..]),
    };
    let plain = files.iter().map(|&(file, meaning)| (file, meaning, number(folder.join(file))));
    let pcie = OF_PCIE.map(|(file, meaning)| (file, meaning, last_number(hardware.join(file))));
    let counter = |(file, meaning, value): (&str, _, Option<u64>)| {
        let name = file.rsplit('/').next()?;
        let value = value?;
        let is_saturated = SATURATED.contains(&(name, value));
        Some(Counter { device: nic.device().name, name: name.into(), meaning, value, is_saturated })
    };
    plain.chain(pcie).filter_map(counter).collect()
}

fn last_number(file: PathBuf) -> Option<u64> {
    attribute(file)?.rsplit(' ').next()?.parse().ok()
}

/// What the RDMA port `NAME:PORT` has sent so far, or else this host's TCP. `None` if nothing counts it.
pub fn packets(port: Option<&str>) -> Option<Packets> {
    let Some(port) = port else {
        return of_tcp(&format!(
            "{}\n{}",
            attribute("/proc/net/snmp")?,
            attribute("/proc/net/netstat")?
        ));
    };
    let folder = Path::new("/sys/class/infiniband").join(port.replace(':', "/ports/"));
    let resent: Option<u64> = RESENDS.iter().map(|file| number::<u64>(folder.join(file))).sum();
    Some(Packets {
        sent: number(folder.join("counters/port_xmit_packets"))?,
        resent: resent?,
        needless: 0,
    })
}

/// `tables` have a line of names and a line of values for each protocol.
fn of_tcp(tables: &str) -> Option<Packets> {
    let value = |protocol, wanted| {
        let mut lines = tables.lines().filter(|line| line.starts_with(protocol));
        let mut fields = lines.next()?.split(' ').zip(lines.next()?.split(' '));
        fields.find(|(name, _)| *name == wanted)?.1.parse::<u64>().ok()
    };
    let resent = value("Tcp:", "RetransSegs")?;
    // A busy peer answers late, and then reports what it got twice. Linux before 5.9 counts only the reports.
    let needless = value("TcpExt:", "TCPDSACKRecvSegs").max(value("TcpExt:", "TCPDSACKRecv"))?;
    Some(Packets { sent: value("Tcp:", "OutSegs")? + resent, resent, needless })
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::Sysfs;

    use super::*;

    #[test]
    fn this_kernel_counts_tcp() {
        assert!(packets(None).is_some());
        let snmp = "Ip: OutSegs\nIp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 98 2\nTcpExt: TCPDSACKRecv\nTcpExt: 1";
        assert_eq!(of_tcp(snmp), Some(Packets { sent: 100, resent: 2, needless: 1 }));
    }

    #[test]
    fn a_port_has_the_counters_that_its_folders_have() {
        let tree = Sysfs::gpu_host();
        let folder = "sys/class/infiniband/mlx5_0";
        tree.set(folder, &[("ports/1/counters/link_downed", "2")]);
        tree.set(Sysfs::NIC, &[("aer_dev_correctable", "RxErr 3\nBadTLP 4\nTOTAL_ERR_COR 7")]);
        let nic = Nic { name: "mlx5_0".into(), port: Some(1), ..Nic::default() };
        let found = of_device(&nic, &tree.path(folder).join("device"));
        let found =
            Vec::from_iter(found.iter().map(|c| (&*c.device, &*c.name, c.meaning, c.value)));
        let expected = [
            ("mlx5_0:1", "link_downed", Meaning::Error, 2),
            ("mlx5_0:1", "aer_dev_correctable", Meaning::Corrected, 7),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_counter_is_saturated_at_the_end_of_its_own_width() {
        let tree = Sysfs::gpu_host();
        let folder = "sys/class/infiniband/mlx5_0";
        let files =
            ["link_downed", "port_rcv_errors"].map(|name| format!("ports/1/counters/{name}"));
        tree.set(folder, &[(&files[0], "255"), (&files[1], "255")]);
        let nic = Nic { name: "mlx5_0".into(), port: Some(1), ..Nic::default() };
        let found = of_device(&nic, &tree.path(folder).join("device"));
        let found = Vec::from_iter(found.iter().map(|c| (&*c.name, c.is_saturated)));
        assert_eq!(found, [("port_rcv_errors", false), ("link_downed", true)]);
    }
}
