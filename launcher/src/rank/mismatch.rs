//! A job that was started by the other MPI's `mpirun`, or by `srun` with the wrong `--mpi`.

use results::protocol::{Mpi, MpiFamily};

use crate::rank_env::{RankEnv, Starter};
use crate::worker::srun_plugin;

/// Whether the environment lacks what `mpi` finds its ranks by. Some MPIs then abort in
/// `MPI_Init`, where others carry on as jobs of one rank.
pub fn is_likely(rank_env: RankEnv, mpi: &Mpi) -> bool {
    let lacks = |name| std::env::var_os(name).is_none();
    match (rank_env.starter, mpi.family) {
        (Starter::OpenMpi, family) => family != MpiFamily::OpenMpi,
        (Starter::Hydra, family) => family != MpiFamily::Mpich,
        (Starter::Srun, MpiFamily::OpenMpi) => lacks("PMIX_RANK"),
        (Starter::Srun, MpiFamily::Mpich) => lacks("PMI_FD"),
    }
}

/// `symptom` continues a sentence about the MPI.
pub fn explain(rank_env: RankEnv, mpi: &Mpi, symptom: &str) -> String {
    let family = mpi.family;
    let ranks = rank_env.ranks;
    let mpirun = mpi.mpirun.as_ref().map(|path| path.display().to_string());
    let mpirun = || format!("{} -np {ranks}", mpirun.as_deref().unwrap_or("mpirun"));
    let (starter, right) = match rank_env.starter {
        Starter::OpenMpi => ("Open MPI's mpirun", mpirun()),
        Starter::Hydra => ("MPICH's mpirun", mpirun()),
        Starter::Srun => ("srun", format!("srun --mpi={}", srun_plugin(family))),
    };
    format!(
        "mismatch between launcher and MPI: {starter} started {ranks} ranks, but the worker is \
         built with {family}, which {symptom}. Start it with `{right} linkgauge ...`, or run \
         linkgauge by itself, and it will pick the launcher"
    )
}
