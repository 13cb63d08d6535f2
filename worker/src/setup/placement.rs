//! Where a PE runs.

use bincode::{Decode, Encode};
use results::Pe;
use results::setup::Nic;

use super::host;
use crate::gpu::Device;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Placement {
    pub pe: Pe,
    /// The lowest rank on its host.
    pub host: u32,
    /// The physical cores that it may run on, each named by its first CPU.
    pub cores: Vec<u32>,
}

impl Placement {
    /// As yet without its host's network devices.
    pub fn here(rank: u32, host: u32, gpu: Option<&Device>) -> Self {
        let cpus = host::allowed_cpus();
        let pe = Pe {
            rank,
            host: host::name(),
            pid: std::process::id(),
            cpus: host::cpu_list(),
            numa_nodes: host::numa_nodes(&cpus),
            gpu: gpu.map(|device| device.gpu.clone()),
            ..Pe::default()
        };
        Self { pe, host, cores: host::cores(&cpus) }
    }

    /// As a result holds it: with each network card once, and only by name.
    pub fn recorded(&self) -> Pe {
        let cards = self.pe.nics.iter().filter(|nic| !nic.is_virtual && nic.kind != Nic::IPOIB);
        let named = |Nic { name, kind, numa_node, .. }: &Nic| Nic {
            name: name.clone(),
            kind: kind.clone(),
            numa_node: *numa_node,
            ..Nic::default()
        };
        let mut nics = Vec::from_iter(cards.map(named));
        nics.dedup();
        Pe { nics, ..self.pe.clone() }
    }

    /// Whether both have a GPU, and it is the same one.
    pub fn shares_gpu_with(&self, other: &Self) -> bool {
        self.pe
            .gpu
            .as_ref()
            .zip(other.pe.gpu.as_ref())
            .is_some_and(|(mine, theirs)| mine.uuid == theirs.uuid)
    }

    /// Whether its host has a port that is up and moves data without the kernel's network stack.
    pub fn has_rdma(&self) -> bool {
        self.pe.nics.iter().any(|nic| nic.is_rdma() && nic.is_up())
    }
}

/// One of `places` whose cores are too few for those of them that must run there.
pub fn short_of_cores<'a>(placements: &[&'a Placement]) -> Option<&'a Placement> {
    let mut placements: Vec<&Placement> =
        placements.iter().copied().filter(|place| !place.cores.is_empty()).collect();
    placements.sort_by_key(|place| place.host);
    placements.chunk_by(|a, b| a.host == b.host).find_map(|host| {
        let confined_to = |outer: &Placement| {
            host.iter()
                .filter(|inner| inner.cores.iter().all(|core| outer.cores.contains(core)))
                .count()
        };
        host.iter().copied().find(|outer| confined_to(outer) > outer.cores.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_short(placements: &[(u32, &[u32])]) -> bool {
        let place = |&(host, cores): &(u32, &[u32])| Placement {
            host,
            cores: cores.to_vec(),
            ..Placement::default()
        };
        short_of_cores(&placements.iter().map(place).collect::<Vec<_>>().iter().collect::<Vec<_>>())
            .is_some()
    }

    #[test]
    fn cores_are_short_only_where_pes_must_share() {
        assert!(is_short(&[(0, &[3]), (0, &[3])]));
        assert!(is_short(&[(0, &[0, 1]), (0, &[0]), (0, &[1])]));
        assert!(!is_short(&[(0, &[0, 1]), (0, &[0, 1])]));
        assert!(!is_short(&[(0, &[0]), (0, &[1])]));
        assert!(!is_short(&[(0, &[3]), (1, &[3])]));
    }
}
