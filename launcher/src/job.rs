//! One launch: starting or joining a job, and collecting what it measures.
//!
//! ```text
//! linkgauge run ── mpirun ─┬─ linkgauge ─────── linkgauge-worker     started alone
//!                          └─ linkgauge ─────── linkgauge-worker
//!
//!                  mpirun ─┬─ linkgauge run ─── linkgauge-worker     joined
//!                          └─ linkgauge run ─── linkgauge-worker
//! ```

mod agents;
mod attempt;
mod collector;
mod coverage;
mod detour;
mod launch;
mod progress;
mod restarts;
mod saver;
mod starter;

use anyhow::Result;
use results::protocol::Done;

pub(crate) use self::agents::Agents;
use self::collector::Collector;
pub use self::launch::{Launch, Outcome};
pub(crate) use self::progress::Progress;
use self::restarts::Restarts;
pub(crate) use self::saver::Saver;
pub(crate) use self::starter::Starter;
use crate::exit::{self, Exit};
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::rank_env::RankEnv;
use crate::{rank, signals, worker};

impl Launch {
    /// Starts a job, and starts it again for what is left after a crash. An error means that it
    /// could not be started or was refused. It follows [`Self::ask_worker`]. From here on, see
    /// [`signals::catch`].
    pub fn run(&self) -> Result<Outcome> {
        let mut spec = self.spec()?;
        let starter = Starter::choose(self)?;
        spec.bind = starter.leaves_binding;
        signals::catch();
        let mut collector = Collector::new(self)?;
        let mut restarts = Restarts::default();
        loop {
            let ending = attempt::run(starter.command(&spec)?, &spec, &mut collector);
            if let Ending::Severed { ranks, links, .. } = ending {
                let ending = detour::run(&starter, &spec, ranks, links, &mut collector);
                return collector.finish(&ending);
            }
            if !restarts.recover(&ending, self, &mut collector) {
                return collector.finish(&ending);
            }
            spec.resume = true;
        }
    }

    /// Plays this process's part in the job that it is in. Rank 0 hands the outcome to `print`
    /// before any rank exits, because `mpirun` may then kill the others.
    pub fn join(
        &self,
        rank_env: RankEnv,
        print: impl FnOnce(Outcome) -> Result<Exit>,
    ) -> Result<Exit> {
        let mut spec = self.spec()?;
        signals::catch();
        if rank_env.rank != 0 {
            return rank::follow(rank_env, &spec, rank::complain);
        }
        let mut collector = match Collector::new(self) {
            Ok(collector) => collector,
            Err(error) => {
                // The others are waiting in MPI_Init, and not every mpirun would end them. Rank 0
                // joins them with a request that differs from theirs, which all workers refuse.
                let exit = exit::conclude(Err(error));
                spec.request.benchmarks.clear();
                spec.request.suites.clear();
                let (_, followers) = rank::lead(rank_env, &spec, Done::default(), |_| ())?;
                return Ok(followers.dismiss(exit));
            }
        };
        let (ending, followers) =
            rank::lead(rank_env, &spec, Done::default(), |job_event| collector.take(job_event))?;
        Ok(followers.dismiss(exit::conclude(collector.finish(&ending).and_then(print))))
    }

    pub(crate) fn spec(&self) -> Result<JobSpec> {
        Ok(JobSpec {
            request: self.request.clone(),
            timeout: self.timeout,
            worker: worker::find(self.worker.as_deref())?,
            env: self.env.clone(),
            bind: false,
            resume: false,
        })
    }
}
