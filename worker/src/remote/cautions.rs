//! Warnings about a set-up that gives a true number for something other than what the user meant.

use bench_defs::pairs::Pair;
use bench_defs::{Request, Transport};
use results::Path;

use super::stage::Stage;
use crate::session::Session;
use crate::setup::{self, Place};

/// What bears on every point of `stage`, given the path of each flow.
pub fn of_stage(
    session: &Session,
    stage: &Stage,
    transport: Transport,
    paths: &[(Pair, Path)],
) -> Vec<String> {
    let place = |rank: u32| &session.places[rank as usize];
    let members: Vec<&Place> = stage.members.iter().map(|&rank| place(rank)).collect();
    let mut warnings = Vec::new();
    if let Some(short) = setup::short_of_cores(&members).filter(|_| !transport.is_gpu()) {
        warnings.push(format!(
            "PEs on {} share a core, so this measures the scheduler as much as the path; give each a core of its own",
            short.pe.host
        ));
    }
    if transport.is_gpu() && stage.origins_take_turns() {
        warnings.push("origins share a GPU and take turns on it, so the time until all are done is what counts".into());
    }
    let through_proxy =
        |&(flow, path): &(Pair, Path)| path == Path::Network && place(flow.origin).cores.len() == 1;
    if transport == Transport::Nvshmem && paths.iter().any(through_proxy) {
        warnings.push(
            "a PE shares its only core with NVSHMEM's proxy thread; give each PE two cores \
             (mpirun --map-by slot:PE=2, or srun --cpus-per-task=2)"
                .into(),
        );
    }
    if paths.iter().any(|&(_, path)| path == Path::SharedMemory) {
        let settings = [
            ("OMPI_MCA_btl", &["vader", "sm", "smcuda"][..]),
            ("UCX_TLS", &["all", "sm", "shm", "mm", "posix", "sysv", "xpmem", "cma", "knem"]),
        ];
        for (name, shared_memory) in settings {
            let value =
                session.run.environment.get(name).filter(|value| rules_out(value, shared_memory));
            warnings.extend(value.map(|value| no_effect(name, value, transport)));
        }
    }
    warnings
}

/// Whether a list of transports, or a `^` list of exclusions, is meant to keep traffic off shared memory.
fn rules_out(list: &str, shared_memory: &[&str]) -> bool {
    let names_it =
        list.trim_start_matches('^').split(',').any(|name| shared_memory.contains(&name.trim()));
    !list.is_empty() && names_it == list.starts_with('^')
}

fn no_effect(name: &str, value: &str, transport: Transport) -> String {
    let remedy = match transport {
        Transport::Mpi if name == "OMPI_MCA_btl" => {
            "for TCP, also set --mca pml ob1 --mca osc pt2pt"
        }
        _ if name == "OMPI_MCA_btl" => "it steers only --transport mpi",
        _ => "it steers only --transport ucx, and an MPI whose windows use UCX",
    };
    format!(
        "{name}={value} had no effect on what was measured, which went through shared memory; {remedy}"
    )
}

/// Notes on the flags that mean nothing to `transport`.
pub fn idle_flags(request: &Request, transport: Transport) -> Vec<String> {
    let grid = [
        ("--ctas", request.ctas.is_some()),
        ("--threads-per-cta", request.threads_per_cta.is_some()),
        ("--round-barrier", request.round_barrier),
    ];
    let given = grid.into_iter().filter(|&(_, given)| given && !transport.is_gpu());
    let mut notes: Vec<String> = given
        .map(|(flag, _)| format!("{flag} has no effect on {transport}, which runs no kernel"))
        .collect();
    let streams_atomics = request.benchmarks.contains(&bench_defs::Benchmark::AtomicBw);
    if request.window.is_some()
        && streams_atomics
        && !matches!(transport, Transport::Mpi | Transport::Ucx)
    {
        notes.push(format!("--window has no effect on the atomics of {transport}, which are single instructions or threads"));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_leaves_shared_memory_out_is_meant_to() {
        let lists = ["self,tcp", "^vader", "self,vader", "^openib", ""];
        assert_eq!(
            lists.map(|list| rules_out(list, &["vader"])),
            [true, true, false, false, false]
        );
    }
}
