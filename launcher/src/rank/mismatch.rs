//! A job that was started by a launcher through which the worker's MPI cannot find its ranks.

use results::protocol::{Mpi, MpiFamily, Pmi};

use crate::rank_env::{RankEnv, Starter};
use crate::srun;

/// Whether the environment lacks what `mpi` finds its ranks by. Some MPIs then abort in
/// `MPI_Init`, where others carry on as jobs of one rank.
pub fn is_likely(rank_env: RankEnv, mpi: &Mpi) -> bool {
    let lacks = |name| std::env::var_os(name).is_none();
    match (rank_env.starter, mpi.family) {
        (Starter::OpenMpi, family) => family != MpiFamily::OpenMpi,
        (Starter::Hydra, family) => family != MpiFamily::Mpich,
        _ => match mpi.pmi {
            Pmi::Pmix => lacks("PMIX_RANK"),
            Pmi::Pmi2 => lacks("PMI_FD") && lacks("PMI_PORT"),
            Pmi::Cray => lacks("PMI_FD") && lacks("PALS_APID"),
        },
    }
}

/// `symptom` continues a sentence about the MPI.
pub fn explain(rank_env: RankEnv, mpi: &Mpi, symptom: &str) -> String {
    let family = mpi.family;
    let starter = rank_env.starter;
    let count =
        |otherwise: &str| rank_env.ranks.map_or(otherwise.into(), |ranks| ranks.to_string());
    let ranks = count("several");
    let mpirun = mpi.mpirun.as_ref().map_or("mpirun".into(), |path| path.display().to_string());
    let right = match starter {
        Starter::Srun => format!("srun --mpi={}", srun::suitable_plugins(mpi)[0]),
        _ => format!("{mpirun} -np {}", count("N")),
    };
    format!(
        "mismatch between launcher and MPI: {starter} started {ranks} ranks, but the worker is \
         built with {family}, which {symptom}. Start it with `{right} linkgauge ...`, or run \
         linkgauge by itself, and it will pick the launcher"
    )
}
