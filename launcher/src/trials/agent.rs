//! The launcher on each host. It starts and kills workers as the coordinator says, and passes on
//! their events.

use std::env;
use std::fs;
use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use results::protocol::Event;
use socket2::Socket;

use super::messages::{HEARTBEAT, Hello, Order, Part, Seat, TrialNews, Update};
use super::resident::Resident;
use super::workers::Workers;
use crate::clock::Inbox;
use crate::exit::{self, Exit};
use crate::job_spec::JobSpec;
use crate::worker::VERSION;
use crate::{connection, rendezvous, signals};

/// How long the coordinator may be silent.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
#[error("the coordinator is out of this host's reach")]
pub struct OutOfReach;

enum Input {
    Order(Order),
    CoordinatorGone,
    /// A connection to the other host of this trial, or none.
    Peer(u32, Option<Socket>),
}

struct Agent<'a> {
    spec: &'a JobSpec,
    updates: Sender<Update>,
    inputs: Sender<Input>,
    /// The trial in hand, while it waits for its peer.
    waiting: Option<(u32, Part)>,
    /// The peer may call before the coordinator's order has come.
    peer: Option<(u32, Socket)>,
    workers: Option<Workers>,
    resident: Option<Resident>,
}

/// Serves the coordinator at `contact` to the end of the run, and gives the run's exit code.
pub fn serve(contact: &str, rank: u32, spec: &JobSpec, one_host: bool) -> Result<Exit> {
    serve_with(None, contact, rank, spec, one_host)
}

/// [`serve`], where trials may also be given to a `resident` worker.
pub fn serve_with(
    resident: Option<Resident>,
    contact: &str,
    rank: u32,
    spec: &JobSpec,
    one_host: bool,
) -> Result<Exit> {
    let mut inbox = Inbox::default();
    let calls = inbox.sender();
    let hear = move |trial, socket| drop(calls.send(Input::Peer(trial, Some(socket))));
    let hello = hello(rendezvous::listen(one_host, hear)?)?;
    let socket = dial(contact, rank).ok_or(OutOfReach)?;
    let updates = converse(socket, inbox.sender())?;
    let inputs = inbox.sender();
    let mut agent =
        Agent { spec, updates, inputs, waiting: None, peer: None, workers: None, resident };
    agent.send(Update::Hello(hello));

    let mut heard = Duration::ZERO;
    let mut next_beat = Duration::ZERO;
    let mut is_leaving = false;
    while inbox.now() - heard < PATIENCE {
        match inbox.receive() {
            Some(Input::Order(Order::Dismissed(exit))) => return Ok(exit),
            Some(Input::Order(order)) => {
                heard = inbox.now();
                agent.obey(order);
            }
            Some(Input::Peer(trial, socket)) => agent.meet(trial, socket),
            Some(Input::CoordinatorGone) => break,
            None => {}
        }
        // It stays until it is dismissed: on its exit, mpirun would kill the coordinator.
        if signals::received().is_some() && !std::mem::replace(&mut is_leaving, true) {
            agent.send(Update::Leaving);
        }
        if inbox.now() >= next_beat {
            next_beat = inbox.now() + HEARTBEAT;
            agent.send(Update::Alive);
        }
    }
    bail!("this host has lost contact with the coordinator")
}

/// [`serve`] on a thread of its own.
pub fn serve_beside(contact: &str, rank: u32, spec: &JobSpec, one_host: bool) {
    let contact = contact.to_owned();
    let spec = spec.clone();
    thread::spawn(move || exit::conclude(serve(&contact, rank, &spec, one_host)));
}

/// A packet that is lost at the wrong moment outlasts one try.
fn dial(contact: &str, number: u32) -> Option<Socket> {
    rendezvous::dial(contact, number).or_else(|| rendezvous::dial(contact, number))
}

fn converse(socket: Socket, inputs: Sender<Input>) -> io::Result<Sender<Update>> {
    let (connection, mut reader) = connection::split(socket)?;
    let (sender, updates) = mpsc::channel();
    thread::spawn(move || updates.iter().try_for_each(|update| connection.send(&update)));
    thread::spawn(move || {
        while let Some(order) = reader.receive() {
            inputs.send(Input::Order(order))?;
        }
        inputs.send(Input::CoordinatorGone)
    });
    Ok(sender)
}

