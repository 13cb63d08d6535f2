//! What is to be launched, whether its worker can do that, and what came of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use bench_defs::{Catalogue, Request};
use results::Report;
use results::protocol::Inventory;

use crate::allocation::{Allocation, Extent, Layout};
use crate::exit::{Exit, Usage};
use crate::rank_env::RankEnv;
use crate::worker::{self, Detail};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub request: Request,
    /// The PEs to start, if that is not to follow from the request. A `launcher` decides it itself.
    pub extent: Option<Extent>,
    pub timeout: Duration,
    pub strict: bool,
    pub label: String,
    /// Recorded in the result, as are the `notes`.
    pub arguments: Vec<String>,
    pub notes: Vec<String>,
    /// The file that each record is appended to.
    pub output: Option<PathBuf>,
    pub force: bool,
    /// In place of the worker beside this program.
    pub worker: Option<PathBuf>,
    /// What that worker has said of itself, once it has been asked.
    pub inventory: Option<Inventory>,
    /// A command such as `mpirun -np 2 --host a,b`, in place of the one that suits the worker.
    pub launcher: Option<Vec<String>>,
    /// Set for the launcher, and for the worker of every rank on every host.
    pub env: BTreeMap<String, String>,
    /// Whether to show progress on stderr.
    pub progress: bool,
}

#[derive(Debug)]
pub struct Outcome {
    /// A crash, a hang or a file that could not be written is among its errors or failed points.
    pub report: Report,
    /// For `doctor`, what each host has.
    pub examined: Vec<Inventory>,
    pub exit: Exit,
    /// Ctrl-C or SIGTERM cut it short, so nothing further should be launched.
    pub interrupted: bool,
}

impl Launch {
    /// Asks the worker, in the environment that it will run in.
    pub fn describe_worker(&self) -> Result<Inventory> {
        let mut command = Command::new(worker::find(self.worker.as_deref())?);
        command.envs(&self.env);
        worker::describe(command, Detail::Mpi, self.timeout)
    }

    /// Fills in the inventory, as far as this process needs it.
    pub fn ask_worker(&mut self) -> Result<()> {
        self.inventory = match RankEnv::here() {
            None if self.launcher.is_none() => Some(self.describe_worker()?),
            // Only rank 0 makes notes, and the workers refuse a bad request themselves.
            Some(rank_env) if rank_env.rank != 0 => None,
            // The worker may load only where the user's launcher puts it. The job reports any fault.
            _ => self.describe_worker().ok(),
        };
        Ok(())
    }

    pub fn catalogue(&self) -> Option<&Catalogue> {
        self.inventory.as_ref().map(|inventory| &inventory.catalogue)
    }

    /// A variable as the job will have it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub fn allocation(&self) -> Option<Allocation> {
        Allocation::read(&|name| self.variable(name))
    }

    /// The PEs that [`Self::run`] starts. It follows [`Self::ask_worker`].
    pub fn layout(&self) -> Layout {
        let implied = || Some(Extent::of(&self.request, self.catalogue()?));
        let allocation = self.allocation().filter(|_| self.launcher.is_none());
        self.extent.or_else(implied).unwrap_or_default().lay_out(allocation.as_ref())
    }

    /// Refuses what the worker would. In a job that is already running this is left to the workers,
    /// since a rank that left alone would keep the others waiting in `MPI_Init`.
    pub fn validate(&self) -> Result<(), Usage> {
        let Some(catalogue) = self.catalogue().filter(|_| RankEnv::here().is_none()) else {
            return Ok(());
        };
        let pes = self.layout().pes;
        self.request.validate(catalogue, pes).map_err(|invalid| Usage(invalid.to_string()))
    }
}
