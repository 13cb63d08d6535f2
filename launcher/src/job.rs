//! One launch: starting or joining a job, and collecting what it measures.
//!
//! ```text
//! linkgauge run ── mpirun ─┬─ linkgauge ─────── linkgauge-worker     started alone
//!                          └─ linkgauge ─────── linkgauge-worker
//!
//!                  mpirun ─┬─ linkgauge run ─── linkgauge-worker     joined
//!                          └─ linkgauge run ─── linkgauge-worker
//! ```

mod attempt;
mod collector;
mod progress;
mod restarts;
mod saver;
mod starter;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bench_defs::Request;
use results::Report;
use results::protocol::Done;

use self::collector::Collector;
use self::restarts::Restarts;
use self::starter::Starter;
pub use self::starter::srun_has;
use crate::exit::{self, Exit};
use crate::job_event::Order;
use crate::rank_env::RankEnv;
use crate::{rank, signals, worker};

pub const DEFAULT_PES: u32 = 2;

/// [`crate::run::parse`] makes one from the arguments of `linkgauge run`.
#[derive(Clone, Debug)]
pub struct Launch {
    pub request: Request,
    /// The PEs to start. A `launcher` decides that itself.
    pub pes: u32,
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
    pub exit: Exit,
    /// Ctrl-C or SIGTERM cut it short, so nothing further should be launched.
    pub interrupted: bool,
}

impl Launch {
    /// Starts a job, and starts it again for what is left after a crash. An error means that it
    /// could not be started or was refused. From here on, see [`signals::catch`].
    pub fn run(&self) -> Result<Outcome> {
        let mut order = self.order()?;
        let starter = Starter::choose(self, &order.worker)?;
        order.bind = starter.leaves_binding;
        signals::catch();
        let mut collector = Collector::new(self)?;
        let mut restarts = Restarts::default();
        loop {
            let ending = attempt::run(starter.command(&order)?, &order, &mut collector);
            if !restarts.recover(&ending, &self.request, &mut collector) {
                return collector.finish(&ending);
            }
            order.resume = true;
        }
    }

    /// Plays this process's part in the job that it is in. Rank 0 hands the outcome to `print`
    /// before any rank exits, because `mpirun` may then kill the others.
    pub fn join(
        &self,
        rank_env: RankEnv,
        print: impl FnOnce(Outcome) -> Result<Exit>,
    ) -> Result<Exit> {
        let mut order = self.order()?;
        signals::catch();
        if rank_env.rank != 0 {
            return rank::follow(rank_env, &order, rank::complain);
        }
        let mut collector = match Collector::new(self) {
            Ok(collector) => collector,
            Err(error) => {
                // The others are waiting in MPI_Init, and not every mpirun would end them. Rank 0
                // joins them with a request that differs from theirs, which all workers refuse.
                let exit = exit::conclude(Err(error));
                order.request.benchmarks.clear();
                order.request.suites.clear();
                let (_, followers) = rank::lead(rank_env, &order, Done::default(), |_| ())?;
                return Ok(followers.dismiss(exit));
            }
        };
        let (ending, followers) =
            rank::lead(rank_env, &order, Done::default(), |job_event| collector.take(job_event))?;
        Ok(followers.dismiss(exit::conclude(collector.finish(&ending).and_then(print))))
    }

    fn order(&self) -> Result<Order> {
        Ok(Order {
            request: self.request.clone(),
            timeout: self.timeout,
            worker: worker::find(self.worker.as_deref())?,
            env: self.env.clone(),
            bind: false,
            resume: false,
        })
    }
}
