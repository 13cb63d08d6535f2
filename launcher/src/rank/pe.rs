//! This rank's worker process, and what its events and its exit mean.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use results::protocol::{Done, EXIT_REFUSED, Event, Job, Phase, Role};

use super::channel::{Fault, Update};
use super::mismatch;
use super::watch::Watch;
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::process;
use crate::rank_env::RankEnv;
use crate::worker::{self, Detail, EXIT_UNLOADABLE, LOAD_REMEDY, VERSION};
use crate::worker_process::{REAPING, WorkerOutput, WorkerProcess};

/// What a [`WorkerOutput`] means to the launcher.
pub enum Meaning {
    /// For rank 0's launcher.
    Update(Update),
    Event(Event),
    Nothing,
}

pub struct Pe<'a> {
    rank_env: RankEnv,
    pub spec: &'a JobSpec,
    pub process: WorkerProcess,
    pub exited: bool,
    /// The fault that the worker has announced, and will exit with.
    announced: Option<Ending>,
}

impl<'a> Pe<'a> {
    pub fn start(
        rank_env: RankEnv,
        spec: &'a JobSpec,
        role: Role,
        contact: String,
        done: Done,
        hear: impl Fn(WorkerOutput) + Send + 'static,
    ) -> Result<Self> {
        let request = spec.request.clone();
        let RankEnv { rank, ranks, one_host, .. } = rank_env;
        let bind = spec.bind;
        let version = VERSION.into();
        let local_rank = None;
        let job =
            Job { version, request, rank, ranks, one_host, bind, contact, done, role, local_rank };
        let process = WorkerProcess::start(spec.worker_command(), &job, hear)?;
        Ok(Self { rank_env, spec, process, exited: false, announced: None })
    }

    pub fn interpret(&mut self, output: WorkerOutput, watch: &mut Watch, now: Duration) -> Meaning {
        let rank = self.rank_env.rank;
        let fault = |ending, is_cause| Meaning::Update(Update::Fault(Fault { ending, is_cause }));
        let event = match output {
            WorkerOutput::Event(Event::Beat(beat)) => return Meaning::Update(Update::Beat(beat)),
            WorkerOutput::Event(event) => event,
            WorkerOutput::Unreadable => {
                let worker = self.spec.worker.display();
                let text = format!("rank {rank}: {worker} is not a worker of linkgauge {VERSION}");
                return fault(Ending::Failed(text), true);
            }
            WorkerOutput::Exited(status) => {
                self.exited = true;
                let orderly = match status.code() {
                    Some(0) => watch.phase == Some(Phase::ShutDown),
                    Some(code) => {
                        code == i32::from(EXIT_REFUSED) && watch.phase != Some(Phase::StartUp)
                    }
                    None => false,
                };
                if let Some(ending) = self.announced.take() {
                    return fault(ending, true);
                } else if orderly {
                    return Meaning::Update(Update::Left);
                }
                let is_cause =
                    status.signal().is_some_and(|s| ![SIGTERM, SIGINT, SIGHUP].contains(&s));
                return fault(self.death(status, watch.phase), is_cause);
            }
        };
        watch.advance(now);
        match &event {
            Event::Joined { .. } => watch.phase = None,
            Event::Finished => watch.phase = Some(Phase::ShutDown),
            Event::WrongLauncher { ranks, mpi } => {
                let symptom = format!("sees separate jobs of {ranks}");
                self.announced =
                    Some(Ending::Refused(mismatch::explain(self.rank_env, mpi, &symptom)));
                return Meaning::Nothing;
            }
            Event::Broken { text } => {
                return fault(Ending::Crashed(format!("rank {rank} failed: {text}")), false);
            }
            _ => {}
        }
        Meaning::Event(event)
    }

    fn death(&self, status: ExitStatus, phase: Option<Phase>) -> Ending {
        let rank = self.rank_env.rank;
        let fate = process::fate(status);
        let during = phase.map(|phase| format!(" in {phase}")).unwrap_or_default();
        // A kill is no sign of the wrong launcher, and must be reported before MPI aborts the job over it.
        if phase == Some(Phase::StartUp) && status.signal() != Some(SIGKILL) {
            if status.code() == Some(EXIT_UNLOADABLE) {
                let worker = self.spec.worker.display();
                return Ending::Failed(format!("rank {rank} cannot load {worker}. {LOAD_REMEDY}"));
            }
            let found = worker::describe(self.spec.worker_command(), Detail::Mpi, REAPING);
            if let Some(found) = found.ok().filter(|f| mismatch::is_likely(self.rank_env, &f.mpi)) {
                let symptom = format!("could not start that way (it {fate})");
                return Ending::Refused(mismatch::explain(self.rank_env, &found.mpi, &symptom));
            }
        }
        Ending::Crashed(format!("rank {rank} {fate}{during}"))
    }
}
