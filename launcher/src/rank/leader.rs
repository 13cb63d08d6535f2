//! Rank 0's launcher, which hears every rank and decides how the job has ended.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use results::protocol::{Done, Event};

use super::abort;
use super::channel::{self, CONNECT, Fault, Heard, Link, Reply, Update};
use super::pe::{Meaning, Pe, REAPING, Sign};
use super::watch::{self, Watch};
use crate::clock::Inbox;
use crate::exit::Exit;
use crate::news::{Ending, News, Order};
use crate::place::Place;

/// How long a fault that may be only an effect waits for its cause to be reported.
const SETTLING: Duration = Duration::from_millis(300);

enum Input {
    Own(Sign),
    Follower(u32, Heard),
}

/// The followers, which stay until rank 0 has reported.
pub struct Crew {
    place: Place,
    links: BTreeMap<u32, Link>,
    /// Every worker has shut MPI down.
    pub left_in_order: bool,
}

impl Crew {
    pub fn dismiss(self, exit: Exit) -> Exit {
        if !self.left_in_order {
            abort::hydra(self.place, exit);
        }
        self.tell(&Reply::Dismissed(exit));
        let all_heard = || self.links.values().all(Link::has_delivered);
        if !self.left_in_order && !self.place.one_host && !abort::settles(all_heard) {
            abort::open_mpi(self.place);
        }
        exit
    }

    fn tell(&self, reply: &Reply) {
        // A follower that has gone is noticed by the thread that reads from it.
        self.links.values().for_each(|link| drop(link.send(reply)));
    }
}

struct Leader<'a, Report> {
    pe: Pe<'a>,
    crew: Crew,
    watch: Watch,
    report: Report,
    /// When followers that have not connected are given up on.
    roll_call: Option<Duration>,
    refusal: Option<String>,
    /// The best explanation so far, and when the first one came.
    fault: Option<(Fault, Duration)>,
}

/// Runs rank 0's worker to the end of the job, and hands its news to `report`.
pub fn lead(
    place: Place,
    order: &Order,
    done: Done,
    report: impl FnMut(News),
) -> Result<(Ending, Crew)> {
    let mut inbox = Inbox::default();
    let (own, others) = (inbox.sender(), inbox.sender());
    let hear = move |rank, heard| drop(others.send(Input::Follower(rank, heard)));
    let contact =
        channel::listen(place.one_host, hear).context("cannot listen for the other ranks")?;
    let mut leader = Leader {
        pe: Pe::start(place, order, contact, done, move |sign| drop(own.send(Input::Own(sign))))?,
        crew: Crew { place, links: BTreeMap::new(), left_in_order: false },
        watch: Watch::new(0, order.timeout),
        report,
        roll_call: None,
        refusal: None,
        fault: None,
    };
    let mut next_answer = Duration::ZERO;
    let ending = loop {
        if let Some(input) = inbox.receive() {
            leader.take(input, inbox.now());
        }
        if inbox.now() >= next_answer {
            next_answer = inbox.now() + watch::interval(place.ranks, order.timeout);
            leader.crew.tell(&Reply::Alive);
            (leader.report)(News::Alive);
        }
        leader.call_roll(inbox.now());
        if let Some(ending) = leader.ending(inbox.now()) {
            break ending;
        }
    };
    if !leader.pe.exited {
        // Points that it has finished may still be in the pipe.
        leader.pe.kill();
        inbox.drain(REAPING, |input| {
            leader.take(input, Duration::ZERO);
            leader.pe.exited
        });
    }
    Ok((leader.refusal.map_or(ending, Ending::Refused), leader.crew))
}

impl<Report: FnMut(News)> Leader<'_, Report> {
    fn take(&mut self, input: Input, now: Duration) {
        match input {
            Input::Own(sign) => match self.pe.interpret(sign, &mut self.watch, now) {
                Meaning::Update(update) => self.update(0, update, now),
                Meaning::Event(Event::Joined { .. }) => {
                    let unheard = (1..self.crew.place.ranks)
                        .filter(|rank| !self.crew.links.contains_key(rank));
                    self.watch.add(unheard);
                    self.roll_call = Some(now + 2 * CONNECT);
                }
                Meaning::Event(Event::Refused { text }) => self.refusal = Some(text),
                Meaning::Event(event) => {
                    let awaited = event.needs_receipt();
                    (self.report)(News::Event(event));
                    if awaited {
                        self.pe.send_receipt();
                    }
                }
                Meaning::Nothing => {}
            },
            Input::Follower(rank, Heard::Connected(link)) => {
                self.watch.add([rank].into_iter());
                self.crew.links.insert(rank, link);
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

    /// A firewall between the hosts costs the diagnosis of a hang, but not the run.
    fn call_roll(&mut self, now: Duration) {
        if self.roll_call.take_if(|due| now >= *due).is_none() {
            return;
        }
        let absent: Vec<u32> =
            (1..self.crew.place.ranks).filter(|r| !self.crew.links.contains_key(r)).collect();
        if !absent.is_empty() {
            let who = watch::list(&absent);
            let text = format!(
                "rank 0's launcher has not heard from {who}, and cannot watch for faults there"
            );
            (self.report)(News::Event(Event::Note(text)));
        }
    }

    fn ending(&mut self, now: Duration) -> Option<Ending> {
        if let Some(interruption) = Ending::interruption() {
            return Some(interruption);
        }
        if let Some((fault, since)) = &self.fault {
            return (fault.is_cause || now > *since + SETTLING).then(|| fault.ending.clone());
        }
        let connected = |rank| rank == 0 || self.crew.links.contains_key(&rank);
        if self.watch.running().any(connected) {
            return self.watch.hang(now, Duration::ZERO).map(Ending::Failed);
        }
        self.crew.left_in_order = self.roll_call.is_none() || self.watch.running().next().is_none();
        self.crew.left_in_order.then_some(Ending::Finished)
    }
}
