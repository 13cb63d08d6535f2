//! Whether `mpirun` or `srun` started this process, going by the environment that they set.

/// The program that started a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starter {
    OpenMpi,
    /// The `mpirun` of MPICH and its descendants.
    Hydra,
    Srun,
}

/// This process's rank and job, as the environment gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankEnv {
    pub starter: Starter,
    pub rank: u32,
    pub ranks: u32,
    pub one_host: bool,
}

/// Slurm numbers its batch, extern and interactive steps from here up. They run a shell, not a rank.
const SPECIAL_STEPS: u32 = 0xffff_fff0;

impl RankEnv {
    /// `None` for a process started alone, also from a batch script.
    pub fn here() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok()?.parse().ok())
    }

    fn from_variables(number: impl Fn(&str) -> Option<u32>) -> Option<Self> {
        let mpirun = |starter, rank, ranks, local| {
            let rank = number(rank)?;
            let ranks = number(ranks)?;
            Some(Self { starter, rank, ranks, one_host: number(local)? == ranks })
        };
        let srun = || {
            number("SLURM_STEP_ID").filter(|&step| step < SPECIAL_STEPS)?;
            let rank = number("SLURM_PROCID")?;
            let ranks = number("SLURM_STEP_NUM_TASKS")?;
            let one_host = number("SLURM_STEP_NUM_NODES") == Some(1);
            // The one task of `srun --pty bash` is a shell in an allocation.
            let shell = ranks == 1 && number("SLURM_PTY_PORT").is_some();
            (!shell).then_some(Self { starter: Starter::Srun, rank, ranks, one_host })
        };
        // Slurm comes last: under `mpirun` its variables describe mpirun's daemons, not the ranks.
        let local = "OMPI_COMM_WORLD_LOCAL_SIZE";
        mpirun(Starter::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", local)
            .or_else(|| mpirun(Starter::Hydra, "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"))
            .or_else(srun)
    }
}

/// Whether this process prints the messages that are the same on every rank, so that they appear once.
pub fn speaks() -> bool {
    // In `mpirun A : B`, each part has arguments of its own, and its first rank speaks for it.
    let parts = std::env::var("OMPI_APP_CTX_NUM_PROCS").unwrap_or_default();
    let mut firsts = parts.split(' ').scan(0, |next, ranks| {
        *next += ranks.parse::<u32>().ok()?;
        Some(*next)
    });
    RankEnv::here()
        .is_none_or(|rank_env| rank_env.rank == 0 || firsts.any(|first| first == rank_env.rank))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank_env(variables: &str) -> Option<RankEnv> {
        RankEnv::from_variables(|name| {
            let mut pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name)?.1.parse().ok()
        })
    }

    #[test]
    fn shells_in_an_allocation_are_no_ranks() {
        let task = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1";
        assert_eq!(rank_env("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=2"), None);
        assert_eq!(rank_env(&format!("{task} SLURM_STEP_ID=4294967290")), None);
        assert_eq!(rank_env(&format!("{task} SLURM_STEP_ID=0 SLURM_PTY_PORT=4000")), None);
        assert_eq!(rank_env(&format!("{task} SLURM_STEP_ID=0")).unwrap().starter, Starter::Srun);
    }

    #[test]
    fn mpirun_outranks_the_step_that_carries_its_daemons() {
        let found = rank_env(
            "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2
             PMI_RANK=3 PMI_SIZE=8 MPI_LOCALNRANKS=4",
        );
        let expected = RankEnv { starter: Starter::Hydra, rank: 3, ranks: 8, one_host: false };
        assert_eq!(found, Some(expected));
    }
}
