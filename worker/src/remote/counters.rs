//! The packets that this host's network devices have sent.

use std::collections::BTreeMap;
use std::path::Path;

use procfs::Current;
use procfs::net::InterfaceDeviceStatus;

use crate::setup::host::{attribute, entries, rdma_kind};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    /// A port of an RDMA device: what it speaks, and its name.
    Rdma(&'static str, String),
    Interface(String),
    /// TCP segments, over whichever interface.
    Tcp,
}

#[derive(Clone, Debug, Default)]
pub struct Packets(pub BTreeMap<Counter, u64>);

impl Packets {
    pub fn sent_so_far() -> Self {
        // /proc follows this process's network namespace, which /sys does not.
        let interfaces = InterfaceDeviceStatus::current().into_iter().flat_map(|status| status.0);
        let interfaces =
            interfaces.map(|(name, device)| (Counter::Interface(name), device.sent_packets));
        let tcp = attribute("/proc/net/snmp").and_then(|table| tcp_segments(&table));
        let tcp = tcp.map(|sent| (Counter::Tcp, sent));
        Self(interfaces.chain(tcp).chain(rdma_ports(Path::new("/sys/class/infiniband"))).collect())
    }

    /// Each count less `other`'s, and at least 0.
    pub fn less(mut self, other: &Self) -> Self {
        self.0
            .iter_mut()
            .for_each(|(counter, count)| *count = count.saturating_sub(other.count(counter)));
        self
    }

    /// The smaller of each count.
    pub fn least(mut self, other: &Self) -> Self {
        self.0.iter_mut().for_each(|(counter, count)| *count = other.count(counter).min(*count));
        self
    }

    pub fn count(&self, counter: &Counter) -> u64 {
        self.0.get(counter).copied().unwrap_or(0)
    }
}

/// From a line of names and a line of numbers. `procfs` refuses the whole file when a kernel lacks any field.
fn tcp_segments(table: &str) -> Option<u64> {
    let mut rows = table.lines().filter(|row| row.starts_with("Tcp:")).map(str::split_whitespace);
    rows.next()?.zip(rows.next()?).find(|&(name, _)| name == "OutSegs")?.1.parse().ok()
}

fn rdma_ports(class: &Path) -> Vec<(Counter, u64)> {
    let mut ports = Vec::new();
    for (device, folder) in entries(class) {
        for (number, port) in entries(folder.join("ports")) {
            // The second is where EFA counts.
            let sent = ["counters/port_xmit_packets", "hw_counters/tx_pkts"]
                .map(|file| attribute(port.join(file)));
            let sent = sent.into_iter().flatten().find_map(|count| count.parse().ok());
            ports.extend(
                sent.map(|sent| {
                    (Counter::Rdma(rdma_kind(&port), format!("{device}:{number}")), sent)
                }),
            );
        }
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rdma_ports_are_read_as_the_kernel_lays_them_out() {
        let class = tempfile::tempdir().unwrap();
        let port = class.path().join("mlx5_3/ports/1");
        std::fs::create_dir_all(port.join("counters")).unwrap();
        std::fs::write(port.join("counters/port_xmit_packets"), "1234\n").unwrap();
        std::fs::write(port.join("link_layer"), "InfiniBand\n").unwrap();
        assert_eq!(
            rdma_ports(class.path()),
            [(Counter::Rdma("InfiniBand", "mlx5_3:1".into()), 1234)]
        );
    }
}
