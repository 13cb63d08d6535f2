//! A few PEs with a socket between every two, in place of MPI.
//!
//! Two PEs make the calls that they share in the same order, so subsets use the same sockets.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;

use crate::heartbeat;
use crate::launcher::give_up;

pub struct Mesh {
    pub rank: u32,
    /// Otherwise each PE has a host to itself.
    pub one_host: bool,
    /// By rank, with none for this PE. They do not block.
    sockets: Vec<Option<Rc<File>>>,
}

impl Mesh {
    /// `others` are in the order of their ranks.
    pub fn new(rank: u32, others: Vec<File>, one_host: bool) -> Self {
        let mut sockets = Vec::from_iter(others.into_iter().map(|socket| Some(Rc::new(socket))));
        sockets.insert(rank as usize, None);
        Self { rank, one_host, sockets }
    }

    pub fn size(&self) -> u32 {
        self.sockets.len() as u32
    }

    /// `members` has a flag for each rank, and this PE's is set.
    pub fn subset(&self, members: &[bool]) -> Self {
        let kept = self.sockets.iter().zip(members).filter(|(_, is_member)| **is_member);
        let earlier = members[..self.rank as usize].iter().filter(|is_member| **is_member);
        Self {
            rank: earlier.count() as u32,
            one_host: self.one_host,
            sockets: kept.map(|(socket, _)| socket.clone()).collect(),
        }
    }

    /// Everyone's bytes, which have `lengths`, one after the other.
    pub fn collect(&self, mine: &[u8], lengths: &[u64], idle: &mut dyn FnMut()) -> Vec<u8> {
        let mut parts = Vec::from_iter(lengths.iter().map(|&length| vec![0u8; length as usize]));
        parts[self.rank as usize].copy_from_slice(mine);
        let peers = self.sockets.iter().zip(&mut parts);
        let mut swaps = Vec::from_iter(peers.filter_map(|(socket, part)| {
            Some(Swap { socket: socket.as_deref()?, unsent: mine, unread: part })
        }));
        loop {
            swaps.retain_mut(|swap| match swap.advance() {
                Ok(()) => !swap.unsent.is_empty() || !swap.unread.is_empty(),
                Err(error) => give_up(format!("the other PE has gone: {error}")),
            });
            if swaps.is_empty() {
                return parts.concat();
            }
            heartbeat::polled();
            idle();
        }
    }
}

/// What is left to do with one peer.
struct Swap<'a> {
    socket: &'a File,
    unsent: &'a [u8],
    unread: &'a mut [u8],
}

impl Swap<'_> {
    fn advance(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            let count = moved(self.socket.write(self.unsent))?;
            self.unsent = &self.unsent[count..];
        }
        if !self.unread.is_empty() {
            let count = moved(self.socket.read(self.unread))?;
            self.unread = &mut std::mem::take(&mut self.unread)[count..];
        }
        Ok(())
    }
}

fn moved(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(0)
        }
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::thread;

    use super::*;

    #[test]
    fn messages_larger_than_a_socket_holds_cross_and_a_subset_keeps_its_order() {
        let mut sockets: [Vec<File>; 3] = Default::default();
        for ends in [[0, 1], [0, 2], [1, 2]] {
            let pair: [UnixStream; 2] = UnixStream::pair().unwrap().into();
            for (rank, socket) in ends.into_iter().zip(pair) {
                socket.set_nonblocking(true).unwrap();
                sockets[rank].push(OwnedFd::from(socket).into());
            }
        }
        let lengths = [1 << 20, 3, 1 << 21];
        let message = |rank: usize| vec![rank as u8; lengths[rank] as usize];
        let play = |rank: usize, others| {
            let mesh = Mesh::new(rank as u32, others, true);
            if rank != 1 {
                let subset = mesh.subset(&[true, false, true]);
                assert_eq!((subset.rank, subset.size()), (rank as u32 / 2, 2));
                assert_eq!(subset.collect(&[rank as u8], &[1, 1], &mut thread::yield_now), [0, 2]);
            }
            let all = mesh.collect(&message(rank), &lengths, &mut thread::yield_now);
            assert!(all == [0, 1, 2].map(message).concat());
        };
        thread::scope(|scope| {
            for (rank, others) in sockets.into_iter().enumerate() {
                scope.spawn(move || play(rank, others));
            }
        });
    }
}
