//! Which links are alike, and how far healthy ones of a kind may differ.
//!
//! A kind follows from where the two ends are and how they are wired. A device's name plays no
//! part, and a link that went through a network stack is still held against those that did not.

use std::fmt;

use bench_defs::request::Traffic;
use bench_defs::size::KIB;

use super::links::Link;
use super::sites::Sites;
use crate::{Path, Point, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind<'a> {
    BetweenHosts,
    NvlinkBetweenHosts,
    Cores {
        across_numa: bool,
    },
    /// `wiring` is NVLink or PCIe.
    GpuPeers {
        wiring: &'a str,
        across_numa: bool,
    },
    /// Two GPUs whose wiring is not known, by their bus ids.
    GpuSlots([&'a str; 2]),
    OneGpu {
        model: &'a str,
    },
    /// Within a host, but through a network stack, or else over a path that nothing showed.
    Detour {
        seen: bool,
    },
    /// The work of one PE alone.
    Alone {
        model: &'a str,
        path: Path,
        wiring: &'a str,
    },
}

impl<'a> Kind<'a> {
    pub fn of(link: &Link<'a>, sites: &Sites<'a>) -> Self {
        let Point { path, path_detail, key, .. } = link.point;
        let ends = [link.from, link.to];
        if sites.host(link.from) != sites.host(link.to) {
            return if *path == Path::GpuPeer {
                Self::NvlinkBetweenHosts
            } else {
                Self::BetweenHosts
            };
        }
        let gpus = ends.map(|rank| sites.gpu(rank));
        let model = gpus[0].map_or("", |gpu| &gpu.name);
        match path {
            _ if link.from == link.to => {
                let wiring = if *path == Path::GpuPeer { path_detail } else { "" };
                Self::Alone { model, path: *path, wiring }
            }
            Path::Network => Self::Detour { seen: true },
            Path::SameGpu => Self::OneGpu { model },
            Path::GpuPeer => {
                let [from, to] = gpus.map(|gpu| gpu.and_then(|gpu| gpu.numa_node));
                Self::GpuPeers { wiring: path_detail, across_numa: from != to }
            }
            _ if key.memory.as_deref() == Some("gpu") => {
                let mut slots = gpus.map(|gpu| gpu.map_or("", |gpu| &gpu.pci_bus_id));
                slots.sort_unstable();
                Self::GpuSlots(slots)
            }
            Path::Unknown => Self::Detour { seen: false },
            Path::SharedMemory | Path::HostGpu => {
                let [from, to] = ends.map(|rank| sites.pe(rank).map(|pe| &pe.numa_nodes));
                Self::Cores { across_numa: from != to }
            }
        }
    }

    /// Within a host, and with no network stack in the way.
    pub fn is_direct(self) -> bool {
        matches!(
            self,
            Self::Cores { .. } | Self::GpuPeers { .. } | Self::GpuSlots(_) | Self::OneGpu { .. }
        )
    }

    /// Cores that share a cache are several times faster than the rest, so their best is no standard.
    pub fn is_held_against_median(self) -> bool {
        matches!(self, Self::Cores { .. } | Self::Detour { .. })
    }

    /// The share of the standard under which a link that does the work of `point` is slow.
    pub fn limit(self, point: &Point) -> f64 {
        // These depend on distance: the switches on the way, or the caches.
        let by_distance = point.unit == Unit::Microseconds || point.key.size_bytes < 4 * KIB;
        match self {
            Self::Cores { .. } | Self::Detour { .. } if by_distance => 0.1,
            Self::Cores { .. } | Self::Detour { .. } => 0.25,
            // One NVLink against two, or one PCIe switch against two, is a half.
            Self::GpuPeers { .. } | Self::GpuSlots(_) | Self::OneGpu { .. } => 0.4,
            Self::Alone { path: Path::GpuPeer, .. } => 0.4,
            _ if by_distance || point.key.traffic == Traffic::Incast => 0.5,
            // A far NUMA node costs less than this, and a PCIe link of half the width more.
            Self::Alone { path: Path::HostGpu, .. } => 0.6,
            _ => 0.75,
        }
    }
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numa = |across: bool| if across { " across NUMA nodes" } else { "" };
        match *self {
            Self::BetweenHosts => write!(f, "between hosts"),
            Self::NvlinkBetweenHosts => write!(f, "between hosts on NVLink"),
            Self::Cores { across_numa } => write!(f, "within a host{}", numa(across_numa)),
            Self::GpuPeers { wiring, across_numa } => {
                write!(f, "between GPUs on {wiring}{}", numa(across_numa))
            }
            Self::GpuSlots(_) => write!(f, "between GPUs in the same two slots"),
            Self::OneGpu { .. } => write!(f, "within one GPU"),
            Self::Detour { seen: true } => write!(f, "within a host through a network stack"),
            Self::Detour { seen: false } => write!(f, "within a host on an unknown path"),
            Self::Alone { model: "", path, .. } => write!(f, "on a {path} path"),
            Self::Alone { model, path, .. } => write!(f, "on a {path} path of {model}"),
        }
    }
}
