//! Divides the CPUs that a host's PEs inherit among them, each near its GPU or network device.

use std::collections::BTreeMap;

use results::setup::Nic;
use rustix::thread::{CpuSet, Pid, sched_setaffinity};

use super::{host, nics};
use crate::comm::Comm;
use crate::gpu::Device;

/// Two where there are enough, since NVSHMEM's proxy thread spins beside its PE.
const CORES_PER_PE: usize = 2;

#[derive(Clone, Debug, PartialEq)]
struct Core {
    numa_node: Option<u32>,
    /// Its hardware threads.
    cpus: Vec<u32>,
}

/// Collective. `hosts` has each rank's host, and `settings` are the values by which the user may
/// have named network devices.
pub fn bind(world: &Comm, hosts: &[u32], gpu: Option<&Device>, settings: &[String]) {
    let rank = world.rank() as usize;
    let allowed = host::allowed_cpus();
    let all = world.share(&(allowed.clone(), gpu.and_then(|device| device.gpu.numa_node)));
    let neighbours: Vec<usize> =
        (0..hosts.len()).filter(|&other| hosts[other] == hosts[rank]).collect();
    // Something has bound them already, such as a site's Slurm plug-in.
    if neighbours.iter().any(|&other| all[other].0 != allowed) {
        return;
    }
    let gpu_nodes: Vec<_> = neighbours.iter().map(|&other| all[other].1).collect();
    let nics = if neighbours.len() < hosts.len() { nics::all() } else { Vec::new() };
    take_share(neighbours.partition_point(|&other| other < rank), &gpu_nodes, &nics, settings);
}

/// `gpu_nodes` has an entry for each PE of this host, and `own` is this one's index there.
pub fn take_share(own: usize, gpu_nodes: &[Option<u32>], nics: &[Nic], settings: &[String]) {
    let cores = cores(&host::allowed_cpus());
    let wishes = wishes(&cores, gpu_nodes, &nic_nodes(nics, settings));
    confine(&shares(&cores, &wishes)[own]);
}

/// In the order of their sockets.
fn cores(cpus: &[u32]) -> Vec<Core> {
    let mut cores = BTreeMap::<_, Vec<u32>>::new();
    for &cpu in cpus {
        let socket = host::attribute(format!(
            "/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"
        ));
        let socket = socket.and_then(|number| number.parse::<u32>().ok());
        cores.entry((socket, host::cores(&[cpu]))).or_default().push(cpu);
    }
    let core = |cpus: Vec<u32>| Core { numa_node: host::numa_nodes(&cpus).first().copied(), cpus };
    let mut cores: Vec<Core> = cores.into_values().map(core).collect();
    cores.sort_by_key(|core| core.numa_node);
    cores
}

/// Moves every thread, since MPI and CUDA have started theirs. The result records where the PE may
/// run, also if this is forbidden.
fn confine(cpus: &[u32]) {
    let mut set = CpuSet::new();
    cpus.iter()
        .map(|&cpu| cpu as usize)
        .filter(|&cpu| cpu < CpuSet::MAX_CPU)
        .for_each(|cpu| set.set(cpu));
    for (thread, _) in host::entries("/proc/self/task") {
        let _ = sched_setaffinity(thread.parse().ok().and_then(Pid::from_raw), &set);
    }
}

/// The NUMA nodes of the devices that traffic is likely to take: those that the user has named, or
/// else the fastest, RDMA before Ethernet.
fn nic_nodes(nics: &[Nic], settings: &[String]) -> Vec<u32> {
    let is_named = |nic: &Nic| {
        let lists = settings.iter().filter(|list| !list.starts_with('^'));
        lists.flat_map(|list| list.split([',', ':'])).any(|entry| entry == nic.name)
    };
    let merit =
        |nic: &Nic| (is_named(nic), nic.is_rdma(), nic.gbit_per_second.unwrap_or(0.0) as u64);
    let working = nics.iter().filter(|nic| nic.is_up() && !nic.is_virtual);
    let best = working.clone().map(merit).max();
    working.filter(|nic| Some(merit(nic)) == best).filter_map(|nic| nic.numa_node).collect()
}

/// The NUMA node for each PE: its GPU's, or else one with a network device, in turn. Only nodes on
/// which the job has cores count.
fn wishes(cores: &[Core], gpu_nodes: &[Option<u32>], nic_nodes: &[u32]) -> Vec<Option<u32>> {
    let is_owned = |node: &u32| cores.iter().any(|core| core.numa_node == Some(*node));
    let mut by_nic = nic_nodes.iter().copied().filter(is_owned).cycle();
    gpu_nodes.iter().map(|gpu| gpu.filter(is_owned).or_else(|| by_nic.next())).collect()
}

