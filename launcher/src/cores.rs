//! Dividing the CPUs that a job inherits among its PEs.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The CPUs that this thread may run on, after `taskset` and the container's limits.
pub fn allowed() -> Result<Vec<usize>> {
    let set = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
}

/// Confines this thread, and all that it starts, to one rank's share of [`allowed`].
pub fn bind(rank: u32, ranks: u32) -> Result<()> {
    let mut cores = BTreeMap::<(usize, usize), Vec<usize>>::new();
    for cpu in allowed()? {
        let first_number = |file: &str| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}");
            fs::read_to_string(path).ok()?.split([',', '-', '\n']).next()?.parse().ok()
        };
        let socket = first_number("physical_package_id").unwrap_or(0);
        let core = first_number("thread_siblings_list").unwrap_or(cpu);
        cores.entry((socket, core)).or_default().push(cpu);
    }
    let mut set = CpuSet::new();
    let cores: Vec<_> = cores.into_values().collect();
    share(&cores, rank as usize, ranks as usize).into_iter().for_each(|cpu| set.set(cpu));
    Ok(sched_setaffinity(None, &set)?)
}

/// Two cores for a PE where there are enough, since NVSHMEM's proxy thread spins beside it.
fn share(cores: &[Vec<usize>], rank: usize, ranks: usize) -> Vec<usize> {
    let each = (cores.len() / ranks).min(2);
    if each == 0 {
        let cpus = cores.concat();
        return if ranks <= cpus.len() { vec![cpus[rank * cpus.len() / ranks]] } else { cpus };
    }
    // A pair stays on one socket, as under mpirun. More PEs are spread out, as their GPUs are.
    let first = if ranks <= 2 { rank * each } else { rank * cores.len() / ranks };
    cores[first..first + each].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(cores: usize, ranks: usize) -> Vec<Vec<usize>> {
        let cores: Vec<_> = (0..cores).map(|core| vec![core, 100 + core]).collect();
        (0..ranks).map(|rank| share(&cores, rank, ranks)).collect()
    }

    #[test]
    fn pes_get_whole_cores_while_they_last() {
        assert_eq!(shares(16, 2), [[0, 100, 1, 101], [2, 102, 3, 103]]);
        assert_eq!(shares(16, 4)[2], [8, 108, 9, 109]);
        assert_eq!(shares(3, 2), [[0, 100], [1, 101]]);
        assert_eq!(shares(1, 2), [[0], [100]]);
        assert_eq!(shares(1, 3), [[0, 100]; 3]);
    }

    #[test]
    fn no_cpu_is_shared_while_there_is_one_for_each_pe() {
        for (cores, ranks) in (1..20).flat_map(|cores| (1..=2 * cores).map(move |n| (cores, n))) {
            let mut cpus = shares(cores, ranks).concat();
            cpus.sort();
            assert!(cpus.windows(2).all(|pair| pair[0] != pair[1]), "{ranks} on {cores}");
        }
    }
}
