//! Checks of the PCIe links of GPUs and network devices, and of what slows traffic between them.

use results::group_by;
use results::protocol::{Host, Iommu, PciDevice, PciHop};
use results::setup::{Card, Device, Nic};
use results::text::{count, some_of};

use super::check::Check;
use super::check::Section::Pcie;

/// In the ACS control register: redirect requests, redirect completions, and control egress.
const ACS_REDIRECTS: u16 = 0x04 | 0x08 | 0x20;
/// Requests that a device has translated itself, by ATS, still go direct.
const ACS_DIRECT_TRANSLATED: u16 = 0x40;

const LISTED: usize = 4;

struct Endpoint<'a> {
    pci: &'a PciDevice,
    is_gpu: bool,
    /// A GPU or an RDMA device, which reach each other's memory.
    is_peer: bool,
}

pub fn checks(host: &Host) -> Vec<Check> {
    let mut endpoints = Vec::new();
    let mut unseen = Vec::new();
    let is_working = |device: &Device| device.is_in_use && device.is_up && !device.is_virtual;
    for device in host.setup.devices().into_iter().filter(is_working) {
        let pci = host.pci_devices.iter().find(|pci| pci.name == device.name);
        if pci.and_then(|pci| pci.path.last()?.link).is_none() {
            unseen.push(device.name);
        }
        let is_gpu = device.kind == Card::KIND;
        let is_peer = ![Nic::ETHERNET, Nic::IPOIB].contains(&device.kind);
        endpoints.extend(pci.map(|pci| Endpoint { pci, is_gpu, is_peer }));
    }
    let mut checks = links(&endpoints);
    if !unseen.is_empty() {
        let text = format!("the kernel shows no PCIe link for {}", some_of(unseen, LISTED));
        checks.push(Pcie.unchecked("links", text, None));
    }
    endpoints.retain(|endpoint| endpoint.is_peer);
    if endpoints.len() < 2 || !endpoints.iter().any(|endpoint| endpoint.is_gpu) {
        let text = "ACS and the IOMMU were not looked at: no GPU has a peer on PCIe";
        checks.push(Pcie.absent("peers", text));
    } else {
        checks.extend([acs(&endpoints, host), iommu(&endpoints, host)]);
    }
    checks
}

fn names<'a>(endpoints: impl IntoIterator<Item = &'a Endpoint<'a>>) -> String {
    some_of(endpoints.into_iter().map(|endpoint| &endpoint.pci.name), LISTED)
}

/// A path is a root port, two ports for each switch, and the device. So its links are its pairs.
fn links(endpoints: &[Endpoint]) -> Vec<Check> {
    let all = endpoints.iter().flat_map(|one| one.pci.path.rchunks(2).map(move |ends| (ends, one)));
    let mut checks = Vec::new();
    let mut sound = 0;
    let mut resting = Vec::new();
    for (_, users) in group_by(all, |(ends, _)| &ends[ends.len() - 1].bus_id) {
        let (ends, first) = users[0];
        let (lower, upper) = ends.split_last().expect("a chunk is not empty");
        let Some(link) = lower.link else { continue };
        let slot = upper.first().and_then(|port| port.link);
        let most_lanes = slot.map_or(link.max_width, |slot| slot.max_width.min(link.max_width));
        let top_speed = slot.map_or(f64::MAX, |slot| slot.max_gt_per_second);
        let top_speed = top_speed.min(link.max_gt_per_second);
        let is_own = first.pci.path.last() == Some(lower);
        let is_slower = link.gt_per_second < top_speed;
        // A GPU's card may hold a switch of its own, which slows down with it.
        let may_rest = users.iter().all(|(_, user)| user.is_gpu);

        let users = names(users.iter().map(|(_, user)| *user));
        let which = if is_own { users } else { format!("switch {} above {users}", lower.bus_id) };
        let own_best = format!("{} GT/s x{}", link.max_gt_per_second, link.max_width);
        let is_degraded = link.width < most_lanes || (is_slower && !may_rest);
        let is_held_back = most_lanes < link.max_width || top_speed < link.max_gt_per_second;
        if is_degraded && slot.is_some() {
            let text = format!(
                "{which} runs at {link}, where both ends can do {top_speed} GT/s x{most_lanes}"
            );
            let remedy = "reseat the card and its riser, and see the slot's settings in the BIOS";
            checks.push(Pcie.problem("links", text, Some(remedy)));
        } else if is_degraded {
            let text =
                format!("{which} can do {own_best} and runs at {link}, in a slot that is hidden");
            checks.push(Pcie.unchecked("links", text, Some("run doctor on the physical host")));
        } else {
            if is_held_back && is_own {
                let text = format!(
                    "{which} can do {own_best}, and its slot {top_speed} GT/s x{most_lanes}"
                );
                checks.push(Pcie.note("links", text, Some("move it if there is a better slot")));
            }
            if is_slower { resting.push(which) } else { sound += 1 }
        }
    }
    if sound > 0 {
        let text = format!("{} as fast and wide as both ends allow", count(sound, "link"));
        checks.insert(0, Pcie.ok("links", text));
    }
    if !resting.is_empty() {
        let which = some_of(resting, LISTED);
        let text = format!("the width is full for {which}, but an idle GPU hides its link's speed");
        checks.push(Pcie.unchecked(
            "link speed",
            text,
            Some("`linkgauge run host-copy` measures it"),
        ));
    }
    checks
}

