//! A kernel that calls NVSHMEM's device API on the symmetric heap.

use std::collections::BTreeSet;
use std::env;

use anyhow::{Context as _, Result, ensure};
use bench_defs::request::Memory;
use bench_defs::size::{GIB, MIB};
use bench_defs::{Op, Width};
use results::{Library, Path};

use super::choose::agreed;
use super::kernel::{Fabric, KernelLink, Programs, SHOW_ALL_GPUS, peer_route};
use super::{Kind, Link, OpenError, Route};
use crate::gpu::{self, Context, Device, DeviceMemory, Grid, Stream};
use crate::memory::GpuBuffer;
use crate::pulse;
use crate::session::Session;
use crate::setup::Place;
use crate::team::Team;

/// How atomics travel. NVSHMEM decides this once for the whole job, by its worst-connected pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AtomicPath {
    Mapped,
    /// The GPUs are mapped but lack native atomics, and there is no network to stand in.
    None,
    Network,
}

/// The atomics that NVSHMEM's network transport does not have. On one of them it ends the process, or hangs.
#[derive(Clone, Copy, Debug, Default)]
struct Lacking {
    all_but_64_bit_adds: bool,
    fetch_inc_32: bool,
}

struct Nvshmem {
    library: nvshmem_sys::Nvshmem,
    heap: u64,
    atomics: AtomicPath,
    lacking: Lacking,
    /// Where the heap lies.
    memory: Memory,
    /// NVSHMEM's transports for the PEs that it does not map, such as `ibrc`.
    transports: BTreeSet<String>,
    device: &'static Device,
    here: Place,
    places: Vec<Place>,
    target: u32,
}

pub fn library(device: &Device) -> Result<Library, String> {
    gpu::nvshmem(device).map(describe).map_err(|error| error.to_string())
}

pub fn describe(found: kernels::Nvshmem) -> Library {
    Library {
        name: "NVSHMEM".into(),
        version: found.version,
        path: found.host_library.display().to_string(),
    }
}

/// Makes the heap hold `bytes`, unless the user has sized it. Call it before any other thread reads the environment.
pub fn size_heap(bytes: u64) {
    const VARIABLE: &str = "NVSHMEM_SYMMETRIC_SIZE";
    let needed = bytes.saturating_add(64 * MIB);
    if needed > GIB && env::var_os(VARIABLE).is_none() {
        // SAFETY: the only other thread so far waits on standard input.
        unsafe { env::set_var(VARIABLE, needed.to_string()) };
    }
}

pub fn open(
    session: &mut Session,
    bytes: u64,
    context: Context,
) -> Result<Box<dyn Link>, OpenError> {
    let found = library(context.device).map_err(OpenError::Unavailable)?;
    agreed(session, OpenError::Unavailable, has_a_path(session))?;
    let library = nvshmem_sys::Nvshmem::load(found.path.as_ref());
    let library = agreed(session, OpenError::Unavailable, library.map_err(Into::into))?;
    session.record_library(found);
    let programs =
        agreed(session, OpenError::Broken, Programs::load(context, &session.request, true))?;

    let (rank, ranks) = (session.rank(), session.world.size());
    let id = if rank == 0 { library.unique_id() } else { Ok(Vec::new()) };
    let id = session.world.broadcast(agreed(session, OpenError::Broken, id.map_err(Into::into))?);
    agreed(
        session,
        OpenError::Broken,
        pulse::waiting(|| with_default_sigpipe(|| library.init(&id, rank, ranks)))
            .map_err(Into::into),
    )?;
    pulse::tick();
    // SAFETY: the library is initialised.
    let heap = pulse::waiting(|| unsafe { library.allocate(bytes as usize) });
    let heap = agreed(session, OpenError::TooLarge, heap.map_err(Into::into))?;
    let ready = (|| {
        // SAFETY: the programs are linked with NVSHMEM. The link keeps them, and the heap, until it is closed.
        let buffer = unsafe {
            programs.modules().try_for_each(|module| library.adopt(module.raw.cast()))?;
            GpuBuffer::over(context, heap, bytes)?
        };
        Ok((buffer, atomic_path(context, &programs)?, gpu::memory_at(context, heap)?))
    })();
    let (buffer, atomics, memory) = agreed(session, OpenError::Broken, ready)?;

    let transports = loaded_transports();
    let lacking = Lacking {
        all_but_64_bit_adds: session.world.any(lacks_software_atomics(&transports)),
        fetch_inc_32: session.world.any(lacks_fetch_inc_32(&transports)),
    };
    let fabric = Nvshmem {
        library,
        heap,
        atomics,
        lacking,
        memory,
        transports,
        device: context.device,
        here: session.here().clone(),
        places: session.places.clone(),
        target: 0,
    };
    session.heap_memory = Some(session.world.broadcast(memory));
    Ok(KernelLink::boxed(fabric, programs, buffer, &session.request))
}

