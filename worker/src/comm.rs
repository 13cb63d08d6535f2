//! Collective decisions over MPI, or over sockets in a trial of `qualify`. Every wait is polled, so
//! that a waiting PE can serve its transport.

mod mesh;
mod over_mpi;

use std::fs::File;

use bincode::config::{self, Config};
use bincode::{Decode, Encode};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator};

use self::mesh::Mesh;
use crate::heartbeat;
use crate::idle::Nap;
use crate::skip::Skip;

/// The PEs of a communicator. All of them must make the same calls in the same order.
pub struct Comm(Carrier);

enum Carrier {
    Mpi(SimpleCommunicator),
    Mesh(Mesh),
}

/// What PEs can send each other.
pub trait Message: Encode + Decode<()> {}
impl<T: Encode + Decode<()>> Message for T {}

fn encode(value: &impl Encode, config: impl Config) -> Vec<u8> {
    bincode::encode_to_vec(value, config).expect("messages are plain data")
}

fn decode<T: Message>(bytes: &[u8], config: impl Config) -> T {
    bincode::decode_from_slice(bytes, config).expect("all ranks run the same version").0
}

impl Comm {
    pub(crate) fn new(communicator: SimpleCommunicator) -> Self {
        Self(Carrier::Mpi(communicator))
    }

    /// `others` are sockets that do not block, to the other PEs in the order of their ranks.
    pub(crate) fn over_sockets(rank: u32, others: Vec<File>, one_host: bool) -> Self {
        Self(Carrier::Mesh(Mesh::new(rank, others, one_host)))
    }

    /// This PE's number among them.
    pub fn rank(&self) -> u32 {
        match &self.0 {
            Carrier::Mpi(comm) => comm.rank() as u32,
            Carrier::Mesh(mesh) => mesh.rank,
        }
    }

    /// How many they are.
    pub fn size(&self) -> u32 {
        match &self.0 {
            Carrier::Mpi(comm) => comm.size() as u32,
            Carrier::Mesh(mesh) => mesh.size(),
        }
    }

    pub(crate) fn has_mpi(&self) -> bool {
        matches!(self.0, Carrier::Mpi(_))
    }

    pub(crate) fn raw(&self) -> mpi::ffi::MPI_Comm {
        let Carrier::Mpi(comm) = &self.0 else { panic!("a trial has no MPI") };
        comm.as_raw()
    }

    /// The PEs that give the same `color` as this one, in the same order.
    pub(crate) fn split(&self, color: Option<u32>) -> Option<Self> {
        match &self.0 {
            Carrier::Mpi(comm) => {
                self.barrier();
                let color = color.map_or(Color::undefined(), |own| Color::with_value(own as i32));
                heartbeat::waiting(|| comm.split_by_color(color)).map(Self::new)
            }
            Carrier::Mesh(mesh) => {
                let members = Vec::from_iter(self.share(&color).iter().map(|&any| any == color));
                color.map(|_| Self(Carrier::Mesh(mesh.subset(&members))))
            }
        }
    }

    /// The lowest rank that can share memory with this one. Host names may repeat in containers.
    pub(crate) fn first_on_host(&self) -> u32 {
        match &self.0 {
            Carrier::Mpi(comm) => {
                Self::new(heartbeat::waiting(|| comm.split_shared(0))).broadcast(self.rank())
            }
            Carrier::Mesh(mesh) if mesh.one_host => 0,
            Carrier::Mesh(mesh) => mesh.rank,
        }
    }

    /// Everyone's `value`, by rank, in one step. It must hold only numbers and flags, so that all
    /// are equally long. `idle` is called again and again until they are here.
    pub(crate) fn exchange<T: Message + Copy>(&self, value: T, idle: &mut dyn FnMut()) -> Vec<T> {
        let fixed = config::standard().with_fixed_int_encoding();
        let mine = encode(&value, fixed);
        let all = match &self.0 {
            Carrier::Mpi(comm) => over_mpi::exchange(comm, &mine, idle),
            Carrier::Mesh(mesh) => {
                mesh.collect(&mine, &vec![mine.len() as u64; mesh.size() as usize], idle)
            }
        };
        all.chunks(mine.len()).map(|bytes| decode(bytes, fixed)).collect()
    }

    /// Returns once all have called it.
    pub fn barrier(&self) {
        self.any(false);
    }

    /// Whether any PE says `yes`.
    pub fn any(&self, yes: bool) -> bool {
        let nap = Nap::start();
        self.exchange(yes, &mut || nap.take()).contains(&true)
    }

    /// Everyone's `value`, by rank, on every PE.
    pub fn share<T: Encode + Decode<()>>(&self, value: &T) -> Vec<T> {
        self.collect(value, true)
    }

    /// Everyone's `value`, by rank, on rank 0, and nothing on the others.
    pub(crate) fn gather<T: Message>(&self, value: &T) -> Vec<T> {
        self.collect(value, false)
    }

    /// Rank 0's `value`.
    pub(crate) fn broadcast<T: Message>(&self, value: T) -> T {
        self.share(&(self.rank() == 0).then_some(value)).swap_remove(0).expect("rank 0 sent it")
    }

    /// `Ok` only if it is `Ok` on every PE. Otherwise all get the first error, with its PE unless all had it.
    pub fn agree<T>(&self, outcome: Result<T, Skip>) -> Result<T, Skip> {
        let skips = self.share(&outcome.as_ref().err().cloned());
        let Some(rank) = skips.iter().position(Option::is_some) else { return outcome };
        let mut first = skips[rank].clone().expect("it was found");
        if skips.iter().any(|other| *other != skips[rank]) {
            first.reason = format!("PE {rank}: {first}");
        }
        Err(first)
    }

    fn collect<T: Message>(&self, value: &T, everywhere: bool) -> Vec<T> {
        let mine = encode(value, config::standard());
        let nap = Nap::start();
        let idle = &mut || nap.take();
        let lengths = self.exchange(mine.len() as u64, idle);
        let bytes = match &self.0 {
            Carrier::Mpi(comm) => over_mpi::collect(comm, &mine, &lengths, everywhere, idle),
            Carrier::Mesh(mesh) => mesh.collect(&mine, &lengths, idle),
        };
        if !everywhere && self.rank() != 0 {
            return Vec::new();
        }
        let mut rest = &bytes[..];
        let next = |&length: &u64| {
            let part = rest.split_off(..length as usize).expect("the lengths add up");
            decode(part, config::standard())
        };
        lengths.iter().map(next).collect()
    }
}
