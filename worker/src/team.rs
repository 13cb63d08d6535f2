//! Collective decisions over MPI. Every wait is polled, so that a waiting PE can serve its transport.

use mpi::datatype::PartitionMut;
use mpi::request::{Request, Scope, scope};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, Root};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::idle::Nap;
use crate::pulse;

/// The PEs of a communicator. All of them must make the same calls in the same order.
pub struct Team(SimpleCommunicator);

fn finish<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, idle: &mut dyn FnMut()) {
    while let Err(pending) = request.test() {
        request = pending;
        pulse::polled();
        idle();
    }
}

fn finish_napping<'a, D: ?Sized, S: Scope<'a>>(request: Request<'a, D, S>) {
    let nap = Nap::start();
    finish(request, &mut || nap.take());
}

impl Team {
    pub fn new(communicator: SimpleCommunicator) -> Self {
        Self(communicator)
    }

    pub fn rank(&self) -> u32 {
        self.0.rank() as u32
    }

    pub fn size(&self) -> u32 {
        self.0.size() as u32
    }

    pub fn raw(&self) -> mpi::ffi::MPI_Comm {
        self.0.as_raw()
    }

    /// The team of the PEs that say `member`, in the same order.
    pub fn subset(&self, member: bool) -> Option<Self> {
        self.barrier();
        let color = if member { Color::with_value(0) } else { Color::undefined() };
        pulse::waiting(|| self.0.split_by_color(color)).map(Self)
    }

    /// The lowest rank that MPI says can share memory with this one. Host names may repeat in containers.
    pub fn first_on_host(&self) -> u32 {
        Self(pulse::waiting(|| self.0.split_shared(0))).share(&self.rank())[0]
    }

    /// Everyone's `words`, by rank. `idle` is called again and again until they are here.
    pub fn exchange<const N: usize>(
        &self,
        words: [u64; N],
        idle: &mut dyn FnMut(),
    ) -> Vec<[u64; N]> {
        let mut all = vec![[0; N]; self.size() as usize];
        scope(|scope| {
            finish(
                self.0.immediate_all_gather_into(scope, &words[..], all.as_flattened_mut()),
                idle,
            )
        });
        all
    }

    fn numbers(&self, number: u64) -> Vec<u64> {
        let nap = Nap::start();
        self.exchange([number], &mut || nap.take()).into_flattened()
    }

    pub fn barrier(&self) {
        self.numbers(0);
    }

    pub fn any(&self, yes: bool) -> bool {
        self.numbers(yes.into()).contains(&1)
    }

    /// Everyone's `value`, by rank, on every PE.
    pub fn share<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        self.collect(value, true)
    }

    /// Everyone's `value`, by rank, on rank 0, and nothing on the others.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        self.collect(value, false)
    }

    /// Rank 0's `value`.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        self.share(&(self.rank() == 0).then_some([value]))
            .swap_remove(0)
            .map(|[value]| value)
            .expect("rank 0 sent it")
    }

    /// `Ok` only if it is `Ok` on every PE. Otherwise all get the first error, with its PE unless all had it.
    pub fn agree<T>(&self, outcome: Result<T, String>) -> Result<T, String> {
        let errors = self.share(&outcome.as_ref().err().cloned());
        match errors.iter().enumerate().find_map(|(rank, error)| Some((rank, error.as_ref()?))) {
            None => outcome,
            Some((_, error)) if errors.iter().all(|other| other.as_ref() == Some(error)) => {
                Err(error.clone())
            }
            Some((rank, error)) => Err(format!("PE {rank}: {error}")),
        }
    }

    fn collect<T: Serialize + DeserializeOwned>(&self, value: &T, everywhere: bool) -> Vec<T> {
        let mine = serde_json::to_vec(value).expect("messages are plain data");
        let lengths = self.numbers(mine.len() as u64);
        let root = self.0.process_at_rank(0);
        if !everywhere && self.rank() != 0 {
            scope(|scope| finish_napping(root.immediate_gather_varcount_into(scope, &mine[..])));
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
        scope(|scope| match everywhere {
            true => finish_napping(self.0.immediate_all_gather_varcount_into(
                scope,
                &mine[..],
                &mut parts,
            )),
            false => finish_napping(root.immediate_gather_varcount_into_root(
                scope,
                &mine[..],
                &mut parts,
            )),
        });
        let part = |(&start, &count): (&i32, &i32)| {
            serde_json::from_slice(&bytes[start as usize..][..count as usize])
        };
        starts
            .iter()
            .zip(&counts)
            .map(part)
            .collect::<Result<_, _>>()
            .expect("all ranks run the same version")
    }
}
