//! Messages between two launchers, one JSON value a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::Socket;

const MAX_MESSAGE_BYTES: u64 = 1 << 20;

pub struct Connection(Socket);

pub struct Reader(BufReader<Socket>);

pub fn split(socket: Socket) -> io::Result<(Connection, Reader)> {
    Ok((Connection(socket.try_clone()?), Reader(BufReader::new(socket))))
}

/// For one who talks to many, and must not be held up by any.
pub fn split_impatient(socket: Socket) -> io::Result<(Connection, Reader)> {
    socket.set_write_timeout(Some(Duration::from_millis(100)))?;
    split(socket)
}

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

impl Reader {
    /// `None` once the other side has gone, or talks nonsense.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = String::new();
        (&mut self.0).take(MAX_MESSAGE_BYTES).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }
}
