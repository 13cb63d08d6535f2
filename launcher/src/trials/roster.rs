//! The coordinator's connections to the agents: who has joined, and who still answers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use results::qualify::Host;
use socket2::Socket;

use super::messages::{HEARTBEAT, Hello, Order, TrialNews, Update};
use crate::clock::{self, Inbox};
use crate::connection::{self, Connection};
use crate::exit::Exit;
use crate::worker::VERSION;
use crate::{rendezvous, signals};

enum Heard {
    Joined(Connection, Hello),
    Update(Update),
    Closed,
}

#[derive(Clone, PartialEq)]
enum State {
    /// It was last heard at this time.
    Present(Duration),
    /// It has had a signal to end, as all do when the job ends.
    Leaving,
    Lost(String),
}

struct Agent {
    connection: Connection,
    hello: Hello,
    state: State,
}

pub struct Roster {
    inbox: Inbox<(u32, Heard)>,
    /// By rank.
    agents: BTreeMap<u32, Agent>,
    /// For each host, the rank of the agent that acts for it. See [`Roster::treat_ranks_as_hosts`].
    acting: Vec<u32>,
    /// How long an agent may be silent.
    patience: Duration,
    next_beat: Duration,
    is_stopped: bool,
    trials: u32,
}

impl Roster {
    /// With the contact for the agents.
    pub fn listen(one_host: bool, patience: Duration) -> Result<(Self, String)> {
        let inbox = Inbox::default();
        let sender = inbox.sender();
        let serve = move |rank, socket| _ = serve(socket, |heard| _ = sender.send((rank, heard)));
        let contact = rendezvous::listen(one_host, serve).context("cannot listen for the hosts")?;
        let roster = Self {
            inbox,
            agents: BTreeMap::new(),
            acting: Vec::new(),
            patience,
            next_beat: Duration::ZERO,
            is_stopped: false,
            trials: 0,
        };
        Ok((roster, contact))
    }

    /// Waits for the agents of `ranks`: for the first of them as long as `start`, and then until none
    /// has come for a while, or `is_in_vain`.
    pub fn wait_for(&mut self, ranks: u32, start: Duration, is_in_vain: impl Fn() -> bool) {
        let mut deadline = self.now() + start;
        while self.agents.len() < ranks as usize && self.now() < deadline {
            let before = self.agents.len();
            self.receive();
            if self.agents.len() > before {
                deadline = self.now() + self.patience;
            } else if self.is_stopped || is_in_vain() {
                break;
            }
        }
    }

    /// Admits those that come within `time`.
    pub fn listen_for(&mut self, time: Duration) {
        let deadline = self.now() + time;
        while self.now() < deadline {
            self.receive();
        }
    }

    /// The hosts of those that have joined. From now on a host is its index among these.
    pub fn call_the_roll(&mut self) -> Result<Vec<Host>> {
        let hosts = self.hosts_by_rank()?.into_iter().unique_by(|(_, host)| host.name.clone());
        let (acting, hosts) = hosts.unzip();
        self.acting = acting;
        Ok(hosts)
    }

    /// In place of [`Self::call_the_roll`]: from now on each rank acts for itself. Gives the name of
    /// each one's host, if it has joined.
    pub fn treat_ranks_as_hosts(&mut self, ranks: u32) -> Result<Vec<Option<String>>> {
        let mut hosts = self.hosts_by_rank()?;
        self.acting = (0..ranks).collect();
        Ok((0..ranks).map(|rank| Some(hosts.remove(&rank)?.name)).collect())
    }

    /// The hosts of those of `ranks` that have joined.
    pub fn names_of(&self, ranks: &[u32]) -> Result<Vec<String>> {
        let mut hosts = self.hosts_by_rank()?;
        Ok(ranks.iter().filter_map(|rank| Some(hosts.remove(rank)?.name)).unique().collect())
    }

    /// A host whose name is taken gets its first rank after that.
    fn hosts_by_rank(&self) -> Result<BTreeMap<u32, Host>> {
        let mut taken = HashSet::new();
        let mut names = HashMap::new();
        let mut hosts = BTreeMap::new();
        for (&rank, Agent { hello, .. }) in &self.agents {
            let Hello { version, name, boot_id, switch, .. } = hello;
            ensure!(
                version == VERSION,
                "{name} has linkgauge {version}, and this one is {VERSION}"
            );
            let unique =
                || if taken.insert(name) { name.clone() } else { format!("{name}#{rank}") };
            let name = names.entry((name, boot_id)).or_insert_with(unique).clone();
            hosts.insert(rank, Host { name, switch: switch.clone() });
        }
        Ok(hosts)
    }

