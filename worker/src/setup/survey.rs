//! Puts together what is found out about a host.

use std::path::Path;

use results::protocol::Host;
use results::setup::{HostSetup, Nic};

use super::cpu::Cpu;
use super::limits::{self, Ulimit};
use super::placement::Placement;
use super::{cards, host, ibverbs, nics, pci, ucx_modules};
use crate::comm::Comm;

/// One of these is there once a module lets RDMA devices reach a GPU's memory.
const PEER_MEMORY: [&str; 3] = [
    "/sys/kernel/mm/memory_peers/nv_mem/version",
    "/sys/kernel/mm/memory_peers/nv_mem_nc/version",
    "/sys/module/nvidia_peermem/version",
];

pub fn of_this_host() -> HostSetup {
    let mut nics = nics::all();
    ibverbs::add_mtus(&mut nics);
    HostSetup {
        hosts: vec![host::name()],
        cpu_model: Cpu::first().model(),
        kernel: host::kernel(),
        nics,
        gpus: cards::under(Path::new("/")).into_iter().map(|(card, _)| card).collect(),
    }
}

/// Collective. One PE looks at each host, and every placement gets its host's network devices.
/// Gives the set-ups, in which hosts that are alike are listed together.
pub fn of_job(world: &Comm, placements: &mut [Placement]) -> Vec<HostSetup> {
    let is_first = placements[world.rank() as usize].host == world.rank();
    let by_rank = world.share(&is_first.then(of_this_host));
    for placement in placements {
        let setup = by_rank[placement.host as usize].as_ref();
        placement.pe.nics = setup.expect("a host is named by its first rank").nics.clone();
    }
    HostSetup::folded(by_rank.into_iter().flatten())
}

pub fn for_doctor() -> Host {
    let setup = of_this_host();
    let nics = nics::with_folders().into_iter().map(|(nic, folder)| (nic.device().name, folder));
    let gpus = cards::under(Path::new("/")).into_iter();
    let devices = nics.chain(gpus.map(|(card, folder)| (card.device().name, folder)));
    Host {
        is_virtual_machine: Cpu::first().is_virtual(),
        lockable_bytes: Ulimit::Locked.bytes(),
        shm_bytes: limits::space(Path::new("/dev/shm")),
        ucx_has_ib: setup.nics.iter().any(Nic::has_verbs).then(ucx_modules::has_ib).flatten(),
        has_peer_memory: PEER_MEMORY.iter().any(|file| Path::new(file).exists()),
        pci_devices: devices.filter_map(|(name, folder)| pci::describe(name, &folder)).collect(),
        setup,
    }
}
