//! Collective decisions over MPI. Every wait is polled, so that a waiting PE can serve its transport.

use bincode::config::{self, Config};
use bincode::{Decode, Encode};
use mpi::datatype::PartitionMut;
use mpi::request::{Request, Scope, scope};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, Root};

use crate::heartbeat;
use crate::idle::Nap;
use crate::skip::Skip;

/// The PEs of a communicator. All of them must make the same calls in the same order.
pub struct Comm(SimpleCommunicator);

/// What PEs can send each other.
pub trait Message: Encode + Decode<()> {}
impl<T: Encode + Decode<()>> Message for T {}

fn encode(value: &impl Encode, config: impl Config) -> Vec<u8> {
    bincode::encode_to_vec(value, config).expect("messages are plain data")
}

fn decode<T: Message>(bytes: &[u8], config: impl Config) -> T {
    bincode::decode_from_slice(bytes, config).expect("all ranks run the same version").0
}

fn finish<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, idle: &mut dyn FnMut()) {
    while let Err(pending) = request.test() {
        request = pending;
        heartbeat::polled();
        idle();
    }
}

impl Comm {
    pub(crate) fn new(communicator: SimpleCommunicator) -> Self {
        Self(communicator)
    }

    /// This PE's number among them.
    pub fn rank(&self) -> u32 {
        self.0.rank() as u32
    }

    /// How many they are.
    pub fn size(&self) -> u32 {
        self.0.size() as u32
    }

    pub(crate) fn raw(&self) -> mpi::ffi::MPI_Comm {
        self.0.as_raw()
    }

    /// The PEs that give the same `color` as this one, in the same order.
    pub(crate) fn split(&self, color: Option<u32>) -> Option<Self> {
        self.barrier();
        let color = color.map_or(Color::undefined(), |color| Color::with_value(color as i32));
        heartbeat::waiting(|| self.0.split_by_color(color)).map(Self)
    }

    /// The lowest rank that MPI says can share memory with this one. Host names may repeat in containers.
    pub(crate) fn first_on_host(&self) -> u32 {
        Self(heartbeat::waiting(|| self.0.split_shared(0))).broadcast(self.rank())
    }

    /// Everyone's `value`, by rank, in one step. It must hold only numbers and flags, so that all
    /// are equally long. `idle` is called again and again until they are here.
    pub(crate) fn exchange<T: Message + Copy>(&self, value: T, idle: &mut dyn FnMut()) -> Vec<T> {
        let fixed = config::standard().with_fixed_int_encoding();
        let mine = encode(&value, fixed);
        let mut all = vec![0u8; mine.len() * self.size() as usize];
        scope(|scope| {
            finish(self.0.immediate_all_gather_into(scope, &mine[..], &mut all[..]), idle)
        });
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
        let root = self.0.process_at_rank(0);
        if !everywhere && self.rank() != 0 {
            scope(|scope| finish(root.immediate_gather_varcount_into(scope, &mine[..]), idle));
            return Vec::new();
        }
        let total = i32::try_from(lengths.iter().sum::<u64>())
            .expect("a control message is far below 2 GiB");
        let counts: Vec<i32> = lengths.iter().map(|&length| length as i32).collect();
        let starts: Vec<i32> = counts
            .iter()
            .scan(0, |end, count| Some(std::mem::replace(end, *end + count)))
            .collect();
        let mut bytes = vec![0u8; total as usize];
        let mut parts = PartitionMut::new(&mut bytes[..], &counts[..], &starts[..]);
        scope(|scope| {
            let request = match everywhere {
                true => self.0.immediate_all_gather_varcount_into(scope, &mine[..], &mut parts),
                false => root.immediate_gather_varcount_into_root(scope, &mine[..], &mut parts),
            };
            finish(request, idle);
        });
        starts.iter().map(|&start| decode(&bytes[start as usize..], config::standard())).collect()
    }
}