/// The downstream ports of `one`'s path from the first switch that it shares with another.
/// Traffic that has to pass a root port goes through the CPU whatever ACS says.
fn ports_towards_peers<'a>(one: &Endpoint<'a>, all: &[Endpoint]) -> Vec<&'a PciHop> {
    let path = &one.pci.path;
    let shared = |other: &Endpoint| {
        path.iter().zip(&other.pci.path).take_while(|(a, b)| a.bus_id == b.bus_id).count()
    };
    let peers = all.iter().filter(|other| one.is_gpu || other.is_gpu);
    // Two paths that part in a switch have its upstream port in common, which is at an odd place.
    let parting = peers.map(shared).filter(|&at| at >= 2 && at < path.len()).min();
    let ports = path.iter().enumerate().take(path.len() - 1).step_by(2);
    ports.filter(|(at, _)| parting.is_some_and(|from| *at >= from)).map(|(_, port)| port).collect()
}

fn acs(endpoints: &[Endpoint], host: &Host) -> Check {
    let name = "ACS";
    if host.is_virtual_machine {
        return Pcie.unchecked(name, "a virtual machine does not show the host's switches", None);
    }
    let mut ports =
        Vec::from_iter(endpoints.iter().flat_map(|one| ports_towards_peers(one, endpoints)));
    ports.sort_by_key(|port| &port.bus_id);
    ports.dedup();
    let controls = ports.iter().filter_map(|port| Some((&port.bus_id, port.acs?)));
    let redirecting = Vec::from_iter(controls.filter(|(_, bits)| bits & ACS_REDIRECTS != 0));
    let listed = some_of(redirecting.iter().map(|(bus_id, _)| bus_id), LISTED);
    let text = format!("it sends traffic between devices through the CPU, at {listed}");
    if redirecting.iter().any(|(_, bits)| bits & ACS_DIRECT_TRANSLATED == 0) {
        let remedy =
            "turn ACS off in the BIOS, or for each port with `setpci -s PORT ECAP_ACS+6.w=0`";
        Pcie.problem(name, text, Some(remedy))
    } else if ports.iter().any(|port| port.acs.is_none()) {
        Pcie.unchecked(name, "the switches' settings could not be read", Some("run doctor as root"))
    } else if !redirecting.is_empty() {
        Pcie.note(name, text + ", unless they use ATS", None)
    } else if ports.is_empty() {
        Pcie.absent(name, "no GPU shares a switch with a peer, so it plays no part")
    } else {
        Pcie.ok(name, format!("no redirection at {}", count(ports.len(), "switch port")))
    }
}

fn iommu(endpoints: &[Endpoint], host: &Host) -> Check {
    let name = "IOMMU";
    let under = |mode| names(endpoints.iter().filter(|one| one.pci.iommu == mode));
    let translated = under(Iommu::Translating);
    let unknown = under(Iommu::Unknown);
    if host.is_virtual_machine {
        Pcie.unchecked(name, "a virtual machine does not show the host's", None)
    } else if !translated.is_empty() && cfg!(target_arch = "x86_64") {
        let text = format!(
            "it translates for {translated}, which slows or breaks traffic between devices"
        );
        Pcie.problem(name, text, Some("boot with iommu=pt, or turn it off"))
    } else if !translated.is_empty() {
        Pcie.note(name, format!("it translates for {translated}, as is usual on Arm"), None)
    } else if !unknown.is_empty() {
        let text = format!("it is on, and the kernel does not say how it treats {unknown}");
        Pcie.unchecked(name, text, Some("look for iommu=pt in /proc/cmdline"))
    } else {
        Pcie.ok(name, format!("off or passing through for {}", count(endpoints.len(), "device")))
    }
}
