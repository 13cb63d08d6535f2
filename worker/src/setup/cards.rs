//! This host's NVIDIA GPUs as the kernel sees them. That needs no start of their driver, and does
//! not depend on which of them a job was given.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use results::setup::Card;

use super::host::{attribute, entries};
use super::pci;

const NVIDIA: &str = "0x10de";
/// VGA and 3D controllers. NVSwitches and sound are of other classes.
const CLASSES: [&str; 2] = ["0x0300", "0x0302"];

/// Each with its folder. `root` holds `sys` and `proc`.
pub fn under(root: &Path) -> Vec<(Card, PathBuf)> {
    let is_gpu = |(_, device): &(String, PathBuf)| {
        let is_of_class = |class: String| CLASSES.iter().any(|start| class.starts_with(start));
        attribute(device.join("vendor")).is_some_and(|vendor| vendor == NVIDIA)
            && attribute(device.join("class")).is_some_and(is_of_class)
            && !pci::is_virtual_function(device)
    };
    let gpus = entries(root.join("sys/bus/pci/devices")).into_iter().filter(is_gpu);
    gpus.map(|(bus_id, device)| (card(root, bus_id, &device), device)).collect()
}

fn card(root: &Path, pci_bus_id: String, device: &Path) -> Card {
    let information = root.join("proc/driver/nvidia/gpus").join(&pci_bus_id).join("information");
    let information = attribute(information).unwrap_or_default();
    // Until something has started a GPU, the driver has only placeholders.
    let field = |name| {
        let value = information.lines().find_map(|line| line.strip_prefix(name))?.trim();
        (value != "Unknown" && !value.contains("??")).then(|| value.to_owned())
    };
    let driver = pci::driver(device);
    let state = match driver {
        _ if is_silent(device) => Card::OFF_THE_BUS,
        Some(_) => Card::UP,
        None => "without a driver",
    };
    Card {
        pci_bus_id,
        name: field("Model:"),
        state: state.into(),
        driver,
        driver_version: pci::driver_version(device),
        firmware: field("Video BIOS:"),
        pcie: pci::link(device),
    }
}

/// What is read from a device that does not answer is all ones.
fn is_silent(device: &Path) -> bool {
    let mut vendor = [0; 2];
    let read = File::open(device.join("config")).and_then(|mut file| file.read_exact(&mut vendor));
    read.is_ok() && vendor == [0xff; 2]
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::Sysfs;

    use super::*;

    #[test]
    fn a_gpu_is_described_by_what_is_known_of_it() {
        let tree = Sysfs::gpu_host();
        let words =
            || Vec::from_iter(under(&tree.path("")).iter().map(|c| c.0.device().to_string()));
        let whole = "GPU, up, NVIDIA H100, driver nvidia 580.65, VBIOS 96.00.74, PCIe width x16";
        assert_eq!(words(), [whole]);
        let idle = "Model: \t\t Unknown\nVideo BIOS: \t ??.??.??.??.??";
        tree.set("proc/driver/nvidia/gpus/0000:13:00.0", &[("information", idle)]);
        std::fs::remove_file(tree.path(Sysfs::GPU).join("driver")).unwrap();
        assert_eq!(words(), ["GPU, without a driver, PCIe width x16"]);
        std::fs::write(tree.path(Sysfs::GPU).join("config"), [0xff; 64]).unwrap();
        assert!(words()[0].starts_with("GPU, off the bus"));
        tree.set(Sysfs::GPU, &[("class", "0x068000")]);
        assert_eq!(words(), [""; 0]);
    }
}