/// The CPUs of each PE. A PE gets its wish while that node has a core for it.
fn shares(cores: &[Core], wishes: &[Option<u32>]) -> Vec<Vec<u32>> {
    let pes = wishes.len();
    let most = (cores.len() / pes).min(CORES_PER_PE);
    if most == 0 {
        let cpus: Vec<u32> = cores.iter().flat_map(|core| core.cpus.clone()).collect();
        let share =
            |pe| if pes <= cpus.len() { vec![cpus[pe * cpus.len() / pes]] } else { cpus.clone() };
        return (0..pes).map(share).collect();
    }
    let mut shares = vec![Vec::new(); pes];
    let mut free = cores.to_vec();
    // `None` is the last round, for all who are left.
    for node in wishes.iter().copied().filter(Option::is_some).chain([None]) {
        let mut pool = free.clone();
        pool.retain(|core| node.is_none() || core.numa_node == node);
        let waiting =
            (0..pes).filter(|&pe| shares[pe].is_empty() && (node.is_none() || wishes[pe] == node));
        let served: Vec<usize> = waiting.take(pool.len()).collect();
        for (turn, &pe) in served.iter().enumerate() {
            let each = (pool.len() / served.len()).min(most);
            // A pair stays together, as under mpirun. More PEs are spread out.
            let first =
                if served.len() <= 2 { turn * each } else { turn * pool.len() / served.len() };
            let taken = &pool[first..first + each];
            shares[pe] = taken.iter().flat_map(|core| core.cpus.clone()).collect();
            free.retain(|core| !taken.contains(core));
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cores are numbered through the nodes, and each has a second thread 100 further on.
    fn machine(cores_by_node: &[u32]) -> Vec<Core> {
        let nodes =
            (0..).zip(cores_by_node).flat_map(|(node, &cores)| (0..cores).map(move |_| node));
        (0..)
            .zip(nodes)
            .map(|(cpu, node)| Core { numa_node: Some(node), cpus: vec![cpu, 100 + cpu] })
            .collect()
    }

    fn first_threads(
        machine: &[Core],
        gpu_nodes: &[Option<u32>],
        nic_nodes: &[u32],
    ) -> Vec<Vec<u32>> {
        let mut shares = shares(machine, &wishes(machine, gpu_nodes, nic_nodes));
        shares.iter_mut().for_each(|cpus| cpus.retain(|&cpu| cpu < 100));
        shares
    }

    #[test]
    fn pes_get_whole_cores_while_they_last() {
        let plain = |cores, pes| shares(&machine(&[cores]), &vec![None; pes]);
        assert_eq!(plain(16, 2), [[0, 100, 1, 101], [2, 102, 3, 103]]);
        assert_eq!(plain(16, 4)[2], [8, 108, 9, 109]);
        assert_eq!(plain(3, 2), [[0, 100], [1, 101]]);
        assert_eq!(plain(1, 2), [[0], [100]]);
        assert_eq!(plain(1, 3), [[0, 100]; 3]);
    }

    #[test]
    fn a_pe_is_near_its_gpu_or_else_a_network_device() {
        let two_sockets = machine(&[8, 8]);
        assert_eq!(first_threads(&two_sockets, &[Some(1), Some(0)], &[0]), [[8, 9], [0, 1]]);
        assert_eq!(first_threads(&two_sockets, &[None], &[1]), [[8, 9]]);
        assert_eq!(first_threads(&two_sockets, &[None; 2], &[0, 1]), [[0, 1], [8, 9]]);
        // The job owns nothing on the GPU's node.
        assert_eq!(first_threads(&machine(&[4, 0, 4]), &[Some(1)], &[1, 2]), [[4, 5]]);
    }

    #[test]
    fn a_near_core_counts_for_more_than_a_second_one() {
        let shares = first_threads(&machine(&[8, 2]), &[Some(1); 3], &[]);
        assert_eq!(shares, [vec![8], vec![9], vec![0, 1]]);
    }

    #[test]
    fn every_pe_has_cpus_of_its_own_while_there_is_one_for_each() {
        for (near, far) in (0..6).flat_map(|near| (1..6).map(move |far| (near, far))) {
            for pes in 1..=2 * (near + far) as usize {
                let choices = [Some(0), Some(0), None, Some(1), Some(0)];
                let wishes = Vec::from_iter(choices.into_iter().cycle().take(pes));
                let shares = shares(&machine(&[near, far]), &wishes);
                let mut cpus = shares.concat();
                cpus.sort_unstable();
                assert!(shares.iter().all(|share| !share.is_empty()), "{shares:?}");
                assert!(cpus.windows(2).all(|pair| pair[0] != pair[1]), "{shares:?}");
            }
        }
    }

    #[test]
    fn the_likely_device_is_the_one_named_or_else_the_fastest_that_is_up() {
        let nic = |name: &str, kind: &str, state: &str, rate, node| Nic {
            name: name.into(),
            kind: kind.into(),
            state: Some(state.into()),
            gbit_per_second: Some(rate),
            numa_node: Some(node),
            ..Nic::default()
        };
        let nics = [
            nic("eth0", Nic::ETHERNET, "up", 400.0, 0),
            nic("mlx5_0", "InfiniBand", "DOWN", 400.0, 1),
            nic("mlx5_1", "InfiniBand", "ACTIVE", 100.0, 2),
            nic("mlx5_2", "InfiniBand", "ACTIVE", 200.0, 3),
            nic("mlx5_3", "InfiniBand", "ACTIVE", 200.0, 4),
        ];
        let nodes = |setting: &str| nic_nodes(&nics, &[setting.into()]);
        assert_eq!(
            ["", "mlx5_1:1", "eth0", "^eth0"].map(nodes),
            [&[3, 4][..], &[2], &[0], &[3, 4]]
        );
    }
}
