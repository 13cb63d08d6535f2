//! The channel between rank 0's launcher and the others. MPI carries only its address.
//!
//! On one host it is a Unix socket, which no packet counter sees. Each side proves with a random
//! token that it is of this job, rank 0 first, so that nothing is sent to a stranger's port.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use results::protocol::Beat;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::exit::Exit;
use crate::job_event::Ending;

/// How long each step of connecting may take.
pub const CONNECT: Duration = Duration::from_secs(2);

const MAX_MESSAGE_BYTES: u64 = 1 << 16;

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
    Dismissed(Exit),
}

/// What rank 0 hears of one follower.
pub enum Heard {
    Connected(Connection),
    Update(Update),
    Closed,
}

#[derive(Clone, Serialize, Deserialize)]
struct Contact {
    /// The name of an abstract Unix socket, which leaves no file behind. Unused with `addresses`.
    name: u64,
    addresses: Vec<SocketAddr>,
    leader_token: u128,
    follower_token: u128,
}

pub struct Connection(Socket);

impl Connection {
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        (&self.0).write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    /// Whether the other host has acknowledged all that was sent, or has closed the connection.
    pub fn has_delivered(&self) -> bool {
        let mut waiting: libc::c_int = 0;
        // SAFETY: the socket is open, and this request writes one int.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCOUTQ, &mut waiting) };
        waiting == 0 || self.0.peer_addr().is_err()
    }
}

struct Reader(BufReader<Socket>);

impl Reader {
    /// `None` once the other side has gone, or talks nonsense.
    fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = String::new();
        (&mut self.0).take(MAX_MESSAGE_BYTES).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }
}

/// The read time-out is for the greeting, and is lifted after it.
fn split(socket: Socket) -> io::Result<(Connection, Reader)> {
    socket.set_read_timeout(Some(CONNECT))?;
    socket.set_write_timeout(Some(Duration::from_millis(100)))?;
    Ok((Connection(socket.try_clone()?), Reader(BufReader::new(socket))))
}

fn unix_address(name: u64) -> io::Result<SockAddr> {
    SockAddr::unix(format!("\0linkgauge-{name:016x}"))
}

fn bound(address: &SockAddr) -> io::Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    if address.domain() == Domain::IPV6 {
        socket.set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(i32::MAX)?;
    Ok(socket)
}

/// Listens for followers, and gives the text by which they can find it.
pub fn listen(
    one_host: bool,
    hear: impl Fn(u32, Heard) + Clone + Send + 'static,
) -> io::Result<String> {
    let (name, leader_token, follower_token) = rand::random();
    let mut contact = Contact { name, addresses: Vec::new(), leader_token, follower_token };
    let listener = if one_host {
        bound(&unix_address(name)?)?
    } else {
        let any = |ip: IpAddr| bound(&SocketAddr::new(ip, 0).into());
        let socket =
            any(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| any(Ipv4Addr::UNSPECIFIED.into()))?;
        let port = socket.local_addr()?.as_socket().expect("it is an IP socket").port();
        let interfaces = if_addrs::get_if_addrs()?.into_iter();
        contact.addresses = interfaces.map(|found| SocketAddr::new(found.ip(), port)).collect();
        socket
    };
    // Each follower takes two descriptors, and the usual soft limit is 1,024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

    thread::spawn(move || {
        while let Ok((socket, _)) = listener.accept() {
            let hear = hear.clone();
            let serve = move || serve(socket, leader_token, follower_token, hear);
            let _ = thread::Builder::new().stack_size(256 << 10).spawn(serve);
        }
    });
    Ok(serde_json::to_string(&contact)?)
}

fn serve(socket: Socket, ours: u128, theirs: u128, hear: impl Fn(u32, Heard)) -> Option<()> {
    let (connection, mut reader) = split(socket).ok()?;
    connection.send(&ours).ok()?;
    let (_, rank) = reader.receive::<(u128, u32)>().filter(|&(token, _)| token == theirs)?;
    connection.0.set_read_timeout(None).ok()?;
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

/// Tries all of rank 0's addresses at once, since those that lead nowhere only time out.
fn dial(contact: &str, rank: u32) -> Option<(Connection, Reader)> {
    let contact: Contact = serde_json::from_str(contact).ok()?;
    let mut addresses: Vec<SockAddr> = contact.addresses.iter().map(|&a| a.into()).collect();
    if addresses.is_empty() {
        addresses.push(unix_address(contact.name).ok()?);
    }
    let (sender, greeted) = mpsc::channel();
    for (address, sender) in addresses.into_iter().zip(std::iter::repeat(sender)) {
        thread::spawn(move || {
            let socket = Socket::new(address.domain(), Type::STREAM, None).ok()?;
            socket.connect_timeout(&address, CONNECT).ok()?;
            let (connection, mut reader) = split(socket).ok()?;
            reader.receive().filter(|token: &u128| *token == contact.leader_token)?;
            sender.send((connection, reader)).ok()
        });
    }
    let (connection, reader) = greeted.recv().ok()?;
    connection.send(&(contact.follower_token, rank)).ok()?;
    connection.0.set_read_timeout(None).and(connection.0.set_write_timeout(None)).ok()?;
    Some((connection, reader))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_follower_with_the_token_is_heard() {
        let (sender, heard) = mpsc::channel();
        let text = listen(true, move |rank, _| _ = sender.send(rank)).unwrap();
        let contact: Contact = serde_json::from_str(&text).unwrap();
        let altered = |contact: Contact| serde_json::to_string(&contact).unwrap();

        let stranger = Contact { leader_token: !contact.leader_token, ..contact.clone() };
        assert!(dial(&altered(stranger), 1).is_none());
        let impostor = Contact { follower_token: !contact.follower_token, ..contact };
        let (_link, mut reader) = dial(&altered(impostor), 2).unwrap();
        assert!(reader.receive::<Reply>().is_none());
        let _follower = dial(&text, 3).unwrap();
        assert_eq!(heard.recv(), Ok(3));
    }
}
