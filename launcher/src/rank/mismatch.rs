//! A job that was started by the other MPI's `mpirun`, or by `srun` with the wrong `--mpi`.

use results::protocol::{Mpi, MpiFamily};

use crate::place::{Place, Starter};
use crate::worker::srun_plugin;

/// Whether the environment lacks what `mpi` finds its ranks by. Some MPIs then abort in
/// `MPI_Init`, where others carry on as jobs of one rank.
pub fn is_likely(place: Place, mpi: &Mpi) -> bool {
    let lacks = |name| std::env::var_os(name).is_none();
    match (place.starter, mpi.family) {
        (Starter::OpenMpi, family) => family != MpiFamily::OpenMpi,
        (Starter::Hydra, family) => family != MpiFamily::Mpich,
        (Starter::Srun, MpiFamily::OpenMpi) => lacks("PMIX_RANK"),
        (Starter::Srun, MpiFamily::Mpich) => lacks("PMI_FD"),
    }
}

/// `symptom` continues a sentence about the MPI.
pub fn explain(place: Place, mpi: &Mpi, symptom: &str) -> String {
    let (family, ranks) = (mpi.family, place.ranks);
    let mpirun = mpi.mpirun.as_ref().map(|path| path.display().to_string());
    let mpirun = || format!("{} -np {ranks}", mpirun.as_deref().unwrap_or("mpirun"));
    let (starter, right) = match place.starter {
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
