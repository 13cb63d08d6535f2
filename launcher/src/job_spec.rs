//! What every rank's launcher is told, and the variables that go with it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use bench_defs::Request;
use serde::{Deserialize, Serialize};

/// Set to 0 for an `mpirun` that linkgauge starts, and hidden from the workers. By the time Open MPI
/// hears of a fault the launchers have ended their workers, so it need not wait for anything.
pub const KILL_DELAY: &str = "OMPI_MCA_odls_base_sigkill_timeout";

/// Carries the spec's variables, which may hold secrets, where `ps` would show an argument to every
/// user. srun and MPICH pass the whole environment to other hosts, and Open MPI what is named like this.
pub const VARIABLES: &str = "OMPI_LINKGAUGE_VARIABLES";

/// What every rank's launcher is to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobSpec {
    pub request: Request,
    pub timeout: Duration,
    pub worker: PathBuf,
    /// Added to the worker's environment. It travels apart, in [`VARIABLES`].
    #[serde(skip)]
    pub env: BTreeMap<String, String>,
    /// The ranks are to divide the cores that they inherit among themselves.
    pub bind: bool,
    /// Rank 0 must wait to learn from its standard input what is already done.
    pub resume: bool,
}

impl JobSpec {
    pub fn worker_command(&self) -> Command {
        let mut command = Command::new(&self.worker);
        command.env_remove(KILL_DELAY).env_remove(VARIABLES).envs(&self.env);
        command
    }
}
