//! The `mpirun` or `srun` command that suits the worker and this machine.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, bail};
use results::protocol::{Mpi, MpiFamily};

use super::launch::Launch;
use crate::exit::Usage;
use crate::job_spec::{JobSpec, KILL_DELAY};
use crate::{cores, rank, worker};

/// More PEs than this on one host, and more than it has CPUs, can only be a slip.
const MAX_OVERSUBSCRIBED: u32 = 64;

/// With any of these set, the user has chosen where ranks run.
const PLACEMENT_VARIABLES: [&str; 5] = [
    "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_rmaps_base_mapping_policy",
    "PRTE_MCA_hwloc_default_binding_policy",
    "PRTE_MCA_rmaps_default_mapping_policy",
    "HYDRA_BINDING",
];

pub struct Starter {
    words: Vec<OsString>,
    env: BTreeMap<String, String>,
    /// It binds no rank to any core, so that the ranks can do that themselves.
    pub leaves_binding: bool,
}

impl Starter {
    pub fn choose(launch: &Launch) -> Result<Self> {
        let mut starter =
            Self { words: Vec::new(), env: launch.env.clone(), leaves_binding: false };
        if let Some(words) = &launch.launcher {
            starter.words.extend(words.iter().map(OsString::from));
            return Ok(starter);
        }
        if starter.variable("PMIX_RANK").is_some() && starter.variable("SLURM_JOB_ID").is_none() {
            bail!(
                "a launcher that linkgauge does not know started this process: use mpirun or srun"
            );
        }
        let mpi = &launch.inventory.as_ref().expect("the worker has been asked").mpi;
        match starter.allocated_cpus() {
            Some(cpus) if srun_has(worker::srun_plugin(mpi.family)) => {
                starter.srun(mpi, launch.pes, cpus);
            }
            allocated => starter.mpirun(mpi, launch.pes, allocated)?,
        }
        Ok(starter)
    }

    fn mpirun(&mut self, mpi: &Mpi, pes: u32, allocated: Option<u32>) -> Result<()> {
        let cpus = allocated.unwrap_or(cores::allowed()?.len() as u32);
        let most = cpus.max(MAX_OVERSUBSCRIBED);
        if pes > most {
            bail!(Usage(format!(
                "--np {pes} is too many for {cpus} CPUs, where the limit is {most}: \
                 start larger jobs with mpirun or srun"
            )));
        }
        let mpirun = mpi.mpirun.as_ref().with_context(|| {
            format!(
                "found no mpirun that belongs to the worker's {} ({}): install it, put it on PATH, \
                 or start linkgauge under it yourself",
                mpi.family, mpi.library.path
            )
        })?;
        self.words.push(mpirun.into());
        self.add(&format!("-np {pes}"));
        if mpi.family == MpiFamily::OpenMpi {
            self.add("--allow-run-as-root --oversubscribe");
        }
        // Open MPI's own binding gives a rank one core, and takes no notice of `taskset`.
        self.leaves_binding = PLACEMENT_VARIABLES.iter().all(|name| self.variable(name).is_none());
        if self.leaves_binding {
            self.add("--bind-to none");
        }
        self.yield_if(mpi, pes > cpus);
        Ok(())
    }

    fn srun(&mut self, mpi: &Mpi, pes: u32, cpus: u32) {
        let plugin = worker::srun_plugin(mpi.family);
        // --overlap, because the shell of `srun --pty` holds the allocation's CPUs.
        self.add(&format!("srun --mpi={plugin} --ntasks={pes} --overlap --export=ALL"));
        self.add("--kill-on-bad-exit=1 --input=0 --quiet");
        // srun does not inherit this from sbatch in every version.
        let asked = self.variable("SLURM_CPUS_PER_TASK").and_then(|text| text.parse().ok());
        if pes > cpus {
            self.add("--overcommit");
        } else if let Some(asked) = asked {
            self.add(&format!("--cpus-per-task={}", (cpus / pes).min(asked)));
        }
        self.yield_if(mpi, pes > cpus);
    }

    /// Two ranks that spin on one core take a time slice for every operation.
    fn yield_if(&mut self, mpi: &Mpi, cores_are_short: bool) {
        let name = "OMPI_MCA_mpi_yield_when_idle";
        if cores_are_short && mpi.family == MpiFamily::OpenMpi && self.variable(name).is_none() {
            self.env.insert(name.into(), "1".into());
        }
    }

    fn add(&mut self, words: &str) {
        self.words.extend(words.split(' ').map(OsString::from));
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| env::var(name).ok())
    }

    /// `None` outside a Slurm allocation.
    fn allocated_cpus(&self) -> Option<u32> {
        self.variable("SLURM_JOB_ID")?;
        total_cpus(&self.variable("SLURM_JOB_CPUS_PER_NODE")?)
    }

    pub fn command(&self, spec: &JobSpec) -> Result<Command> {
        let (program, flags) = self.words.split_first().context("the launcher command is empty")?;
        let mut command = Command::new(program);
        command.args(flags).arg(env::current_exe()?);
        rank::hand_over(spec, &mut command)?;
        // Labels would be put in the middle of long lines.
        command.env(KILL_DELAY, "0").envs(&self.env).env_remove("SLURM_LABELIO");
        Ok(command)
    }
}

pub fn srun_has(plugin: &str) -> bool {
    let listed = Command::new("srun").arg("--mpi=list").output();
    // Which of the two streams has the list depends on the version.
    listed.is_ok_and(|out| {
        String::from_utf8_lossy(&[out.stdout, out.stderr].concat()).contains(plugin)
    })
}

/// Adds up a list such as `72(x2),36`.
fn total_cpus(per_node: &str) -> Option<u32> {
    let group = |text: &str| {
        let (cpus, nodes) = text.trim_end_matches(')').split_once("(x").unwrap_or((text, "1"));
        cpus.parse::<u32>().ok()?.checked_mul(nodes.parse().ok()?)
    };
    per_node.split(',').map(group).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn slurms_cpu_lists_add_up() {
        assert_eq!(super::total_cpus("72(x2),36"), Some(180));
        assert_eq!(super::total_cpus("4"), Some(4));
        assert_eq!(super::total_cpus(""), None);
    }
}
