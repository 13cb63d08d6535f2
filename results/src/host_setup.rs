//! What a host is made of, and that as facts which can be set side by side.

use std::collections::HashMap;
use std::fmt;
use std::mem::take;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct HostSetup {
    /// The names of the hosts that are set up in this way.
    pub hosts: Vec<String>,
    pub cpu_model: Option<String>,
    /// The release of Linux.
    pub kernel: Option<String>,
    pub nics: Vec<Nic>,
    /// All of the host's, whichever of them the job was given.
    pub gpus: Vec<Card>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Nic {
    pub name: String,
    /// `InfiniBand`, `RoCE`, `RDMA`, `Slingshot`, `Ethernet` or `IPoIB`.
    pub kind: String,
    pub numa_node: Option<u32>,
    /// An RDMA device is listed once for each of its ports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u32>,
    /// In the kernel's words, such as `ACTIVE` or `DOWN` for a port, and `up` for an interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The link's own rate, in 10^9 bits a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gbit_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// Most drivers that come with the kernel have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pcie: Option<Pcie>,
    /// An interface that has an IP address, or lies beneath one that has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub addressed: bool,
    /// An interface with no hardware of its own, such as a bond or a container's veth.
    #[serde(rename = "virtual", skip_serializing_if = "std::ops::Not::not")]
    pub is_virtual: bool,
}

/// A GPU, as its host's kernel sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Card {
    pub pci_bus_id: String,
    pub name: Option<String>,
    /// `up`, `without a driver` or `off the bus`.
    pub state: String,
    pub driver: Option<String>,
    pub driver_version: Option<String>,
    /// Its VBIOS.
    pub firmware: Option<String>,
    pub pcie: Option<Pcie>,
}

/// A device's PCIe link as it is, and the most that the device can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[serde(default)]
pub struct Pcie {
    pub gt_per_second: f64,
    pub width: u32,
    pub max_gt_per_second: f64,
    pub max_width: u32,
}

/// A network device or a GPU, in words.
#[derive(Clone, Debug)]
pub struct Device<'a> {
    pub name: String,
    pub kind: &'a str,
    /// An interface without an address is not.
    pub is_in_use: bool,
    pub is_up: bool,
    pub is_virtual: bool,
    /// Those that are known, and that hold still while nobody changes the host.
    pub facts: Vec<(&'static str, String)>,
}

impl HostSetup {
    /// `setups`, with the hosts that are alike listed together.
    pub fn folded(setups: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut folded: Vec<Self> = Vec::new();
        let mut places = HashMap::new();
        for mut setup in setups {
            let hosts = take(&mut setup.hosts);
            let key = bincode::encode_to_vec(&setup, bincode::config::standard());
            let place = *places.entry(key.expect("it is plain data")).or_insert_with(|| {
                folded.push(setup);
                folded.len() - 1
            });
            folded[place].hosts.extend(hosts);
        }
        folded
    }

    /// Its CPU and kernel.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        known([("CPU", self.cpu_model.clone()), ("kernel", self.kernel.clone())])
    }

    /// The same on one line.
    pub fn system(&self) -> String {
        let kernel = self.kernel.as_ref().map(|release| format!("Linux {release}"));
        text::words(self.cpu_model.clone().into_iter().chain(kernel))
    }

    pub fn devices(&self) -> Vec<Device<'_>> {
        self.nics.iter().map(Nic::device).chain(self.gpus.iter().map(Card::device)).collect()
    }

    pub fn devices_in_use(&self) -> Vec<Device<'_>> {
        self.devices().into_iter().filter(|device| device.is_in_use).collect()
    }
}

impl Nic {
    pub const ETHERNET: &str = "Ethernet";
    pub const IPOIB: &str = "IPoIB";

    /// Whether it moves data without the kernel's network stack.
    pub fn is_rdma(&self) -> bool {
        ![Self::ETHERNET, Self::IPOIB].contains(&&*self.kind)
    }

    /// Whether it is InfiniBand or RoCE.
    pub fn has_verbs(&self) -> bool {
        ["InfiniBand", "RoCE"].contains(&&*self.kind)
    }

    /// One that does not say counts as up.
    pub fn is_up(&self) -> bool {
        self.state.as_deref().is_none_or(|state| ["ACTIVE", "up", "unknown"].contains(&state))
    }

    pub fn device(&self) -> Device<'_> {
        // A port that is down still names a rate, which is a default.
        let rate = self.gbit_per_second.filter(|_| self.is_up());
        let in_use = self.pcie.filter(|_| self.is_up());
        Device {
            name: self.port.map_or(self.name.clone(), |port| format!("{}:{port}", self.name)),
            kind: &self.kind,
            is_in_use: self.is_rdma() || self.addressed,
            is_up: self.is_up(),
            is_virtual: self.is_virtual,
            facts: known([
                (Device::STATE, self.state.clone()),
                ("speed", rate.map(|rate| format!("{rate} Gbit/s"))),
                ("MTU", self.mtu.map(|mtu| mtu.to_string())),
                ("driver", versioned(&self.driver, &self.driver_version)),
                ("firmware", self.firmware.clone()),
                ("PCIe link", in_use.map(|link| link.to_string())),
            ]),
        }
    }
}

impl Card {
    pub const KIND: &str = "GPU";
    pub const UP: &str = "up";
    pub const OFF_THE_BUS: &str = "off the bus";

    pub fn device(&self) -> Device<'_> {
        Device {
            name: format!("GPU {}", self.pci_bus_id),
            kind: Self::KIND,
            is_in_use: true,
            is_up: self.state == Self::UP,
            is_virtual: false,
            facts: known([
                (Device::STATE, Some(self.state.clone())),
                ("model", self.name.clone()),
                ("driver", versioned(&self.driver, &self.driver_version)),
                ("VBIOS", self.firmware.clone()),
                // An idle GPU slows its link down, so the speed says nothing.
                ("PCIe width", self.pcie.map(|link| format!("x{}", link.width))),
            ]),
        }
    }
}

impl Device<'_> {
    pub const STATE: &'static str = "state";
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind)?;
        self.facts.iter().try_for_each(|(what, value)| match *what {
            Self::STATE | "speed" | "model" => write!(f, ", {value}"),
            _ => write!(f, ", {what} {value}"),
        })
    }
}

impl fmt::Display for Pcie {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} GT/s x{}", self.gt_per_second, self.width)
    }
}

fn versioned(name: &Option<String>, version: &Option<String>) -> Option<String> {
    let name = name.as_ref()?;
    Some(version.as_ref().map_or(name.clone(), |version| format!("{name} {version}")))
}

fn known<const N: usize>(
    facts: [(&'static str, Option<String>); N],
) -> Vec<(&'static str, String)> {
    facts.into_iter().filter_map(|(what, value)| Some((what, value?))).collect()
}