/// NVSHMEM looks for MPS through a shell pipeline, which complains if it inherits Rust's ignored SIGPIPE.
fn with_default_sigpipe<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: neither disposition runs any code.
    let set = |disposition| unsafe { libc::signal(libc::SIGPIPE, disposition) };
    set(libc::SIG_DFL);
    let outcome = call();
    set(libc::SIG_IGN);
    outcome
}

/// NVSHMEM ends the process when two PEs have no path between them, so the plain cases are caught first.
fn has_a_path(session: &Session) -> Result<()> {
    let chosen = env::var("NVSHMEM_REMOTE_TRANSPORT").ok();
    if chosen.map_or(session.here().has_rdma(), |name| !name.eq_ignore_ascii_case("none")) {
        return Ok(());
    }
    // GPUs of several hosts may also be joined by NVLink alone, which takes a fabric channel.
    let nvlink_fabric = std::path::Path::new("/dev/nvidia-caps-imex-channels").exists();
    let remedy = "set NVSHMEM_REMOTE_TRANSPORT=libfabric, or ucx if GDRCopy is installed";
    ensure!(
        session.on_one_host() || nvlink_fabric,
        "NVSHMEM has no RDMA device to reach the other hosts; {remedy}"
    );
    let (mine, visible) =
        (session.gpu.clone().map_err(anyhow::Error::msg)?, gpu::devices().unwrap_or_default());
    for theirs in session.on_this_host().filter_map(|place| place.pe.gpu.as_ref()) {
        let peer = visible.iter().find(|device| device.gpu.uuid == theirs.uuid);
        let peer = peer.with_context(|| {
            format!("another PE's GPU is hidden, and there is no RDMA device; {SHOW_ALL_GPUS}")
        })?;
        ensure!(
            peer.raw == mine.raw || mine.reaches(peer),
            "the PEs' GPUs have no peer access, and there is no RDMA device"
        );
    }
    Ok(())
}

fn atomic_path(context: Context, programs: &Programs) -> Result<AtomicPath> {
    let kernel =
        programs.modules().next().context("no kernels are loaded")?.kernel("connectivity")?;
    let (answer, stream, mut byte) = (DeviceMemory::new(context, 8)?, Stream::new(context)?, [0]);
    // SAFETY: that is the kernel's parameter, and the wait follows.
    unsafe { kernel.launch(&stream, Grid::new(1, 1), &[&answer.address]) }?;
    stream.wait()?;
    answer.read(0, &mut byte)?;
    [AtomicPath::Mapped, AtomicPath::None, AtomicPath::Network]
        .get(usize::from(byte[0]))
        .copied()
        .context("no such path")
}

/// The transports whose plug-ins NVSHMEM has loaded. It unloads one that does not start.
fn loaded_transports() -> BTreeSet<String> {
    let name = |map: procfs::process::MemoryMap| {
        let procfs::process::MMapPath::Path(path) = map.pathname else { return None };
        let file = path.file_name()?.to_str()?.strip_prefix("nvshmem_transport_")?;
        Some(file.split('.').next()?.to_owned())
    };
    let maps = procfs::process::Process::myself().and_then(|me| me.maps());
    maps.into_iter().flatten().filter_map(name).collect()
}

/// Only the 32-bit `fetch_inc` reaches a transport as an increment. All others arrive as adds.
fn lacks_fetch_inc_32(transports: &BTreeSet<String>) -> bool {
    let on_efa = env::var("NVSHMEM_LIBFABRIC_PROVIDER").is_ok_and(|name| name == "efa");
    let has_it = |name: &String| match name.as_str() {
        "ibgda" | "ibdevx" => true,
        "libfabric" => !on_efa,
        _ => false,
    };
    !transports.iter().any(has_it)
}

/// Whether the default InfiniBand transport is in use without GDRCopy, through which it does all atomics but add.
fn lacks_software_atomics(transports: &BTreeSet<String>) -> bool {
    // NVSHMEM has opened the driver by now if it is going to use it.
    let open_files =
        procfs::process::Process::myself().and_then(|me| me.fd()).into_iter().flatten().flatten();
    let is_gdrcopy = |file: procfs::process::FDInfo| matches!(file.target, procfs::process::FDTarget::Path(path) if path.ends_with("gdrdrv"));
    transports.contains("ibrc")
        && !transports.contains("ibgda")
        && !open_files.into_iter().any(is_gdrcopy)
}

