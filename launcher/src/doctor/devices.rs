//! Checks of a host's GPUs and network devices, and of the way between the two.

use results::protocol::{GpuLinks, Host, Inventory};
use results::setup::{Card, Nic};
use results::text::words;

use super::check::Check;
use super::check::Section::{Gpus, Network};

fn near(node: Option<u32>) -> Option<String> {
    node.map(|node| format!("NUMA node {node}"))
}

pub fn gpus(inventory: &Inventory) -> Vec<Check> {
    let card = |card: &Card| {
        let device = card.device();
        let remedy = "see what dmesg says of NVRM, then load the driver or restart the host";
        match device.is_up {
            true => Gpus.ok(&card.pci_bus_id, device.to_string()),
            false => Gpus.problem(&card.pci_bus_id, device.to_string(), Some(remedy)),
        }
    };
    let mut checks = Vec::from_iter(inventory.host.setup.gpus.iter().map(card));
    match &inventory.gpus {
        Ok(gpus) => checks.extend(gpus.iter().map(visible)),
        Err(why) if !checks.is_empty() => {
            let text = format!("this host has GPUs, and CUDA does not reach them: {why}");
            checks.push(Gpus.unchecked("CUDA", text, None));
        }
        Err(why) => checks.push(
            Gpus.absent("GPU", format!("{why}; GPU work will be waived, so run it on a GPU node")),
        ),
    }
    checks
}

fn visible(GpuLinks { gpu, nvlinks, peers, .. }: &GpuLinks) -> Check {
    let access = match words(peers.iter().map(|peer| format!("GPU {peer}"))) {
        peers if peers.is_empty() => "no peer access".into(),
        peers => format!("peer access to {peers}"),
    };
    let facts = [
        Some(format!("{} at {}", gpu.name, gpu.pci_bus_id)),
        nvlinks.map(|links| format!("{links} NVLinks up")),
        near(gpu.numa_node),
        Some(access),
    ];
    Gpus.ok(&format!("GPU {}", gpu.ordinal), Vec::from_iter(facts.into_iter().flatten()).join("; "))
}

pub fn nics(host: &Host) -> Vec<Check> {
    if host.setup.nics.is_empty() {
        let text = "there is only loopback; in a container, pass the host's devices in";
        return vec![Network.absent("device", text)];
    }
    host.setup.nics.iter().map(nic).collect()
}

fn nic(nic: &Nic) -> Check {
    let device = nic.device();
    let name = &device.name;
    let text = words([device.to_string()].into_iter().chain(near(nic.numa_node)));
    let remedy = match (nic.state.as_deref(), &*nic.kind) {
        _ if !device.is_in_use => return Network.absent(name, text + ", with no address"),
        (None, _) => return Network.unchecked(name, text + ", whose state is not known", None),
        _ if device.is_up => return Network.ok(name, text),
        (Some("INIT" | "ARMED"), "InfiniBand") => "start a subnet manager, such as opensm",
        (_, "InfiniBand") => "check its cable and its switch port with `ibstat`",
        _ => "bring its interface up with `ip link`, and check its cable and its switch port",
    };
    Network.problem(name, text, Some(remedy))
}

/// For a host that has both a GPU and a device that might reach it.
pub fn gpudirect(inventory: &Inventory) -> Option<Check> {
    let name = "GPUDirect";
    let host = &inventory.host;
    let visible = inventory.gpus.as_deref().unwrap_or_default();
    let has_gpu = !host.setup.gpus.is_empty() || !visible.is_empty();
    if !has_gpu || !host.setup.nics.iter().any(Nic::is_rdma) {
        return None;
    }
    let remedy = "run `modprobe nvidia-peermem`, or install NVIDIA's open kernel modules";
    Some(if visible.iter().any(|gpu| !gpu.has_gpudirect) {
        Network.note(name, "this model of GPU has no GPUDirect RDMA", None)
    } else if host.has_peer_memory {
        Network.ok(name, "the peer memory module is loaded")
    } else if visible.is_empty() {
        let text = "no peer memory module is loaded, and only a visible GPU tells of dma-buf";
        Network.unchecked(name, text, Some("run doctor in a job that has a GPU"))
    } else if visible.iter().all(|gpu| gpu.has_dma_buf) {
        Network.ok(name, "the GPUs offer dma-buf, which RDMA drivers take from Linux 5.12 on")
    } else if host.setup.nics.iter().any(Nic::has_verbs) {
        let text = "there is neither peer memory nor dma-buf, so GPU data goes through the host";
        Network.problem(name, text, Some(remedy))
    } else {
        Network.unchecked(name, "these devices reach a GPU through their own driver", None)
    })
}
