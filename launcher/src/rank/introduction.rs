//! A worker that joins MPI only so that every launcher learns where rank 0's is.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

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

/// A worker that has sent no heartbeat for this long has stopped.
const SILENCE: Duration = Duration::from_secs(2);

/// The worker stays in MPI until [`Self::leave`]: some launchers end a job in which one dies.
pub struct Introduction<'a> {
    pe: Pe<'a>,
    inbox: Inbox<WorkerOutput>,
    watch: Watch,
    /// On rank 0, each rank's host, where the MPI's launcher says.
    pub hosts: Vec<String>,
    /// Rank 0's contact and the number of ranks, once MPI has brought them.
    pub joined: Option<(String, u32)>,
    last_beat: Arc<Mutex<Option<Instant>>>,
}

impl<'a> Introduction<'a> {
    /// Only rank 0's `contact` counts.
    pub fn start(rank_env: RankEnv, spec: &'a JobSpec, contact: String) -> Result<Self> {
        let inbox = Inbox::default();
        let sender = inbox.sender();
        let last_beat = Arc::new(Mutex::new(None));
        let beat = last_beat.clone();
        let hear = move |output| match output {
            // Nobody would read them for as long as the run lasts.
            WorkerOutput::Event(Event::Beat(_)) => {
                *beat.lock().expect("nothing panics under this lock") = Some(Instant::now());
            }
            other => _ = sender.send(other),
        };
        let pe = Pe::start(rank_env, spec, Role::Introduce, contact, Done::default(), hear)?;
        let watch = Watch::new(rank_env.rank, spec.timeout);
        Ok(Self { pe, inbox, watch, hosts: Vec::new(), joined: None, last_beat })
    }

    /// Until it has [joined](Self::joined), but no longer than `patience`.
    pub fn wait(&mut self, patience: Duration) -> Result<(), Ending> {
        let deadline = self.inbox.now() + patience;
        while self.joined.is_none() && self.inbox.now() < deadline {
            Ending::interruption().map_or(Ok(()), Err)?;
            let Some(output) = self.inbox.receive() else { continue };
            match self.pe.interpret(output, &mut self.watch, Duration::ZERO) {
                Meaning::Event(Event::Joined { contact, ranks, .. }) => {
                    self.joined = Some((contact, ranks));
                }
                Meaning::Event(Event::Hosts(hosts)) => self.hosts = hosts,
                Meaning::Update(Update::Fault(fault)) => return Err(fault.ending),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn is_alive(&self) -> bool {
        let last_beat = self.last_beat.lock().expect("nothing panics under this lock");
        last_beat.is_some_and(|time| time.elapsed() < SILENCE)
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
