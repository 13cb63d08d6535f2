//! Rank 0's launcher, which hears every rank and decides how the job has ended.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use results::protocol::{Done, Event, Role};

use super::abort;
use super::channel::{self, Fault, Heard, Reply, Update};
use super::pe::{Meaning, Pe};
use super::salvage::{self, Survey};
use super::watch::{self, Watch};
use crate::clock::{self, Inbox};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::job_event::{Ending, JobEvent};
use crate::job_spec::JobSpec;
use crate::rank_env::RankEnv;
use crate::rendezvous::CONNECT;
use crate::trials::agent;
use crate::worker_process::{REAPING, WorkerOutput};

/// How long a fault that may be only an effect waits for its cause to be reported.
const SETTLING: Duration = Duration::from_millis(300);

enum Input {
    Own(WorkerOutput),
    Follower(u32, Heard),
    Salvaged(Event),
    SalvageEnded(Ending),
}

/// The followers, which stay until rank 0 has reported.
pub struct Followers {
    rank_env: RankEnv,
    /// In the whole job. It is 1 until the launcher or MPI has said.
    ranks: u32,
    connections: BTreeMap<u32, Connection>,
    /// Every worker has shut MPI down.
    pub left_in_order: bool,
}

impl Followers {
    pub fn dismiss(self, exit: Exit) -> Exit {
        if !self.left_in_order {
            abort::hydra(self.rank_env, exit);
        }
        self.tell(&Reply::Dismissed(exit));
        let all_heard = || self.connections.values().all(Connection::has_delivered);
        if !self.left_in_order && !self.rank_env.one_host && !clock::settles(all_heard) {
            abort::open_mpi(self.rank_env);
        }
        exit
    }

    fn tell(&self, reply: &Reply) {
        // A follower that has gone is noticed by the thread that reads from it.
        self.connections.values().for_each(|connection| drop(connection.send(reply)));
    }
}

struct Leader<'a, Report> {
    pe: Pe<'a>,
    followers: Followers,
    watch: Watch,
    report: Report,
    /// When followers that have not connected are given up on.
    connect_deadline: Option<Duration>,
    refusal: Option<String>,
    /// The best explanation so far, and when the first one came.
    fault: Option<(Fault, Duration)>,
    /// While the job is a survey of pairs that could go on after a hang.
    survey: Option<Survey>,
    /// It has hung, and is going on.
    is_salvaging: bool,
    inputs: Sender<Input>,
}

/// Runs rank 0's worker to the end of the job, and hands its events to `report`.
pub fn lead(
    rank_env: RankEnv,
    spec: &JobSpec,
    done: Done,
    report: impl FnMut(JobEvent),
) -> Result<(Ending, Followers)> {
    let mut inbox = Inbox::default();
    let own = inbox.sender();
    let others = inbox.sender();
    let hear = move |rank, heard| drop(others.send(Input::Follower(rank, heard)));
    let contact =
        channel::listen(rank_env.one_host, hear).context("cannot listen for the other ranks")?;
    let mut leader = Leader {
        survey: Some(Survey::new(&done)),
        is_salvaging: false,
        inputs: inbox.sender(),
        pe: Pe::start(rank_env, spec, Role::Pe, contact, done, move |output| {
            drop(own.send(Input::Own(output)))
        })?,
        followers: Followers {
            rank_env,
            ranks: rank_env.ranks.unwrap_or(1),
            connections: BTreeMap::new(),
            left_in_order: false,
        },
        watch: Watch::new(0, spec.timeout),
        report,
        connect_deadline: None,
        refusal: None,
        fault: None,
    };
    let mut next_answer = Duration::ZERO;
    let ending = loop {
        if let Some(input) = inbox.receive() {
            leader.take(input, inbox.now());
        }
        if inbox.now() >= next_answer {
            next_answer = inbox.now() + watch::interval(leader.followers.ranks, spec.timeout);
            leader.followers.tell(&Reply::Alive);
            (leader.report)(JobEvent::Alive);
        }
        leader.note_unconnected(inbox.now());
        if let Some(ending) = leader.ending(inbox.now()) {
            break ending;
        }
    };
    if !leader.pe.exited {
        // Points that it has finished may still be in the pipe.
        leader.pe.process.kill();
        inbox.drain(REAPING, |input| {
            leader.take(input, Duration::ZERO);
            leader.pe.exited
        });
    }
    Ok((leader.refusal.map_or(ending, Ending::Refused), leader.followers))
}

