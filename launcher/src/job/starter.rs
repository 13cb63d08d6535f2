//! The `mpirun` or `srun` command that suits the worker and this machine.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, bail};
use results::protocol::{Mpi, MpiFamily};
use rustix::thread::sched_getaffinity;

use super::launch::Launch;
use crate::allocation::{Layout, Scheduler};
use crate::exit::Usage;
use crate::job_spec::{JobSpec, KILL_DELAY};
use crate::rank;
use crate::srun::{self, Site};

/// More PEs than this on one host, and more than it has CPUs, can only be a slip.
const MAX_OVERSUBSCRIBED: u32 = 64;

const KILL_ALL: &str = "--kill-on-bad-exit=1";

/// With any of these set, the user has chosen where ranks run.
const MAPPING_VARIABLES: [&str; 2] =
    ["OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_rmaps_default_mapping_policy"];
const BINDING_VARIABLES: [&str; 6] = [
    "OMPI_MCA_hwloc_base_binding_policy",
    "PRTE_MCA_hwloc_default_binding_policy",
    "HYDRA_BINDING",
    "I_MPI_PIN_DOMAIN",
    "I_MPI_PIN_PROCESSOR_LIST",
    "MV2_CPU_MAPPING",
];

pub struct Starter<'a> {
    launch: &'a Launch,
    words: Vec<OsString>,
    env: BTreeMap<String, String>,
    /// It binds no rank to any core, so that the PEs can do that themselves.
    pub leaves_binding: bool,
}

impl<'a> Starter<'a> {
    pub fn choose(launch: &'a Launch) -> Result<Self> {
        let mut starter =
            Self { launch, words: Vec::new(), env: launch.env.clone(), leaves_binding: false };
        if let Some(words) = &launch.launcher {
            starter.words.extend(words.iter().map(OsString::from));
            return Ok(starter);
        }
        let mpi = &launch.inventory.as_ref().expect("the worker has been asked").mpi;
        let layout = launch.layout();
        let scheduler = launch.allocation().map(|allocation| allocation.scheduler);
        let (cpus, site) = match scheduler {
            Some(Scheduler::Slurm { cpus }) => (cpus, Some(Site::ask())),
            _ => (sched_getaffinity(None)?.count().saturating_mul(layout.hosts), None),
        };
        match site.and_then(|site| Some((starter.srun_plugin(&site, mpi)?, site))) {
            Some((plugin, site)) => starter.srun(&site, &plugin, layout, cpus),
            None => starter.mpirun(mpi, layout, cpus, scheduler)?,
        }
        // Two ranks that spin on one core take a time slice for every operation.
        let yields = "OMPI_MCA_mpi_yield_when_idle";
        if layout.pes > cpus
            && mpi.family == MpiFamily::OpenMpi
            && launch.variable(yields).is_none()
        {
            starter.env.insert(yields.into(), "1".into());
        }
        Ok(starter)
    }

    fn mpirun(
        &mut self,
        mpi: &Mpi,
        layout: Layout,
        cpus: u32,
        scheduler: Option<Scheduler>,
    ) -> Result<()> {
        let pes = layout.pes;
        let most = cpus.max(MAX_OVERSUBSCRIBED.saturating_mul(layout.hosts));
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
        let is_unset =
            |names: &[&str]| names.iter().all(|name| self.launch.variable(name).is_none());
        let leaves_mapping = is_unset(&MAPPING_VARIABLES);
        self.leaves_binding = leaves_mapping && is_unset(&BINDING_VARIABLES);
        if self.leaves_binding {
            self.add("--bind-to none");
        }
        // By itself mpirun fills one host before it uses the next.
        match scheduler.filter(|_| layout.hosts > 1) {
            Some(Scheduler::HostList(names)) => {
                let slots =
                    names.iter().zip(layout.shares()).map(|(name, pes)| format!("{name}:{pes}"));
                self.add(&format!("-host {}", Vec::from_iter(slots).join(",")));
            }
            Some(Scheduler::Slurm { .. }) if leaves_mapping => self.add(match mpi.family {
                MpiFamily::OpenMpi => "--map-by node",
                MpiFamily::Mpich => "-ppn 1",
            }),
            _ => {}
        }
        Ok(())
    }

    fn srun_plugin(&self, site: &Site, mpi: &Mpi) -> Option<String> {
        // srun exports the plug-in that it used, so in a shell under it this may be nobody's wish.
        let is_meant = |plugin: &String| !self.is_within_a_step() || srun::suits(plugin, mpi);
        self.launch
            .variable("SLURM_MPI_TYPE")
            .filter(is_meant)
            .or_else(|| site.plugin(mpi).map(String::from))
    }

    fn srun(&mut self, site: &Site, plugin: &str, layout: Layout, cpus: u32) {
        let Layout { pes, hosts } = layout;
        // --overlap, because the shell of `srun --pty` holds the allocation's CPUs.
        self.add(&format!("srun --mpi={plugin} --nodes={hosts} --ntasks={pes} --overlap"));
        self.add(&format!("--export=ALL {KILL_ALL} --input=0 --quiet"));
        // srun does not inherit this from sbatch in every version.
        let asked = self.launch.variable("SLURM_CPUS_PER_TASK").and_then(|text| text.parse().ok());
        if pes > cpus {
            self.add("--overcommit");
        } else if let Some(asked) = asked {
            self.add(&format!("--cpus-per-task={}", (cpus / pes).min(asked)));
        }
        // With the binding of a shell, srun also exports its type.
        let is_inherited =
            self.is_within_a_step() && self.launch.variable("SLURM_CPU_BIND_TYPE").is_some();
        self.leaves_binding = is_inherited || self.launch.variable("SLURM_CPU_BIND").is_none();
        if self.leaves_binding && site.can_bind() {
            // Slurm still confines the tasks to the CPUs of the job.
            self.add("--whole --cpu-bind=none");
        }
    }

    fn is_within_a_step(&self) -> bool {
        self.launch.variable("SLURM_STEP_ID").is_some()
    }

    fn add(&mut self, words: &str) {
        self.words.extend(words.split(' ').map(OsString::from));
    }

    /// Has `srun` keep the other tasks going when one dies, or its node. No `mpirun` can be relied on for that.
    pub fn outlive_faults(&mut self) {
        if let Some(flag) = self.words.iter_mut().find(|word| *word == KILL_ALL) {
            *flag = "--kill-on-bad-exit=0".into();
            self.add("--no-kill --wait=0");
        }
    }

    /// It starts this program on every rank, as yet without arguments.
    pub fn bare_command(&self) -> Result<Command> {
        let (program, flags) = self.words.split_first().context("the launcher command is empty")?;
        let mut command = Command::new(program);
        command.args(flags).arg(env::current_exe()?);
        // A rank would take itself for the shell of `srun --pty`.
        command.env_remove("SLURM_PTY_PORT");
        // Labels would be put in the middle of long lines.
        command.env(KILL_DELAY, "0").envs(&self.env).env_remove("SLURM_LABELIO");
        Ok(command)
    }

    pub fn command(&self, spec: &JobSpec) -> Result<Command> {
        let mut command = self.bare_command()?;
        rank::hand_over(spec, &mut command)?;
        Ok(command)
    }
}
