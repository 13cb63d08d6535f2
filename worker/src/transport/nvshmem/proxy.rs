//! A core for NVSHMEM's proxy thread, which spins.

use std::collections::BTreeSet;

use procfs::process::Process;

use crate::session::Session;
use crate::setup::host;

/// Collective. For a PE that is bound to one core, a core of the job's that no PE has.
pub fn spare_core(session: &Session) -> Option<u32> {
    let all_owned = session.world.share(&owned_cores());
    let owned = all_owned[session.here().host as usize].iter().copied();
    let pes: Vec<&[u32]> = session.on_this_host().map(|place| &place.cores[..]).collect();
    let own = session.on_this_host().position(|place| place.pe.rank == session.rank())?;
    assign(owned.collect(), &pes)[own]
}

/// Those of the program that bound this PE's launcher, such as `mpirun`. Slurm's step daemon may run
/// on cores of other jobs, and has given each task what the user asked for.
fn owned_cores() -> Vec<u32> {
    let parent = |process: Process| Process::new(process.stat().ok()?.ppid).ok();
    let binder = Process::myself().ok().and_then(parent).and_then(parent);
    let status =
        binder.and_then(|binder| binder.status().ok()).filter(|status| status.name != "slurmstepd");
    let ranges = status.and_then(|status| status.cpus_allowed_list).unwrap_or_default();
    host::cores(&Vec::from_iter(ranges.into_iter().flat_map(|(first, last)| first..=last)))
}

/// Gives each of `pes` that has one core the nearest of `owned` that is still free.
fn assign(mut free: BTreeSet<u32>, pes: &[&[u32]]) -> Vec<Option<u32>> {
    free.retain(|core| !pes.iter().any(|cores| cores.contains(core)));
    let mut nearest = |cores: &[u32]| {
        let &[own] = cores else { return None };
        let core = free.iter().copied().min_by_key(|core| core.abs_diff(own))?;
        free.take(&core)
    };
    pes.iter().map(|cores| nearest(cores)).collect()
}

/// Confines this thread, and those that it starts, to `cpu`. If that is forbidden it stays where it is.
pub fn move_to(cpu: u32) {
    // SAFETY: all zeros are an empty set, and the macro checks the number.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu as usize, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_gets_a_near_core_that_nothing_else_has() {
        let assigned = |owned: std::ops::Range<u32>, pes: &[&[u32]]| assign(owned.collect(), pes);
        assert_eq!(assigned(0..16, &[&[0], &[1]]), [Some(2), Some(3)]);
        assert_eq!(assigned(0..16, &[&[0], &[8], &[1, 2]]), [Some(3), Some(7), None]);
        assert_eq!(assigned(0..3, &[&[0], &[1]]), [Some(2), None]);
    }
}