fn obstacle(atomics: AtomicPath, lacking: Lacking, kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Transfer => None,
        _ if atomics == AtomicPath::None => Some(
            "some of the job's GPUs have neither native peer atomics nor a network between them; use --gpus to pick ones joined by NVLink",
        ),
        _ if atomics == AtomicPath::Mapped => None,
        Kind::Atomic(Op::Add | Op::Inc, Width::Bits64) => None,
        _ if lacking.all_but_64_bit_adds => Some(
            "on InfiniBand without GDRCopy, NVSHMEM has only 64-bit add and inc; install GDRCopy, or set NVSHMEM_REMOTE_TRANSPORT=ibdevx",
        ),
        Kind::Atomic(Op::FetchInc, Width::Bits32) if lacking.fetch_inc_32 => Some(
            "this network transport of NVSHMEM has no 32-bit fetch_inc, and would hang; use fetch_add, or --width 64",
        ),
        _ => None,
    }
}

/// The route through NVSHMEM's network `transports`. Within a host they may use shared memory, which
/// only the host's counters can tell.
fn unmapped_route(transports: &BTreeSet<String>, one_host: bool) -> Route {
    let detail = match transports.first() {
        _ if transports.contains("ibgda") => "NVSHMEM's ibgda transport".into(),
        Some(name) => format!("NVSHMEM's proxy over {name}"),
        None => "NVSHMEM's proxy".into(),
    };
    Route::new(if one_host { Path::Unknown } else { Path::Network }, detail)
}

impl Fabric for Nvshmem {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        self.target = peer;
        Ok(self.heap)
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        obstacle(self.atomics, self.lacking, kind).map(str::to_owned)
    }

    fn route(&self, kind: Kind) -> Route {
        // SAFETY: the address is the heap's.
        let mapped = unsafe { self.library.maps(self.heap, self.target) };
        let target = &self.places[self.target as usize];
        // Once one pair needs the network, it takes the atomics of all.
        if !mapped || (kind != Kind::Transfer && self.atomics == AtomicPath::Network) {
            return unmapped_route(&self.transports, target.host == self.here.host);
        }
        if self.memory == Memory::Gpu {
            return peer_route(&self.here, target);
        }
        let link = gpu::host_link(self.device).map(|link| link + ", ").unwrap_or_default();
        Route::new(Path::HostGpu, format!("{link}NVSHMEM's heap in host memory"))
    }

    /// Operations that fetch return in turn. The others are not ordered without a fence.
    fn keeps_order(&self, op: Op) -> bool {
        op.fetches()
    }

    fn close(self, world: &Team, programs: &Programs) {
        world.barrier();
        let modules = programs.modules().map(|module| module.raw.cast());
        // SAFETY: these are the heap and the adopted modules, and every PE's kernels have ended.
        pulse::waiting(|| unsafe { self.library.finalize(self.heap, modules) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_end_the_process_is_waived() {
        let kinds = [
            Kind::Transfer,
            Kind::ADD,
            Kind::Atomic(Op::Add, Width::Bits32),
            Kind::Atomic(Op::FetchAdd, Width::Bits64),
            Kind::Atomic(Op::FetchInc, Width::Bits32),
        ];
        let waived = |atomics, all_but_64_bit_adds, fetch_inc_32| {
            let lacking = Lacking { all_but_64_bit_adds, fetch_inc_32 };
            kinds.map(|kind| obstacle(atomics, lacking, kind).is_some())
        };
        assert_eq!(waived(AtomicPath::Mapped, true, true), [false; 5]);
        assert_eq!(waived(AtomicPath::Network, false, false), [false; 5]);
        assert_eq!(waived(AtomicPath::Network, false, true), [false, false, false, false, true]);
        assert_eq!(waived(AtomicPath::Network, true, false), [false, false, true, true, true]);
        assert_eq!(waived(AtomicPath::None, false, false), [false, true, true, true, true]);
    }

    #[test]
    fn the_proxy_is_known_to_use_a_network_only_between_hosts() {
        let ucx = BTreeSet::from(["ucx".to_owned()]);
        assert_eq!(unmapped_route(&ucx, true).path, Path::Unknown);
        assert_eq!(unmapped_route(&ucx, false).path, Path::Network);
    }
}
