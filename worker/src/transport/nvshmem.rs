//! A kernel that calls NVSHMEM's device API on the symmetric heap.

use std::env;

use anyhow::{Context as _, Result, ensure};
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

struct Nvshmem {
    library: nvshmem_sys::Nvshmem,
    heap: u64,
    atomics: AtomicPath,
    /// The network can do nothing but 64-bit adds, and NVSHMEM would end the process on anything else.
    only_adds: bool,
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
        Ok((buffer, atomic_path(context, &programs)?))
    })();
    let (buffer, atomics) = agreed(session, OpenError::Broken, ready)?;

    let only_adds = atomics == AtomicPath::Network && session.world.any(lacks_software_atomics());
    let (here, places) = (session.here().clone(), session.places.clone());
    let fabric = Nvshmem { library, heap, atomics, only_adds, here, places, target: 0 };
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
    let remedy = "set NVSHMEM_REMOTE_TRANSPORT=ucx or libfabric";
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

/// Whether the default InfiniBand transport is in use without GDRCopy, through which it does all atomics but add.
fn lacks_software_atomics() -> bool {
    let is_on =
        |name| env::var(name).is_ok_and(|value| !value.starts_with(['0', 'n', 'N', 'f', 'F']));
    let ibrc =
        env::var("NVSHMEM_REMOTE_TRANSPORT").map_or(true, |name| name.eq_ignore_ascii_case("ibrc"));
    // NVSHMEM has opened the driver by now if it is going to use it.
    let open_files =
        procfs::process::Process::myself().and_then(|me| me.fd()).into_iter().flatten().flatten();
    let is_gdrcopy = |file: procfs::process::FDInfo| matches!(file.target, procfs::process::FDTarget::Path(path) if path.ends_with("gdrdrv"));
    ibrc && !is_on("NVSHMEM_IB_ENABLE_IBGDA") && !open_files.into_iter().any(is_gdrcopy)
}

fn obstacle(atomics: AtomicPath, only_adds: bool, kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Transfer => None,
        _ if atomics == AtomicPath::None => Some("some of the job's GPUs have neither native peer atomics nor a network between them; use --gpus to pick ones joined by NVLink"),
        Kind::Atomic(Op::Add | Op::Inc, Width::Bits64) => None,
        _ => only_adds.then_some("on InfiniBand without GDRCopy, NVSHMEM has only 64-bit add and inc; install GDRCopy, or set NVSHMEM_REMOTE_TRANSPORT=ibdevx"),
    }
}

impl Fabric for Nvshmem {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        self.target = peer;
        Ok(self.heap)
    }

    fn obstacle(&self, kind: Kind) -> Option<String> {
        obstacle(self.atomics, self.only_adds, kind).map(str::to_owned)
    }

    fn route(&self, kind: Kind) -> Route {
        // SAFETY: the address is the heap's.
        let mapped = unsafe { self.library.maps(self.heap, self.target) };
        match kind {
            _ if !mapped => Route::new(Path::Network, "NVSHMEM's network transport"),
            Kind::Atomic(..) if self.atomics == AtomicPath::Network => Route::new(
                Path::Network,
                "NVSHMEM's network transport, which takes all atomics once one pair needs it",
            ),
            _ => peer_route(&self.here, &self.places[self.target as usize]),
        }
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
        ];
        let waived =
            |atomics, only_adds| kinds.map(|kind| obstacle(atomics, only_adds, kind).is_some());
        assert_eq!(waived(AtomicPath::Network, false), [false; 4]);
        assert_eq!(waived(AtomicPath::Network, true), [false, false, true, true]);
        assert_eq!(waived(AtomicPath::None, false), [false, true, true, true]);
    }
}
