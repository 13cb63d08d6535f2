//! The channel between rank 0's launcher and the others. MPI carries only its address.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use results::protocol::Beat;
use serde::{Deserialize, Serialize};
use socket2::Socket;

use crate::connection::{self, Connection, Reader};
use crate::exit::Exit;
use crate::job_event::Ending;
use crate::rendezvous;

/// From a follower to rank 0.
#[derive(Debug, Serialize, Deserialize)]
pub enum Update {
    Beat(Beat),
    /// The worker has exited as it should.
    Left,
    Fault(Fault),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub ending: Ending,
    /// False if it may only be the effect of a signal, or of a fault on another rank.
    pub is_cause: bool,
}

/// From rank 0 to a follower.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Alive,
    /// The job has hung. Become an agent of the coordinator at this contact.
    Regroup(String),
    Dismissed(Exit),
}

/// What rank 0 hears of one follower.
pub enum Heard {
    Connected(Connection),
    Update(Update),
    Closed,
}

/// Listens for followers, and gives the text by which they can find it.
pub fn listen(
    one_host: bool,
    hear: impl Fn(u32, Heard) + Clone + Send + 'static,
) -> io::Result<String> {
    rendezvous::listen(one_host, move |rank, socket| _ = serve(rank, socket, &hear))
}

fn serve(rank: u32, socket: Socket, hear: impl Fn(u32, Heard)) -> Option<()> {
    let (connection, mut reader) = connection::split_impatient(socket).ok()?;
    hear(rank, Heard::Connected(connection));
    while let Some(update) = reader.receive() {
        hear(rank, Heard::Update(update));
    }
    hear(rank, Heard::Closed);
    Some(())
}

/// What a follower hears of rank 0.
pub enum Answer {
    Unreachable,
    Reply(Reply),
    Closed,
}

/// Connects in the background. Updates sent before that has succeeded wait their turn.
pub fn connect(
    contact: String,
    rank: u32,
    hear: impl Fn(Answer) + Send + 'static,
) -> Sender<Update> {
    let (sender, updates) = mpsc::channel();
    thread::spawn(move || match dial(&contact, rank) {
        Some((connection, reader)) => converse(connection, reader, updates, hear),
        None => hear(Answer::Unreachable),
    });
    sender
}

fn dial(contact: &str, rank: u32) -> Option<(Connection, Reader)> {
    connection::split(rendezvous::dial(contact, rank)?).ok()
}

fn converse(
    connection: Connection,
    mut reader: Reader,
    updates: Receiver<Update>,
    hear: impl Fn(Answer),
) {
    thread::spawn(move || updates.iter().try_for_each(|update| connection.send(&update)));
    while let Some(reply) = reader.receive() {
        hear(Answer::Reply(reply));
    }
    hear(Answer::Closed);
}
