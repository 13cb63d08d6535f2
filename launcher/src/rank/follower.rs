//! The launcher of a rank other than 0. It reports to rank 0, and acts alone only if it cannot.

use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::Result;
use results::protocol::{Done, Event, Phase, Role};

use super::abort;
use super::channel::{self, Answer, Fault, Reply, Update};
use super::pe::{Meaning, Pe};
use super::watch::{self, DEFERENCE, Watch};
use crate::clock::Inbox;
use crate::exit::Exit;
use crate::job_event::Ending;
use crate::job_spec::JobSpec;
use crate::rank_env::RankEnv;
use crate::trials::agent;
use crate::worker_process::{REAPING, WorkerOutput};

/// How long rank 0 gets to report a fault, before this rank exits and `mpirun` kills it.
const REPORTING: Duration = Duration::from_secs(10);

enum Input {
    Own(WorkerOutput),
    Leader(Answer),
}

struct Follower<'a> {
    pe: Pe<'a>,
    rank_env: RankEnv,
    watch: Watch,
    /// `None` before MPI is up, and once rank 0 has proved out of reach.
    leader: Option<Sender<Update>>,
    answers: Sender<Input>,
    timeout: Duration,
    /// Between beats to rank 0, once the size of the job is known.
    interval: Duration,
    next_beat: Duration,
    /// The worker has exited as it should.
    left: bool,
    fault: Option<(Ending, Duration)>,
    dismissed: Option<Exit>,
}

/// Runs this rank's worker to the end of the job. `complain` gets a fault that rank 0 did not.
pub fn follow(rank_env: RankEnv, spec: &JobSpec, complain: impl FnOnce(Ending)) -> Result<Exit> {
    let mut inbox = Inbox::default();
    let own = inbox.sender();
    let hear = move |output| drop(own.send(Input::Own(output)));
    let mut follower = Follower {
        pe: Pe::start(rank_env, spec, Role::Pe, String::new(), Done::default(), hear)?,
        rank_env,
        watch: Watch::new(rank_env.rank, spec.timeout),
        leader: None,
        answers: inbox.sender(),
        timeout: spec.timeout,
        interval: Duration::ZERO,
        next_beat: Duration::ZERO,
        left: false,
        fault: None,
        dismissed: None,
    };
    while !follower.is_over(inbox.now()) {
        if let Some(input) = inbox.receive() {
            follower.take(input, inbox.now());
        }
        if let Some(ending) = Ending::interruption() {
            follower.fail(Fault { ending, is_cause: true }, inbox.now());
        }
    }
    if !follower.pe.exited {
        follower.pe.process.kill();
        inbox.drain(REAPING, |input| matches!(input, Input::Own(WorkerOutput::Exited(_))));
    }
    Ok(match (follower.dismissed, follower.fault) {
        (Some(exit), _) => exit,
        // Rank 0 cannot tell that it is cut off from the others unless the launcher gives their number.
        (None, Some((ending @ Ending::Refused(_), _)))
            if rank_env.ranks.is_none() && rank_env.rank == 1 =>
        {
            complain(ending);
            Exit::Usage
        }
        // Rank 0 finds the same mismatch. A non-zero exit here would make mpirun kill it before it reports.
        (None, None | Some((Ending::Refused(_), _))) => Exit::Success,
        (None, Some((Ending::Interrupted(_), _))) => Exit::Failed,
        (None, Some((ending, _))) => {
            complain(ending);
            abort::hydra(rank_env, Exit::Failed);
            Exit::Failed
        }
    })
}

impl Follower<'_> {
    fn take(&mut self, input: Input, now: Duration) {
        match input {
            Input::Own(output) => match self.pe.interpret(output, &mut self.watch, now) {
                Meaning::Update(Update::Beat(beat)) => {
                    self.watch.beat(self.rank_env.rank, beat, now);
                    if now >= self.next_beat && self.leader.is_some() {
                        self.next_beat = now + self.interval;
                        self.send(Update::Beat(beat));
                    }
                }
                Meaning::Update(Update::Left) => {
                    self.left = true;
                    self.send(Update::Left);
                }
                Meaning::Update(Update::Fault(fault)) => self.fail(fault, now),
                Meaning::Event(Event::Joined { contact, ranks, .. }) => {
                    self.interval = watch::interval(ranks, self.timeout);
                    let answers = self.answers.clone();
                    let hear = move |answer| drop(answers.send(Input::Leader(answer)));
                    self.leader = Some(channel::connect(contact, self.rank_env.rank, hear));
                }
                Meaning::Event(_) | Meaning::Nothing => {}
            },
            // While rank 0 watches the whole job, a rank may rightly idle for any length of time.
            Input::Leader(Answer::Reply(Reply::Alive)) => self.watch.defer_to(0, now),
            Input::Leader(Answer::Reply(Reply::Regroup(contact))) => {
                self.pe.process.pause();
                agent::serve_beside(&contact, self.rank_env.rank, self.pe.spec, false);
            }
            Input::Leader(Answer::Reply(Reply::Dismissed(exit))) => self.dismissed = Some(exit),
            Input::Leader(Answer::Unreachable) => self.leader = None,
            Input::Leader(Answer::Closed) => {
                self.leader = None;
                let ending = Ending::Crashed("rank 0's launcher was killed".into());
                if self.rank_env.rank == 1 {
                    self.fault.get_or_insert((ending, now));
                } else {
                    self.dismissed.get_or_insert(Exit::Failed);
                }
            }
        }
    }

    fn send(&self, update: Update) {
        if let Some(leader) = &self.leader {
            let _ = leader.send(update);
        }
    }

    fn fail(&mut self, fault: Fault, now: Duration) {
        if self.fault.is_none() {
            self.fault = Some((fault.ending.clone(), now));
            self.send(Update::Fault(fault));
        }
    }

    fn is_over(&mut self, now: Duration) -> bool {
        if self.dismissed.is_some() {
            return true;
        }
        if let Some((_, since)) = self.fault {
            return self.leader.is_none() || now > since + REPORTING;
        }
        let slack =
            if self.watch.phase == Some(Phase::StartUp) { Duration::ZERO } else { DEFERENCE };
        let hang = self.watch.hang(now, slack);
        if self.left {
            return self.leader.is_none() || hang.is_some();
        }
        self.fault = hang.map(|text| (Ending::Failed(text), now));
        self.fault.is_some()
    }
}
