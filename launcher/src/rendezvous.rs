//! How launchers find each other, given a contact that has reached them by other means.
//!
//! On one host they meet on a Unix socket, which no packet counter sees. Each side proves with a random
//! token that it is of this job, the listener first, so that nothing is sent to a stranger's port.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};

/// How long each step of connecting may take.
pub const CONNECT: Duration = Duration::from_secs(2);

/// Segments of this size pass a link that drops large packets.
const SEGMENT_BYTES: u32 = 536;

#[derive(Clone, Serialize, Deserialize)]
struct Contact {
    /// The name of an abstract Unix socket, which leaves no file behind. Unused with `addresses`.
    name: u64,
    addresses: Vec<SocketAddr>,
    listener_token: u128,
    caller_token: u128,
}

fn unix_address(name: u64) -> io::Result<SockAddr> {
    SockAddr::unix(format!("\0linkgauge-{name:016x}"))
}

fn socket_for(address: &SockAddr) -> io::Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    if !address.is_unix() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_mss(SEGMENT_BYTES)?;
    }
    Ok(socket)
}

fn bound(address: &SockAddr) -> io::Result<Socket> {
    let socket = socket_for(address)?;
    if address.domain() == Domain::IPV6 {
        socket.set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(i32::MAX)?;
    Ok(socket)
}

/// Listens, and gives the contact. `serve` gets each caller's number and socket, on a thread for that caller.
pub fn listen(
    one_host: bool,
    serve: impl Fn(u32, Socket) + Clone + Send + 'static,
) -> io::Result<String> {
    let (name, listener_token, caller_token) = rand::random();
    let mut contact = Contact { name, addresses: Vec::new(), listener_token, caller_token };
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
    // Each caller takes two descriptors, and the usual soft limit is 1,024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

    thread::spawn(move || {
        while let Ok((socket, _)) = listener.accept() {
            let serve = serve.clone();
            let greet = move || {
                admit(&socket, listener_token, caller_token).map(|number| serve(number, socket))
            };
            let _ = thread::Builder::new().stack_size(256 << 10).spawn(greet);
        }
    });
    Ok(serde_json::to_string(&contact)?)
}

/// Reads no further than the greeting, since another process may get the socket.
fn read<const N: usize>(mut socket: &Socket) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    socket.set_read_timeout(Some(CONNECT)).ok()?;
    socket.read_exact(&mut bytes).ok()?;
    socket.set_read_timeout(None).ok()?;
    Some(bytes)
}

fn admit(mut socket: &Socket, ours: u128, theirs: u128) -> Option<u32> {
    socket.write_all(&ours.to_le_bytes()).ok()?;
    read(socket).filter(|&token| u128::from_le_bytes(token) == theirs)?;
    read(socket).map(u32::from_le_bytes)
}

/// Calls the listener as `number`. Tries all its addresses at once, since those that lead nowhere
/// only time out.
pub fn dial(contact: &str, number: u32) -> Option<Socket> {
    let contact: Contact = serde_json::from_str(contact).ok()?;
    let mut addresses: Vec<SockAddr> = contact.addresses.iter().map(|&a| a.into()).collect();
    if addresses.is_empty() {
        addresses.push(unix_address(contact.name).ok()?);
    }
    let (sender, greeted) = mpsc::channel();
    for (address, sender) in addresses.into_iter().zip(std::iter::repeat(sender)) {
        thread::spawn(move || {
            let socket = socket_for(&address).ok()?;
            socket.connect_timeout(&address, CONNECT).ok()?;
            read(&socket).filter(|&token| u128::from_le_bytes(token) == contact.listener_token)?;
            sender.send(socket).ok()
        });
    }
    let mut socket = greeted.recv().ok()?;
    let greeting = [&contact.caller_token.to_le_bytes()[..], &number.to_le_bytes()].concat();
    socket.write_all(&greeting).ok()?;
    Some(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_with_the_token_is_heard() {
        let (sender, heard) = mpsc::channel();
        let text = listen(true, move |number, _| _ = sender.send(number)).unwrap();
        let contact: Contact = serde_json::from_str(&text).unwrap();
        let altered = |contact: Contact| serde_json::to_string(&contact).unwrap();

        let stranger = Contact { listener_token: !contact.listener_token, ..contact.clone() };
        assert!(dial(&altered(stranger), 1).is_none());
        let impostor = Contact { caller_token: !contact.caller_token, ..contact };
        let refused = dial(&altered(impostor), 2).unwrap();
        assert!(read::<1>(&refused).is_none());
        let _caller = dial(&text, 3).unwrap();
        assert_eq!(heard.recv(), Ok(3));
    }
}