impl<Report: FnMut(JobEvent)> Leader<'_, Report> {
    fn take(&mut self, input: Input, now: Duration) {
        match input {
            Input::Own(output) => match self.pe.interpret(output, &mut self.watch, now) {
                Meaning::Update(update) => self.update(0, update, now),
                Meaning::Event(Event::Joined { ranks, is_survey, .. }) => {
                    self.survey.take_if(|_| !is_survey);
                    self.followers.ranks = ranks;
                    let unheard = (1..self.followers.ranks)
                        .filter(|rank| !self.followers.connections.contains_key(rank));
                    self.watch.add(unheard);
                    self.connect_deadline = Some(now + 2 * CONNECT);
                }
                Meaning::Event(Event::Refused { text }) => self.refusal = Some(text),
                Meaning::Event(event) => {
                    self.survey.iter_mut().for_each(|survey| survey.note(&event));
                    let awaited = event.needs_receipt();
                    (self.report)(JobEvent::Worker(event));
                    if awaited {
                        self.pe.process.send_receipt();
                    }
                }
                Meaning::Nothing => {}
            },
            Input::Salvaged(event) => (self.report)(JobEvent::Worker(event)),
            Input::SalvageEnded(ending) => {
                self.is_salvaging = false;
                self.fault = Some((Fault { ending, is_cause: true }, now));
            }
            Input::Follower(rank, Heard::Connected(connection)) => {
                self.watch.add([rank].into_iter());
                self.followers.connections.insert(rank, connection);
            }
            Input::Follower(rank, Heard::Update(update)) => self.update(rank, update, now),
            Input::Follower(rank, Heard::Closed) => {
                if self.watch.running().any(|running| running == rank) {
                    let ending = Ending::Crashed(format!("rank {rank}'s launcher was killed"));
                    self.update(rank, Update::Fault(Fault { ending, is_cause: false }), now);
                }
            }
        }
    }

    fn update(&mut self, rank: u32, update: Update, now: Duration) {
        match update {
            Update::Beat(beat) => self.watch.beat(rank, beat, now),
            Update::Left => {
                self.watch.remove(rank);
                self.watch.advance(now);
            }
            Update::Fault(fault) => {
                if self.fault.as_ref().is_none_or(|(known, _)| fault.is_cause && !known.is_cause) {
                    self.fault = Some((fault, now));
                }
            }
        }
    }

    /// Notes the followers that have not connected in time, as behind a firewall. The run goes on.
    fn note_unconnected(&mut self, now: Duration) {
        if self.connect_deadline.take_if(|due| now >= *due).is_none() {
            return;
        }
        let absent: Vec<u32> = (1..self.followers.ranks)
            .filter(|r| !self.followers.connections.contains_key(r))
            .collect();
        if !absent.is_empty() {
            let who = watch::list(&absent);
            let text = format!(
                "rank 0's launcher has not heard from {who}, and cannot watch for faults there"
            );
            (self.report)(JobEvent::Worker(Event::Note(text)));
        }
    }

    /// Has the launchers go on with a survey that has hung. `None` if they cannot.
    fn salvage(&mut self, hang: String) -> Option<()> {
        let spec = self.pe.spec.clone();
        let ranks = self.followers.ranks;
        let is_under_way = self.watch.phase.is_none();
        let survey = self.survey.take().filter(|_| is_under_way)?;
        let (roster, contact) = salvage::listen(&spec).ok()?;
        self.pe.process.pause();
        self.followers.tell(&Reply::Regroup(contact.clone()));
        agent::serve_beside(&contact, 0, &spec, false);
        let inputs = self.inputs.clone();
        thread::spawn(move || {
            let report = &mut |event| drop(inputs.send(Input::Salvaged(event)));
            let ending = salvage::after_hang(survey, roster, ranks, &spec, hang, report);
            drop(inputs.send(Input::SalvageEnded(ending)));
        });
        Some(())
    }

    fn ending(&mut self, now: Duration) -> Option<Ending> {
        if let Some(interruption) = Ending::interruption() {
            return Some(interruption);
        }
        if self.is_salvaging {
            return None;
        }
        if let Some((fault, since)) = &self.fault {
            return (fault.is_cause || now > *since + SETTLING).then(|| fault.ending.clone());
        }
        let connected = |rank| rank == 0 || self.followers.connections.contains_key(&rank);
        if self.watch.running().any(connected) {
            let hang = self.watch.hang(now, Duration::ZERO)?;
            self.is_salvaging = self.salvage(hang.clone()).is_some();
            return (!self.is_salvaging).then_some(Ending::Failed(hang));
        }
        self.followers.left_in_order =
            self.connect_deadline.is_none() || self.watch.running().next().is_none();
        self.followers.left_in_order.then_some(Ending::Finished)
    }
}
