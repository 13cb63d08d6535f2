//! This host's active ports, and which of them a PE takes.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, bail, ensure};
use bench_defs::request::Memory;
use verbs_sys::{Device, Verbs};

use super::address::{Address, Gid};
use super::settings::Settings;
use crate::session::Session;
use crate::setup::host::attribute;
use crate::skip::Skip;

/// An active port of an open device.
pub struct Port {
    pub device: Rc<Device>,
    pub number: u8,
    pub address: Address,
}

/// Collective: the port that the user named for this PE, or else the one nearest to its `memory`.
pub fn choose(session: &Session, settings: &Settings, memory: Memory) -> Result<Port, Skip> {
    let named = active().and_then(|ports| named(ports, settings));
    let mut ports = session.world.agree(named.map_err(Skip::waived))?;
    let kinds: Vec<bool> = ports.iter().map(|port| port.address.is_ethernet).collect();
    let everyones = session.world.share(&kinds);
    let all_have =
        |port: &Port| everyones.iter().all(|kinds| kinds.contains(&port.address.is_ethernet));
    prefer(&mut ports, all_have);
    prefer(&mut ports, |port| {
        !port.address.is_ethernet || port.address.gids.iter().any(Gid::is_routable)
    });
    // A far slower port is for management or storage.
    let fastest = ports.iter().map(Port::rate).max().unwrap_or(0);
    prefer(&mut ports, |port| 2 * port.rate() >= fastest);
    prefer(&mut ports, |port| !port.address.is_ethernet);

    let home = Home::of(session, memory);
    let nearest = ports.into_iter().min_by_key(|port| {
        (
            Reverse(home.nearness(&port.device.folder)),
            Reverse(port.rate()),
            port.address.port.clone(),
        )
    });
    let port = nearest.expect("a host without ports has been turned away");
    session.world.agree(port.with(settings).map_err(Skip::waived))
}

/// Keeps the `wanted` ones, if there are any.
fn prefer(ports: &mut Vec<Port>, wanted: impl Fn(&Port) -> bool) {
    if ports.iter().any(&wanted) {
        ports.retain(wanted);
    }
}

/// At least one, or why there is none.
pub fn active() -> Result<Vec<Port>> {
    let mut ports = Vec::new();
    let mut faults = Vec::new();
    for (name, device) in Verbs::load()?.devices() {
        let device = match device {
            Ok(device) => device,
            Err(error) => {
                faults.push(format!("{name} does not open: {error}"));
                continue;
            }
        };
        for number in 1..=device.limits.ports {
            match device.port(number) {
                Ok(port) if port.is_active => ports.push(Port::new(&device, &port)),
                Ok(_) => faults.push(format!("{name}:{number} is not active")),
                Err(error) => faults.push(format!("{name}:{number}: {error}")),
            }
        }
    }
    match (ports.is_empty(), faults.is_empty()) {
        (false, _) => Ok(ports),
        (true, true) => bail!("libibverbs finds no InfiniBand or RoCE device"),
        (true, false) => bail!("there is no active RDMA port: {}", faults.join(", ")),
    }
}

fn named(mut ports: Vec<Port>, settings: &Settings) -> Result<Vec<Port>> {
    let Some(name) = &settings.device else { return Ok(ports) };
    let all: Vec<String> = ports.iter().map(|port| port.address.port.clone()).collect();
    ports.retain(|port| *name == port.device.name || *name == port.address.port);
    ensure!(
        !ports.is_empty(),
        "--param device={name} is not among the active ports: {}",
        all.join(", ")
    );
    Ok(ports)
}

impl Port {
    fn new(device: &Rc<Device>, port: &verbs_sys::Port) -> Self {
        let gid =
            |verbs_sys::Gid { index, address, is_roce_v2 }| Gid { index, address, is_roce_v2 };
        let address = Address {
            port: format!("{}:{}", device.name, port.number),
            is_ethernet: port.is_ethernet,
            needs_global_route: port.needs_global_route,
            lid: port.lid,
            gids: device.gids(port).into_iter().map(gid).collect(),
            mtu: port.mtu,
            max_message: port.max_message,
            reads_served: device.limits.reads_served,
            has_atomics: device.limits.has_atomics,
        };
        Self { device: device.clone(), number: port.number, address }
    }

