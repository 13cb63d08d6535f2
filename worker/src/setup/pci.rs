//! What sysfs says about a device and its place on PCIe. Each function takes the device's folder.

use std::fs;
use std::path::{Path, PathBuf};

use results::protocol::{Iommu, PciDevice, PciHop};
use results::setup::Pcie;

use super::host::{attribute, number};

/// Where the extended capabilities begin in the configuration space.
const EXTENDED: usize = 0x100;
const ACS_ID: u16 = 0x0d;
/// The offset of the control register in that capability.
const ACS_CONTROL: usize = 6;

pub fn driver(device: &Path) -> Option<String> {
    Some(device.join("driver").read_link().ok()?.file_name()?.to_str()?.to_owned())
}

pub fn driver_version(device: &Path) -> Option<String> {
    attribute(device.join("driver/module/version"))
}

pub fn is_virtual_function(device: &Path) -> bool {
    device.join("physfn").exists()
}

/// `None` unless all of it is known. A speed reads `16.0 GT/s PCIe`, `16 GT/s` or `Unknown`.
pub fn link(device: &Path) -> Option<Pcie> {
    let width = |file| number(device.join(file)).filter(|lanes| (1..=32).contains(lanes));
    Some(Pcie {
        gt_per_second: number(device.join("current_link_speed"))?,
        width: width("current_link_width")?,
        max_gt_per_second: number(device.join("max_link_speed"))?,
        max_width: width("max_link_width")?,
    })
}

/// The function that holds the link: the device, or a virtual function's parent.
pub fn physical(device: &Path) -> PathBuf {
    if is_virtual_function(device) { device.join("physfn") } else { device.into() }
}

/// `None` if it is not on PCI.
pub fn describe(name: String, device: &Path) -> Option<PciDevice> {
    let folder = physical(device).canonicalize().ok()?;
    let hop = |folder: &Path| PciHop {
        bus_id: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        link: link(folder),
        acs: fs::read(folder.join("config")).ok().and_then(|config| acs(&config)),
    };
    let functions = folder.ancestors().take_while(|folder| folder.join("config").exists());
    let mut path = Vec::from_iter(functions.map(hop));
    path.reverse();
    (!path.is_empty()).then(|| PciDevice { name, path, iommu: iommu(device) })
}

/// Without root, the kernel gives only the first 64 bytes of `config`.
fn acs(config: &[u8]) -> Option<u16> {
    let word = |at: usize| Some(u16::from_le_bytes(config.get(at..at + 2)?.try_into().ok()?));
    let mut at = EXTENDED;
    // A list that is longer than the space has a loop.
    for _ in 0..config.len() / 4 {
        match word(at)? {
            ACS_ID => return word(at + ACS_CONTROL),
            u16::MAX => return None,
            _ => at = usize::from(word(at + 2)? >> 4) & !3,
        }
        if at < EXTENDED {
            return Some(0);
        }
    }
    None
}

fn iommu(device: &Path) -> Iommu {
    let group = device.join("iommu_group");
    match attribute(group.join("type")).as_deref() {
        Some("identity") => Iommu::PassThrough,
        Some("DMA" | "DMA-FQ") => Iommu::Translating,
        _ if group.exists() => Iommu::Unknown,
        _ => Iommu::Off,
    }
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::Sysfs;

    use super::*;

    #[test]
    fn acs_is_found_in_the_list_and_unknown_in_a_short_or_broken_one() {
        let config = Sysfs::config(Some(0x1d));
        assert_eq!(acs(&config), Some(0x1d));
        assert_eq!(acs(&Sysfs::config(None)), Some(0));
        assert_eq!([acs(&config[..64]), acs(&config[..256]), acs(&[0xff; 4096])], [None; 3]);
        let mut looped = config;
        looped[EXTENDED + 2..][..2].copy_from_slice(&0x1001u16.to_le_bytes());
        assert_eq!(acs(&looped), None);
    }

    #[test]
    fn a_path_runs_from_the_root_port_to_the_device() {
        let tree = Sysfs::gpu_host();
        let nic = || describe("nic".into(), &tree.path(Sysfs::NIC)).unwrap();
        let hops = Vec::from_iter(nic().path.into_iter().map(|hop| hop.bus_id));
        assert_eq!(hops, ["0000:10:01.0", "0000:11:00.0", "0000:12:01.0", "0000:14:00.0"]);
        assert_eq!(nic().iommu, Iommu::Off);
        for (kind, meaning) in [
            ("DMA-FQ", Iommu::Translating),
            ("identity", Iommu::PassThrough),
            ("unmanaged", Iommu::Unknown),
        ] {
            tree.set(Sysfs::NIC, &[("iommu_group/type", kind)]);
            assert_eq!(nic().iommu, meaning);
        }
    }

    #[test]
    fn a_link_is_read_in_old_and_new_spellings_or_not_at_all() {
        let tree = Sysfs::gpu_host();
        let read = |file, text| {
            tree.set(Sysfs::NIC, &[(file, text)]);
            link(&tree.path(Sysfs::NIC)).map(|link| link.to_string())
        };
        assert_eq!(read("current_link_speed", "2.5 GT/s PCIe").unwrap(), "2.5 GT/s x16");
        assert_eq!(read("current_link_speed", "Unknown"), None);
        assert_eq!(read("current_link_speed", "8 GT/s").unwrap(), "8 GT/s x16");
        assert_eq!(read("current_link_width", "63"), None);
    }
}
