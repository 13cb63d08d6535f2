//! What a launcher and its worker say to each other, one JSON value a line. Never stored.
//!
//! The launcher starts `linkgauge-worker` without arguments and writes one [`Job`] to its standard
//! input, which it keeps open: a worker whose input closes has lost its launcher, and exits. The
//! worker writes [`Event`]s to its standard output, and sends what libraries print to standard error.
//! The launcher answers an event that [needs a receipt](Event::needs_receipt) with an empty line.
//! `linkgauge-worker --describe mpi|all` prints one [`Inventory`] instead, without starting MPI.

use std::path::PathBuf;

use bench_defs::{Catalogue, Request};
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::health::{Health, Packets};
use crate::setup::{HostSetup, Pcie};
use crate::{Case, Gpu, Key, Library, Point, Run};

/// The worker's exit code after [`Event::Refused`].
pub const EXIT_REFUSED: u8 = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The launcher's version. All launchers and workers must agree on it and on `request`.
    pub version: String,
    pub request: Request,
    /// This rank and the number of ranks, as `mpirun` or its like gives them. If MPI finds others,
    /// the worker answers [`Event::WrongLauncher`].
    pub rank: u32,
    pub ranks: Option<u32>,
    /// All ranks are known to be on this host.
    pub one_host: bool,
    /// The PEs of a host are to divide the CPUs that they inherit among themselves.
    pub bind: bool,
    /// Rank 0's is handed to every launcher in [`Event::Joined`], so that they can reach it.
    pub contact: String,
    /// What an earlier start of this job has dealt with. Only rank 0's is read.
    pub done: Done,
    pub role: Role,
    /// For a trial that stands in for PEs of a larger job, which has decided their GPUs and cores.
    pub local_rank: Option<LocalRank>,
}

/// A PE's place among those of its host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalRank {
    pub index: u32,
    pub count: u32,
}

/// What a worker is started for. All but the first serve `qualify`, or a survey after a hang.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// It joins the MPI job, and carries out the request.
    #[default]
    Pe,
    /// It joins the MPI job only to pass rank 0's contact on, as [`Event::Joined`].
    Introduce,
    /// It sends [`Event::Health`], and does not start MPI.
    Examine,
    /// It carries out the request and then `further` ones, and does not start MPI. It has inherited
    /// `sockets` to the other PEs, in the order of their ranks.
    Trial { sockets: Vec<i32>, further: Vec<Request> },
    /// It starts MPI, and then reads further jobs, each a [`Role::Pair`], until it is killed.
    Resident,
    /// It carries out the request on a communicator of these two ranks alone.
    Pair([u32; 2]),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Encode, Decode)]
pub struct Done {
    pub points: Vec<Key>,
    /// Suite, name and rank.
    pub cases: Vec<(String, String, u32)>,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    /// Up to the end of `MPI_Init`.
    #[default]
    StartUp,
    /// Loading libraries, compiling kernels, allocating, connecting and probing paths.
    SetUp,
    WarmUp,
    Reset,
    Timing,
    Verification,
    Gathering,
    ShutDown,
}

/// Sent by a thread of every worker four times a second, from before `MPI_Init` until it exits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Beat {
    pub phase: Phase,
    /// Grows while the worker gets work done, also within a long round. Waiting does not move it.
    pub progress: u64,
    /// The worker is waiting for other ranks: in a collective, `MPI_Init` or `MPI_Finalize`.
    pub waiting: bool,
    /// How long the one call that it is in should take, going by the rate so far. The call cannot
    /// report progress, so this is added to the time-out.
    pub expected_seconds: f64,
}

