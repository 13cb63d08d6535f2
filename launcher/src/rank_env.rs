//! Whether this process is a task of a parallel launcher, going by the environment that those set.

use std::os::fd::BorrowedFd;

use strum::Display;

/// The program that started a job.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Starter {
    #[strum(serialize = "Open MPI's mpirun")]
    OpenMpi,
    /// The `mpirun` of MPICH and its descendants.
    #[strum(serialize = "MPICH's mpirun")]
    Hydra,
    #[strum(serialize = "srun")]
    Srun,
    Flux,
    #[strum(serialize = "PALS")]
    Pals,
    #[strum(serialize = "jsrun")]
    Jsrun,
    #[strum(serialize = "a PMI launcher")]
    Pmi,
    #[strum(serialize = "a PMIx launcher")]
    Pmix,
    #[strum(serialize = "pbsdsh")]
    Pbsdsh,
    #[strum(serialize = "blaunch")]
    Blaunch,
}

/// This process's rank and job, as the environment gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankEnv {
    pub starter: Starter,
    pub rank: u32,
    /// Some launchers tell this only to MPI.
    pub ranks: Option<u32>,
    /// False also where the launcher does not say.
    pub one_host: bool,
}

/// Slurm numbers its batch, extern and interactive steps from here up. They run a shell, not a rank.
const SPECIAL_STEPS: u32 = 0xffff_fff0;

impl RankEnv {
    /// `None` for a process started alone, also from a batch script.
    pub fn here() -> Option<Self> {
        // An interactive shell gives each command a process group of its own, and a script does not.
        // SAFETY: neither call touches memory. Both give 0 for a leader outside this PID namespace.
        let is_typed = unsafe { libc::getsid(0) != libc::getpgrp() };
        Environment { variable: &|name| std::env::var(name).ok(), is_typed }.rank_env()
    }

    fn of_unknown_size(starter: Starter, rank: u32) -> Self {
        Self { starter, rank, ranks: None, one_host: false }
    }

    /// It is a task of an `srun` that offers no MPI a way to find the others, as is Slurm's default.
    pub fn lacks_pmi(self) -> bool {
        let ways = ["PMIX_RANK", "PMI_FD", "PMI_PORT", "PALS_APID"];
        self.starter == Starter::Srun && ways.iter().all(|name| std::env::var_os(name).is_none())
    }

    /// The socket to MPICH's `mpirun`. `None` under any other launcher.
    pub fn pmi_socket(self) -> Option<BorrowedFd<'static>> {
        let descriptor: u16 = std::env::var("PMI_FD").ok()?.parse().ok()?;
        // SAFETY: mpirun opened this descriptor for the rank, and nothing in this process closes it.
        (self.starter == Starter::Hydra)
            .then(|| unsafe { BorrowedFd::borrow_raw(descriptor.into()) })
    }

    /// The error is for a task whose launcher gives MPI no way to find the others.
    pub fn can_join(self) -> Result<(), String> {
        match self.starter {
            Starter::Pbsdsh | Starter::Blaunch => Err(format!(
                "{} started this task, and MPI cannot join such tasks into a job: call `linkgauge` or \
                 `mpirun linkgauge` in the job script itself",
                self.starter
            )),
            _ => Ok(()),
        }
    }
}

struct Environment<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    /// The command was given to an interactive shell.
    is_typed: bool,
}