    /// In Gbit/s. The file reads `200 Gb/sec (4X HDR)`.
    fn rate(&self) -> u32 {
        let text = attribute(self.device.folder.join(format!("ports/{}/rate", self.number)));
        text.and_then(|text| text.split([' ', '.']).next()?.parse().ok()).unwrap_or(0)
    }

    /// Leaves in its address only what the user allows.
    pub fn with(mut self, settings: &Settings) -> Result<Self> {
        let Address { port, gids, mtu, needs_global_route, .. } = &mut self.address;
        if let Some(index) = settings.gid {
            let gid = gids.iter().copied().find(|gid| gid.index == index).with_context(|| {
                let describe =
                    |gid: &Gid| format!("{} ({})", gid.index, gid.address.to_canonical());
                let all: Vec<String> = gids.iter().map(describe).collect();
                format!("--param gid={index} is not among those of {port}: {}", all.join(", "))
            })?;
            *gids = vec![gid];
        }
        if let Some(asked) = settings.mtu {
            ensure!(asked <= *mtu, "--param mtu={asked} is more than the {mtu} that {port} takes");
            *mtu = asked;
        }
        *needs_global_route |= settings.gid.is_some() || settings.traffic_class.is_some();
        Ok(self)
    }
}

/// Where a PE's buffer lies.
struct Home {
    numa_nodes: Vec<u32>,
    /// The GPU's folder under /sys/devices, whose path names the PCIe bridges above it.
    gpu: Option<PathBuf>,
}

impl Home {
    fn of(session: &Session, memory: Memory) -> Self {
        let pe = &session.here().pe;
        match pe.gpu.as_ref().filter(|_| memory == Memory::Gpu) {
            Some(gpu) => Self {
                numa_nodes: gpu.numa_node.into_iter().collect(),
                gpu: Path::new("/sys/bus/pci/devices").join(&gpu.pci_bus_id).canonicalize().ok(),
            },
            None => Self { numa_nodes: pe.numa_nodes.clone(), gpu: None },
        }
    }

    /// Of the RDMA device in `folder`: the bridges that it shares with the GPU, then its NUMA node.
    fn nearness(&self, folder: &Path) -> (usize, bool) {
        let card = folder.join("device").canonicalize().unwrap_or_default();
        let steps = self.gpu.iter().flat_map(|gpu| gpu.components().zip(card.components()));
        let node = attribute(folder.join("device/numa_node")).and_then(|node| node.parse().ok());
        (
            steps.take_while(|(own, other)| own == other).count(),
            node.is_some_and(|node| self.numa_nodes.contains(&node)),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_card_on_the_gpu_s_switch_is_nearest_and_then_one_on_its_node() {
        let sys = tempfile::tempdir().unwrap();
        let sys = sys.path().canonicalize().unwrap();
        let home = Home { numa_nodes: vec![1], gpu: Some(sys.join("root1/switch0/down0/gpu")) };
        let nearness = |name: &str, place: &str, node: &str| {
            fs::create_dir_all(sys.join(place)).unwrap();
            fs::write(sys.join(place).join("numa_node"), node).unwrap();
            fs::create_dir(sys.join(name)).unwrap();
            std::os::unix::fs::symlink(sys.join(place), sys.join(name).join("device")).unwrap();
            home.nearness(&sys.join(name))
        };
        let from_far_to_near = [
            nearness("a", "root0/nic", "0"),
            nearness("b", "root2/nic", "1"),
            nearness("c", "root1/switch1/down0/nic", "1"),
            nearness("d", "root1/switch0/down1/nic", "1"),
        ];
        assert!(from_far_to_near.is_sorted_by(|a, b| a < b), "{from_far_to_near:?}");
    }
}