    /// Those of `ranks` that have not joined.
    pub fn absent(&self, ranks: u32) -> Vec<u32> {
        (0..ranks).filter(|rank| !self.agents.contains_key(rank)).collect()
    }

    pub fn host_count(&self) -> u32 {
        self.acting.len() as u32
    }

    /// A number that no trial has had.
    pub fn next_trial(&mut self) -> u32 {
        self.trials += 1;
        self.trials
    }

    pub fn now(&self) -> Duration {
        self.inbox.now()
    }

    fn agent(&self, host: u32) -> &Agent {
        &self.agents[&self.acting[host as usize]]
    }

    pub fn contact_of(&self, host: u32) -> String {
        self.agent(host).hello.contact.clone()
    }

    pub fn send(&self, host: u32, order: &Order) {
        // An agent that has gone is noticed by the thread that reads from it, or by its silence.
        let _ = self.agent(host).connection.send(order);
    }

    pub fn loss_of(&self, host: u32) -> Option<String> {
        match &self.agent(host).state {
            State::Lost(why) => Some(why.clone()),
            State::Leaving if !self.is_stopped => Some("had a signal to end during the run".into()),
            _ => None,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// The next news of a trial and one of its PEs, if there is any within a moment.
    pub fn receive(&mut self) -> Option<(u32, u32, TrialNews)> {
        let heard = self.inbox.receive();
        self.is_stopped |= signals::received().is_some();
        if self.now() >= self.next_beat {
            self.next_beat = self.now() + HEARTBEAT;
            self.look_round();
        }
        let now = self.now();
        let (rank, update) = match heard? {
            (rank, Heard::Joined(connection, hello)) => {
                self.agents.insert(rank, Agent { connection, hello, state: State::Present(now) });
                return None;
            }
            (rank, Heard::Closed) => {
                self.change(rank, State::Lost("died during the run".into()));
                return None;
            }
            (rank, Heard::Update(update)) => (rank, update),
        };
        match update {
            Update::Trial { trial, pe, news } => return Some((trial, pe, news)),
            Update::Leaving => {
                self.change(rank, State::Leaving);
                let leaving = self.agents.values().filter(|agent| agent.state == State::Leaving);
                self.is_stopped |= 2 * leaving.count() >= self.agents.len();
            }
            Update::Alive | Update::Hello(_) => self.change(rank, State::Present(now)),
        }
        None
    }

    /// Only an agent that is present can change, and none is blamed once the job is being ended.
    fn change(&mut self, rank: u32, state: State) {
        let is_present = |agent: &&mut Agent| matches!(agent.state, State::Present(_));
        if let Some(agent) = self.agents.get_mut(&rank).filter(is_present) {
            agent.state = if self.is_stopped { State::Leaving } else { state };
        }
    }

    fn look_round(&mut self) {
        let now = self.now();
        for agent in self.agents.values_mut() {
            match agent.state {
                State::Present(heard) if now - heard > self.patience => {
                    let seconds = self.patience.as_secs_f64();
                    agent.state =
                        State::Lost(format!("fell silent during the run, for {seconds} s"));
                }
                State::Lost(_) => {}
                _ => _ = agent.connection.send(&Order::Alive),
            }
        }
    }

    /// False if some host has not heard it.
    pub fn dismiss(&self, exit: Exit) -> bool {
        let connections = || self.agents.values().map(|agent| &agent.connection);
        connections().for_each(|connection| _ = connection.send(&Order::Dismissed(exit)));
        clock::settles(|| connections().all(Connection::has_delivered))
    }
}

fn serve(socket: Socket, hear: impl Fn(Heard)) -> Option<()> {
    let (connection, mut reader) = connection::split_impatient(socket).ok()?;
    let Update::Hello(hello) = reader.receive()? else { return None };
    hear(Heard::Joined(connection, hello));
    while let Some(update) = reader.receive() {
        hear(Heard::Update(update));
    }
    hear(Heard::Closed);
    Some(())
}