impl Environment<'_> {
    /// Launchers nest, and a task inherits the variables of those that carry its launcher's daemons.
    /// So the innermost come first, and the schedulers last.
    fn rank_env(&self) -> Option<RankEnv> {
        let ways = [Self::mpirun, Self::flux, Self::jsrun, Self::pmix, Self::pmi_port];
        let inner = ways.into_iter().find_map(|way| way(self));
        // Slurm's plug-ins set the variables of PMI and PALS too, also for a shell.
        if self.number("SLURM_STEP_ID").is_some() {
            return inner.or_else(|| self.srun());
        }
        inner.or_else(|| self.pals()).or_else(|| self.pmi()).or_else(|| self.remote_shell())
    }

    fn number(&self, name: &str) -> Option<u32> {
        (self.variable)(name)?.parse().ok()
    }

    /// From the variables for the rank and, if they are set, for the ranks in all and on this host.
    fn task(&self, starter: Starter, rank: &str, ranks: &str, local: &str) -> Option<RankEnv> {
        let ranks = self.number(ranks);
        let one_host = ranks.is_some() && ranks == self.number(local);
        Some(RankEnv { starter, rank: self.number(rank)?, ranks, one_host })
    }

    fn mpirun(&self) -> Option<RankEnv> {
        let local = "OMPI_COMM_WORLD_LOCAL_SIZE";
        self.task(Starter::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", local).or_else(
            || {
                self.number("MPI_LOCALNRANKS")?;
                self.task(Starter::Hydra, "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS")
            },
        )
    }

    fn flux(&self) -> Option<RankEnv> {
        Some(RankEnv {
            starter: Starter::Flux,
            rank: self.number("FLUX_TASK_RANK")?,
            ranks: self.number("FLUX_JOB_SIZE"),
            one_host: self.number("FLUX_JOB_NNODES") == Some(1),
        })
    }

    fn jsrun(&self) -> Option<RankEnv> {
        let local = "JSM_NAMESPACE_LOCAL_SIZE";
        self.task(Starter::Jsrun, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", local)
    }

    fn pmix(&self) -> Option<RankEnv> {
        if (self.variable)("PMIX_NAMESPACE").is_some_and(|name| name.starts_with("slurm.pmix.")) {
            return None;
        }
        let rank = self.number("PMIX_RANK")?;
        self.pals().or(Some(RankEnv::of_unknown_size(Starter::Pmix, rank)))
    }

    /// As under MVAPICH's `mpirun_rsh`, and Hydra's `-pmi-port`.
    fn pmi_port(&self) -> Option<RankEnv> {
        (self.variable)("PMI_PORT")?;
        Some(RankEnv::of_unknown_size(Starter::Pmi, self.number("PMI_ID")?))
    }

    fn srun(&self) -> Option<RankEnv> {
        self.number("SLURM_STEP_ID").filter(|&step| step < SPECIAL_STEPS)?;
        let rank = self.number("SLURM_PROCID")?;
        let ranks = self.number("SLURM_STEP_NUM_TASKS")?;
        let one_host = self.number("SLURM_STEP_NUM_NODES") == Some(1);
        // The first task of `srun --pty bash` is a shell in an allocation.
        let has_terminal = rank == 0 && self.number("SLURM_PTY_PORT").is_some();
        let is_shell = has_terminal && (ranks == 1 || self.is_typed);
        (!is_shell).then_some(RankEnv {
            starter: Starter::Srun,
            rank,
            ranks: Some(ranks),
            one_host,
        })
    }

    fn pals(&self) -> Option<RankEnv> {
        self.task(Starter::Pals, "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE")
    }

    fn pmi(&self) -> Option<RankEnv> {
        self.task(Starter::Pmi, "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_SIZE")
    }

    /// These tasks know nothing of each other, so each is rank 0, and speaks.
    fn remote_shell(&self) -> Option<RankEnv> {
        // PBS numbers the job script 1.
        let pbsdsh =
            (self.variable)("PBS_TASKNUM").filter(|task| task != "1").and(Some(Starter::Pbsdsh));
        let blaunch = self.number("LSF_PM_TASKID").and(Some(Starter::Blaunch));
        Some(RankEnv::of_unknown_size(pbsdsh.or(blaunch)?, 0))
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
    use crate::made_up;

    const STEP: &str =
        "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2";
    const SLURM_PMIX: &str = "PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0";

    fn rank_env(variables: &str, is_typed: bool) -> Option<RankEnv> {
        Environment { variable: &made_up::environment(variables), is_typed }.rank_env()
    }

    #[test]
    fn shells_in_an_allocation_are_no_ranks() {
        let task = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1";
        for shell in [
            "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=2",
            &format!("{task} SLURM_STEP_ID=4294967290 {SLURM_PMIX}"),
            &format!(
                "{task} SLURM_STEP_ID=0 SLURM_PTY_PORT=4000 PMI_RANK=0 PMI_SIZE=1 PALS_RANKID=0"
            ),
            "PBS_JOBID=7.server PBS_TASKNUM=1 PBS_NODENUM=0",
            "LSB_JOBID=7 LSB_DJOB_NUMPROC=8",
            "FLUX_URI=local:///run/flux",
        ] {
            assert_eq!(rank_env(shell, false), None, "{shell}");
        }
        let with_terminal = format!("{STEP} SLURM_PTY_PORT=4000");
        assert_eq!(rank_env(&with_terminal, true), None);
        assert!(rank_env(&with_terminal, false).is_some() && rank_env(STEP, true).is_some());
    }

    #[test]
    fn a_task_belongs_to_the_innermost_launcher() {
        use Starter::*;
        let pmi = "PMI_RANK=3 PMI_SIZE=8";
        let flux = "FLUX_TASK_RANK=3 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=1";
        let pbs = "PBS_TASKNUM=00000002";
        for (variables, starter, rank, ranks, one_host) in [
            (&*format!("{STEP} {pmi} MPI_LOCALNRANKS=4"), Hydra, 3, Some(8), false),
            (&format!("{STEP} {pmi} {flux}"), Flux, 3, Some(8), true),
            (&format!("{STEP} {SLURM_PMIX}"), Srun, 0, Some(2), false),
            (&format!("{STEP} PMI_RANK=0 PMI_SIZE=2 PALS_RANKID=0"), Srun, 0, Some(2), false),
            (&format!("{STEP} PMIX_RANK=3 PMIX_NAMESPACE=prterun-a-1@1"), Pmix, 3, None, false),
            (&format!("{pbs} PALS_RANKID=3 PALS_LOCAL_SIZE=8 PMIX_RANK=3"), Pals, 3, None, false),
            (&format!("{pbs} PALS_RANKID=3 PALS_LOCAL_SIZE=8 {pmi}"), Pals, 3, Some(8), true),
            ("JSM_NAMESPACE_RANK=3 JSM_NAMESPACE_SIZE=8 PMIX_RANK=3", Jsrun, 3, Some(8), false),
            (&format!("LSF_PM_TASKID=2 {pmi}"), Pmi, 3, Some(8), false),
            ("PMI_ID=3 PMI_PORT=a:4000 MPI_LOCALNRANKS=4", Pmi, 3, None, false),
            (pbs, Pbsdsh, 0, None, false),
            ("LSF_PM_TASKID=1", Blaunch, 0, None, false),
        ] {
            let expected = RankEnv { starter, rank, ranks, one_host };
            assert_eq!(rank_env(variables, false), Some(expected), "{variables}");
        }
    }
}