/// `Joined`, `Beat`, `WrongLauncher`, `Broken` and `Finished` come from any rank, the rest from rank 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// MPI is up. `contact` is that of rank 0's [`Job`].
    Joined {
        rank: u32,
        ranks: u32,
        contact: String,
        /// The request is for pairs that could each be measured without the other ranks.
        is_survey: bool,
    },
    Beat(Beat),
    /// MPI put this worker in a job of `ranks` ranks, which is not what its [`Job`] says. It exits.
    WrongLauncher {
        ranks: u32,
        mpi: Mpi,
    },
    /// The request cannot be served, or the ranks differ. Every worker exits with [`EXIT_REFUSED`].
    Refused {
        text: String,
    },
    /// This worker cannot go on, and exits 1 without waiting for the others.
    Broken {
        text: String,
    },
    /// The set-up, less label, start time and arguments. Sent again when more is known.
    Run(Box<Run>),
    /// For `doctor`, what one host has.
    Examined(Box<Inventory>),
    /// For `qualify`, what this host has and what it has counted.
    Health(Box<Health>),
    /// From rank 0 before it is `Joined`: each rank's host, where the MPI's launcher says.
    Hosts(Vec<String>),
    /// It has passed the contact on, and leaves MPI once it has the receipt.
    Introduced,
    /// From each PE of a trial, after each request.
    Sent(Packets),
    /// How many points or cases this start of the job means to deliver.
    Planned {
        total: u64,
    },
    /// Work on these has begun. Each comes again as a `Point`, unless a worker dies or hangs first.
    Begin(Vec<Point>),
    BeginCases(Vec<Case>),
    Point(Box<Point>),
    Case(Case),
    /// These planned points will not come: their sweep stopped early. A `Note` says so.
    Dropped(Vec<Key>),
    Warning(String),
    Note(String),
    /// Everything has been delivered. Only shutting down is left, after which the worker exits 0.
    Finished,
}

impl Event {
    /// The worker waits until the launcher has dealt with this event, and so with all before it.
    /// `MPI_Abort` kills the launcher too. If it lagged, a finished point would be lost and blamed.
    pub fn needs_receipt(&self) -> bool {
        matches!(self, Self::Begin(_) | Self::BeginCases(_) | Self::Introduced)
    }
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
pub enum MpiFamily {
    #[strum(serialize = "Open MPI")]
    OpenMpi,
    /// MPICH and what derives from it.
    #[strum(serialize = "MPICH")]
    Mpich,
}

/// The interface through which an MPI learns of its ranks from a scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pmi {
    Pmix,
    /// PMI-1 or PMI-2.
    Pmi2,
    Cray,
}

/// The MPI that a worker was built with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mpi {
    pub family: MpiFamily,
    pub pmi: Pmi,
    pub library: Library,
    /// The `mpirun` that belongs to it, if one was found.
    pub mpirun: Option<PathBuf>,
}

/// What a worker finds on its host. `--describe mpi` is quick, and fills in only the first three.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub version: String,
    pub mpi: Mpi,
    pub catalogue: Catalogue,
    /// By name, each optional library, or why it cannot be used and the remedy.
    pub libraries: Vec<(String, Result<Library, String>)>,
    /// The GPUs, or why there are none.
    pub gpus: Result<Vec<GpuLinks>, String>,
    pub host: Host,
    /// For each transport, why it cannot run here, if it cannot.
    pub transports: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuLinks {
    pub gpu: Gpu,
    /// The number of NVLinks that are up.
    pub nvlinks: Option<u32>,
    /// The ordinals of the GPUs whose memory it can reach.
    pub peers: Vec<u32>,
    /// Whether the driver lets a network device reach its memory, and whether through a dma-buf.
    pub has_gpudirect: bool,
    pub has_dma_buf: bool,
}

/// What `doctor` judges a host by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub setup: HostSetup,
    pub is_virtual_machine: bool,
    /// `ulimit -l` in bytes, or `None` if it is unlimited.
    pub lockable_bytes: Option<u64>,
    /// The size of /dev/shm and what is free of it, or `None` if it is not there.
    pub shm_bytes: Option<(u64, u64)>,
    /// Whether UCX loads its InfiniBand module. Asked only if there is UCX, and a device for it.
    pub ucx_has_ib: Option<Result<bool, String>>,
    pub has_peer_memory: bool,
    /// Those of its GPUs and network devices that are on PCIe.
    pub pci_devices: Vec<PciDevice>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PciDevice {
    /// As in [`HostSetup::devices`].
    pub name: String,
    /// From its root port down to the device itself.
    pub path: Vec<PciHop>,
    pub iommu: Iommu,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PciHop {
    pub bus_id: String,
    pub link: Option<Pcie>,
    /// Its ACS control register, which is 0 if it has none. `None` if that could not be read.
    pub acs: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Iommu {
    #[default]
    Off,
    PassThrough,
    Translating,
    /// It is on, and the kernel does not say how.
    Unknown,
}
