//! An open transport, and the capabilities that it may offer.

use anyhow::{Result, ensure};
use bench_defs::atomics::AtomicRounds;
use bench_defs::calls::Calls;
use bench_defs::messages::Streams;
use bench_defs::pairs::Pair;
use bench_defs::ping_pongs::PingPongs;
use bench_defs::transfers::Transfers;
use bench_defs::{Capability, Op, Width};
use bincode::{Decode, Encode};
use results::{Path, Point, Route};

use crate::comm::Comm;
use crate::engine::Timing;
use crate::memory::Buffer;
use crate::skip::Skip;

/// How many operations are in flight, and what is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IssueMode {
    /// As many as the window or the grid holds.
    Stream,
    /// One, and it completes before the next starts.
    Serial,
    /// One, and each is also timed alone.
    Singles,
}

/// A path, and the evidence for it.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct KnownPath {
    pub(crate) path: Path,
    pub(crate) route: Route,
}

impl KnownPath {
    /// With [`Path::Unknown`] or [`Path::Network`], linkgauge counts each point's bytes to find out more.
    pub fn new(path: Path, library: impl Into<String>) -> Self {
        Self { path, route: Route { library: library.into(), ..Route::default() } }
    }

    pub(crate) fn describe(self, point: Point) -> Point {
        if self.route == Route::default() {
            return point;
        }
        let path_detail = self.route.to_string();
        Point { path: self.path, path_detail, route: Some(Box::new(self.route)), ..point }
    }
}

/// An open transport. Every PE has a buffer of the same length, and batches give offsets into it.
pub trait Transport {
    /// This PE's own buffer.
    fn buffer(&mut self) -> &mut dyn Buffer;

    /// Collective: until the next call, only these `flows` are connected. For a transport whose
    /// targets must take part in that.
    fn pair_up(&mut self, _world: &Comm, _flows: &[Pair]) {}

    /// Makes `peer` the target of all that follows. The error waives that pair, unless it is a
    /// [`Skip`] of another kind.
    fn connect(&mut self, peer: u32) -> Result<()>;

    /// What the library itself says of the path that `capability` takes to the target.
    fn path(&self, capability: Capability) -> KnownPath;

    /// Its atomics, if it has any.
    fn atomics(&mut self) -> Option<&mut dyn Atomics> {
        None
    }

    /// Its puts and gets, if it has any.
    fn rma(&mut self) -> Option<&mut dyn Rma> {
        None
    }

    /// Its puts with a signal, if it has any.
    fn signals(&mut self) -> Option<&mut dyn Signals> {
        None
    }

    /// Its two-sided messages, if it has any.
    fn messages(&mut self) -> Option<&mut dyn Messages> {
        None
    }

    /// Its collectives, if it has any. Its messages, if it has those too, show their path.
    fn collectives(&mut self) -> Option<&mut dyn Collectives> {
        None
    }

    /// Adds to `point` how its batches were carried out, and forgets the tuning.
    fn conclude(&mut self, _point: &mut Point) {}

    /// Reconciles this PE's own accesses to its buffer with the transport's.
    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }

    /// Serves other PEs' operations. False if they need no help.
    fn progress(&mut self) -> bool {
        false
    }

    /// Collective.
    fn close(self: Box<Self>, world: &Comm);
}

/// Atomics on the target's buffer.
pub trait Atomics {
    /// Why `op` cannot be done to the target, with the remedy.
    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String>;

    /// Whether one origin's `op`s on a word take effect in the order of issue. The same on every PE.
    fn keeps_order(&self, op: Op, contended: bool) -> bool;

    /// How many it has in flight where the user has `asked` for that, if it has such a window.
    fn window(&self, asked: Option<u64>) -> Option<u64>;

    /// Finds the best way to carry out batches like this one.
    fn tune(&mut self, _batch: &AtomicRounds, _mode: IssueMode) -> Result<()> {
        Ok(())
    }

    /// Carries out a whole batch, and times it up to its completion at the target. One that does
    /// not fit the buffers fails, and one that is not supported is waived.
    fn run(&mut self, batch: &AtomicRounds, mode: IssueMode) -> Result<Timing>;
}

/// Puts to the target's buffer, and gets from it.
pub trait Rma {
    /// As [`Atomics::tune`].
    fn tune(&mut self, _batch: &Transfers, _mode: IssueMode) -> Result<()> {
        Ok(())
    }

    /// As [`Atomics::run`].
    fn run(&mut self, batch: &Transfers, mode: IssueMode) -> Result<Timing>;
}

/// Puts whose target waits for their signal. Each end is connected to the other.
pub trait Signals {
    /// Carries out this PE's part, and times its round trips.
    fn run(&mut self, batch: &PingPongs, mode: IssueMode) -> Result<Timing>;
}

/// Messages that their target receives.
pub trait Messages {
    /// Carries out this PE's part, and times its outgoing stream up to the last answer.
    fn run(&mut self, batch: &Streams, mode: IssueMode) -> Result<Timing>;
}

/// Calls that all the members of a group make together.
pub trait Collectives {
    /// Carries out this member's `calls`, and times them up to their completion here.
    fn run(&mut self, calls: &Calls, group: &Comm, mode: IssueMode) -> Result<Timing>;
}

/// Fails unless `calls` are those of this member of `group`, and stay within a buffer of `len` bytes.
pub fn check_calls(calls: &Calls, group: &Comm, len: u64) -> Result<()> {
    let is_of_group = (calls.rank, calls.ranks) == (group.rank(), group.size());
    ensure!(is_of_group && calls.fits(len), "{calls:?} does not fit the buffer or the group");
    Ok(())
}

pub fn lacks(capability: Capability) -> Skip {
    Skip::waived(format!("this transport has no {capability}"))
}

impl dyn Transport {
    /// Connects to `peer`, unless even the simplest operation of `capability` cannot be done to it.
    pub(crate) fn reach(&mut self, peer: u32, capability: Capability) -> Result<(), Skip> {
        self.connect(peer).map_err(|error| error.downcast().unwrap_or_else(Skip::waived))?;
        let reason = match capability {
            Capability::Atomics => {
                self.atomics().map(|a| a.unsupported_reason(Op::Add, Width::Bits64))
            }
            Capability::Rma => self.rma().map(|_| None),
            Capability::Signals => self.signals().map(|_| None),
            Capability::Messages => self.messages().map(|_| None),
            Capability::Collectives => self.collectives().map(|_| None),
        };
        reason.ok_or_else(|| lacks(capability))?.map(Skip::waived).map_or(Ok(()), Err)
    }
}
