//! A worker that joins MPI only so that every launcher learns where rank 0's is.

use std::time::Duration;

use anyhow::Result;
use results::protocol::{Done, Event, Role};

use super::channel::Update;
use super::pe::{Meaning, Pe};
use super::watch::Watch;
use crate::clock::Inbox;
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::rank_env::RankEnv;
use crate::worker_process::WorkerOutput;

/// How long `MPI_Finalize` gets. Over a dead link it never ends.
const LEAVING: Duration = Duration::from_secs(5);

/// The worker stays in MPI until [`Self::leave`]: some launchers end a job in which one dies.
pub struct Introduction<'a> {
    pe: Pe<'a>,
    inbox: Inbox<WorkerOutput>,
    watch: Watch,
    /// On rank 0, each rank's host, where the MPI's launcher says.
    pub hosts: Vec<String>,
}

impl<'a> Introduction<'a> {
    /// Only rank 0's `contact` counts.
    pub fn start(rank_env: RankEnv, spec: &'a JobSpec, contact: String) -> Result<Self> {
        let inbox = Inbox::default();
        let sender = inbox.sender();
        // Nobody reads them for as long as the run lasts.
        let hear = move |output| {
            if !matches!(output, WorkerOutput::Event(Event::Beat(_))) {
                let _ = sender.send(output);
            }
        };
        let pe = Pe::start(rank_env, spec, Role::Introduce, contact, Done::default(), hear)?;
        Ok(Self { pe, inbox, watch: Watch::new(rank_env.rank, spec.timeout), hosts: Vec::new() })
    }

    /// Rank 0's contact, and the number of ranks.
    pub fn wait(&mut self, patience: Duration) -> Result<(String, u32), Ending> {
        while self.inbox.now() < patience {
            Ending::interruption().map_or(Ok(()), Err)?;
            let Some(output) = self.inbox.receive() else { continue };
            match self.pe.interpret(output, &mut self.watch, Duration::ZERO) {
                Meaning::Event(Event::Joined { contact, ranks, .. }) => {
                    return Ok((contact, ranks));
                }
                Meaning::Event(Event::Hosts(hosts)) => self.hosts = hosts,
                Meaning::Update(Update::Fault(fault)) => return Err(fault.ending),
                _ => {}
            }
        }
        let seconds = patience.as_secs();
        Err(Ending::Failed(format!("the ranks did not meet through MPI within {seconds} s")))
    }

    /// False if the worker had to be killed.
    pub fn leave(mut self) -> bool {
        self.pe.process.send_receipt();
        let is_last = |output| matches!(output, WorkerOutput::Exited(_));
        let has_left = self.pe.exited || self.inbox.drain(LEAVING, is_last);
        self.pe.process.kill();
        has_left
    }
}
