//! The hosts, as the planner sees them, and what it can ask of them.

use std::collections::BTreeMap;

use bench_defs::pairs::Pair;
use bench_defs::size::KIB;

use crate::Point;
use crate::health::{Health, Packets};

/// The size of the puts whose rate is judged.
pub const PUT_BYTES: u64 = 256 * KIB;

/// Elsewhere a host is its index among these.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    /// The switches above it, where the scheduler knows them.
    pub switch: Option<String>,
}

/// One network device of each host, through which they should all reach each other.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rail {
    /// What most hosts call their device.
    pub name: String,
    /// It is driven by verbs, and otherwise by TCP.
    pub is_rdma: bool,
    /// By host, what that one calls it.
    pub devices: BTreeMap<u32, String>,
    /// The rate that most of its links have, in 10^9 bits a second. A virtual device has none.
    pub link_gbit_per_second: Option<f64>,
    /// It is of the fastest kind, which is what the user's expectations are about.
    pub is_main: bool,
}

/// One round at a time. Each call ends in bounded time, whatever becomes of a host or a link.
pub trait Cluster {
    /// By host, what it says of itself now.
    fn examine(&mut self) -> Vec<Result<Health, String>>;

    /// Measures `pairs`, which share no host, at the same time. `None` for one that was cut short by
    /// the loss of a host or the end of the run.
    fn measure(&mut self, rail: &Rail, pairs: &[Pair]) -> Vec<Option<Reading>>;

    /// Has every origin send the same amount from the same moment, and gives each one's rate in
    /// GB/s. Alone they would reach about `usual`.
    fn load(&mut self, rail: &Rail, flows: &[Pair], usual: f64) -> Vec<Result<f64, Option<Fault>>>;

    /// Does `work` within each of `hosts`. A point's PEs are the ordinals of its GPUs.
    fn measure_gpus(&mut self, work: GpuWork, hosts: &[u32]) -> Vec<Option<Vec<Point>>>;

    /// Why `host` has ceased to answer, if it has.
    fn loss_of(&self, host: u32) -> Option<String>;

    /// The run has been told to end, and measures nothing further.
    fn is_stopped(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GpuWork {
    /// Copies between the host and the GPU of this ordinal.
    Copies(u32),
    /// Puts between every two of so many GPUs.
    Routes(u32),
    /// An all-reduce on so many GPUs.
    Collective(u32),
}

/// What came of one pair, as far as it got.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// From the pair's origin, and from its target.
    pub directions: [Direction; 2],
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Direction {
    /// In GB/s.
    pub bandwidth: Option<f64>,
    /// Half the round trip of a small put, in microseconds: the median, and the quickest.
    pub latency: Option<f64>,
    pub quickest: Option<f64>,
    /// The quickest round trip of a fetch-and-add, in microseconds.
    pub atomic: Option<f64>,
    /// During large puts one at a time, which cannot fill a queue.
    pub packets: Packets,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub reason: String,
}

/// From the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    WrongData,
    /// Small messages arrived, and large ones did not.
    BlackHole,
    /// Not even small messages arrived.
    Unreachable,
    /// Both arrived, and then the work failed or stalled.
    Broken,
    /// The transport cannot be used, which says nothing of the network.
    Unavailable,
}

impl Rail {
    /// The name of the transport that drives it.
    pub fn transport(&self) -> &'static str {
        if self.is_rdma { "verbs" } else { "ucx" }
    }
}

impl Reading {
    /// The better direction's.
    pub(super) fn bandwidth(&self) -> Option<f64> {
        self.directions.iter().filter_map(|way| way.bandwidth).reduce(f64::max)
    }

    /// A round trip takes both directions, so the lesser of the two is the less disturbed.
    pub(super) fn time(&self, of: impl Fn(&Direction) -> Option<f64>) -> Option<f64> {
        self.directions.iter().filter_map(of).reduce(f64::min)
    }

    pub(super) fn fault_kind(&self) -> Option<FaultKind> {
        self.fault.as_ref().map(|fault| fault.kind)
    }
}