fn hello(contact: String) -> Result<Hello> {
    let read = |file| fs::read_to_string(file).map(|text| text.trim().to_owned());
    let host_name = read("/proc/sys/kernel/hostname")?;
    // `mpirun` may hand every rank the variables of the first host.
    let is_own = |node: &String| {
        env::var_os("SLURM_STEP_ID").is_some() || host_name.split('.').next() == Some(node)
    };
    let node = env::var("SLURMD_NODENAME").ok().filter(is_own);
    let address = node.as_ref().and(env::var("SLURM_TOPOLOGY_ADDR").ok());
    Ok(Hello {
        version: VERSION.into(),
        switch: address.and_then(|path| Some(path.rsplit_once('.')?.0.into())),
        name: node.unwrap_or(host_name),
        boot_id: read("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
        contact,
    })
}

impl Agent<'_> {
    fn send(&self, update: Update) {
        // The thread that reads notices a coordinator that has gone.
        let _ = self.updates.send(update);
    }

    fn fail(&self, trial: u32, news: TrialNews) {
        self.send(Update::Trial { trial, pe: 0, news });
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Start { trial, part } => self.prepare(trial, part),
            Order::Go => match &self.workers {
                Some(workers) => workers.go(),
                None => self.resident.iter().for_each(Resident::go),
            },
            Order::Stop => {
                self.waiting = None;
                self.workers = None;
                self.resident.iter().for_each(Resident::stop);
            }
            Order::Alive | Order::Dismissed(_) => {}
        }
    }

    fn prepare(&mut self, trial: u32, part: Part) {
        match part.seat.clone() {
            Seat::Alone | Seat::Several(_) | Seat::InMpi { .. } => {
                return self.start(trial, &part, None);
            }
            Seat::First => {}
            Seat::Second(contact) => {
                let inputs = self.inputs.clone();
                thread::spawn(move || inputs.send(Input::Peer(trial, dial(&contact, trial))));
            }
        }
        self.waiting = Some((trial, part));
        if let Some((called, socket)) = self.peer.take() {
            self.meet(called, Some(socket));
        }
    }

    fn meet(&mut self, trial: u32, socket: Option<Socket>) {
        let is_newest = self.peer.as_ref().is_none_or(|(other, _)| *other < trial);
        match (self.waiting.take_if(|(awaited, _)| *awaited == trial), socket) {
            (Some((_, part)), Some(socket)) => self.start(trial, &part, Some(socket)),
            (Some(_), None) => self.fail(trial, TrialNews::PeerOutOfReach),
            (None, Some(socket)) if is_newest => self.peer = Some((trial, socket)),
            (None, _) => {}
        }
    }

    fn start(&mut self, trial: u32, part: &Part, peer: Option<Socket>) {
        let updates = self.updates.clone();
        let wants_all = part.wants_all;
        let hear = move |pe, mut news| {
            if wants_all || is_wanted(&mut news) {
                let _ = updates.send(Update::Trial { trial, pe, news });
            }
        };
        let started = match (&part.seat, &self.resident) {
            (&Seat::InMpi { pe, ranks }, Some(resident)) => {
                resident.begin(self.spec, part, ranks, Box::new(move |news| hear(pe, news)))
            }
            _ => Workers::start(self.spec, part, peer, hear).map(|all| self.workers = Some(all)),
        };
        if let Err(error) = started {
            self.fail(trial, TrialNews::Fault(format!("{error:#}")));
        }
    }
}

/// A thousand agents report to one coordinator, so it gets only what it reads.
fn is_wanted(news: &mut TrialNews) -> bool {
    match news {
        TrialNews::Event(Event::Point(point)) => {
            for singles in point.singles.iter_mut() {
                singles.samples = Vec::from_iter(singles.samples.iter().copied().reduce(f64::min));
            }
            true
        }
        TrialNews::Event(Event::Begin(points)) => {
            points.clear();
            true
        }
        TrialNews::Event(Event::Run(_) | Event::Note(_) | Event::Warning(_)) => false,
        _ => true,
    }
}
