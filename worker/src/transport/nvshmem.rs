//! A kernel that calls NVSHMEM's device API on the symmetric heap.

use std::collections::BTreeSet;
use std::env;

use anyhow::{Context as _, Result, ensure};
use bench_defs::request::Memory;
use bench_defs::size::{GIB, MIB};
use bench_defs::{Capability, Op, TransportSpec, Width};
use kernels::Toolchain;
use results::{Library, Path, Point};

use super::api::{KnownPath, Transport};
use super::device::{self, DeviceRma, DeviceTransport, Programs, SHOW_ALL_GPUS, peer_path};
use super::provider::Provider;
use crate::comm::Comm;
use crate::gpu::{self, CudaContext, Device, DeviceMemory, Grid, Stream};
use crate::heartbeat;
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::setup::Placement;
use crate::setup::environment;
use crate::skip::Skip;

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
    here: Placement,
    placements: Vec<Placement>,
    target: u32,
}

fn describe(found: kernels::Nvshmem) -> Library {
    Library {
        name: "NVSHMEM".into(),
        version: found.version,
        path: found.host_library.display().to_string(),
    }
}

pub struct NvshmemProvider;

impl Provider for NvshmemProvider {
    fn spec(&self) -> TransportSpec {
        device::spec("nvshmem", "a GPU kernel calling NVSHMEM's device API")
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        open(session, bytes, session.cuda()?)
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        let tools = Toolchain::with_nvshmem(gpu::usual_target()).map_err(|error| error.to_string());
        Some(("NVSHMEM", tools.map(|tools| describe(tools.nvshmem.expect("it was asked for")))))
    }

    fn device_lists(&self) -> &[&'static str] {
        &["UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_VERBS_IFACE", "NVSHMEM_HCA_LIST"]
    }

    fn caution(&self, session: &Session, point: &Point) -> Option<String> {
        let is_proxied =
            point.route.is_some() && !matches!(point.path, Path::SameGpu | Path::GpuPeer);
        (is_proxied && session.placement(point.key.origin).cores.len() == 1).then(|| {
            "a PE shares its only core with NVSHMEM's proxy thread; give each PE two cores \
             (mpirun --map-by slot:PE=2, or srun --cpus-per-task=2)"
                .into()
        })
    }
}

fn open(
    session: &mut Session,
    bytes: u64,
    context: CudaContext,
) -> Result<Box<dyn Transport>, Skip> {
    let found = describe(session.world.agree(gpu::nvshmem(context.device).map_err(Skip::waived))?);
    session.world.agree(has_a_path(session).map_err(Skip::waived))?;
    let heap_bytes = bytes.saturating_add(64 * MIB);
    if heap_bytes > GIB {
        environment::set_default("NVSHMEM_SYMMETRIC_SIZE", &heap_bytes.to_string());
    }
    // SAFETY: that is the host library, which only this thread calls.
    let library = unsafe { nvshmem_sys::Nvshmem::load(found.path.as_ref()) };
    let library = session.world.agree(library.map_err(Skip::waived))?;
    session.record_library(found);
    let world = &session.world;
    let programs = world.agree(Programs::load(context, session, true).map_err(Skip::failed))?;

    let id = if world.rank() == 0 { library.unique_id() } else { Ok(Vec::new()) };
    let id = world.broadcast(world.agree(id.map_err(Skip::failed))?);
    // SAFETY: the id is PE 0's, and the ranks are those of the job.
    let init = || with_default_sigpipe(|| unsafe { library.init(&id, world.rank(), world.size()) });
    world.agree(heartbeat::waiting(init).map_err(Skip::failed))?;
    heartbeat::tick();
    // SAFETY: the library is initialised.
    let heap = heartbeat::waiting(|| unsafe { library.allocate(bytes as usize) });
    let heap = world.agree(heap.map_err(Skip::refused))?;
    let ready = || {
        // SAFETY: the programs are linked with NVSHMEM. The transport keeps them, and the heap, until it is closed.
        let buffer = unsafe {
            programs.modules().try_for_each(|module| library.adopt(module.raw.cast()))?;
            GpuBuffer::over(context, heap, bytes)?
        };
        anyhow::Ok((buffer, atomic_path(context, &programs)?))
    };
    let (buffer, atomics) = world.agree(ready().map_err(Skip::failed))?;

    let transports = loaded_transports();
    let lacking = Lacking {
        all_but_64_bit_adds: session.world.any(lacks_software_atomics(&transports)),
        fetch_inc_32: session.world.any(lacks_fetch_inc_32(&transports)),
    };
    let nvshmem = Nvshmem {
        library,
        heap,
        atomics,
        lacking,
        memory: buffer.memory(),
        transports,
        device: context.device,
        here: session.here().clone(),
        placements: session.placements.clone(),
        target: 0,
    };
    Ok(DeviceTransport::boxed(nvshmem, programs, buffer, &session.request))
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
    let mine = session.gpu.clone().map_err(anyhow::Error::msg)?;
    let visible = gpu::devices().unwrap_or_default();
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

fn atomic_path(context: CudaContext, programs: &Programs) -> Result<AtomicPath> {
    let kernel =
        programs.modules().next().context("no kernels are loaded")?.kernel("connectivity")?;
    let answer = DeviceMemory::new(context, 8)?;
    let stream = Stream::new(context)?;
    let mut byte = [0];
    // SAFETY: that is the kernel's parameter, and the wait follows.
    unsafe { kernel.launch(&stream, Grid::new(1, 1), &[&answer.address()]) }?;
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

fn unsupported_reason(
    atomics: AtomicPath,
    lacking: Lacking,
    op: Op,
    width: Width,
) -> Option<&'static str> {
    match (op, width) {
        _ if atomics == AtomicPath::None => Some(
            "some of the job's GPUs have neither native peer atomics nor a network between them; use --gpus to pick ones joined by NVLink",
        ),
        _ if atomics == AtomicPath::Mapped => None,
        (Op::Add | Op::Inc, Width::Bits64) => None,
        _ if lacking.all_but_64_bit_adds => Some(
            "on InfiniBand without GDRCopy, NVSHMEM has only 64-bit add and inc; install GDRCopy, or set NVSHMEM_REMOTE_TRANSPORT=ibdevx",
        ),
        (Op::FetchInc, Width::Bits32) if lacking.fetch_inc_32 => Some(
            "this network transport of NVSHMEM has no 32-bit fetch_inc, and would hang; use fetch_add, or --width 64",
        ),
        _ => None,
    }
}

/// The route through NVSHMEM's network `transports`. Within a host they may use shared memory, which
/// only the host's counters can tell.
fn unmapped_path(transports: &BTreeSet<String>, one_host: bool) -> KnownPath {
    let detail = match transports.first() {
        _ if transports.contains("ibgda") => "NVSHMEM's ibgda transport".into(),
        Some(name) => format!("NVSHMEM's proxy over {name}"),
        None => "NVSHMEM's proxy".into(),
    };
    KnownPath::new(if one_host { Path::Unknown } else { Path::Network }, detail)
}

// SAFETY: the heap is symmetric.
unsafe impl DeviceRma for Nvshmem {
    fn connect(&mut self, peer: u32) -> Result<u64> {
        self.target = peer;
        Ok(self.heap)
    }

    fn unsupported_reason(&self, op: Op, width: Width) -> Option<String> {
        unsupported_reason(self.atomics, self.lacking, op, width).map(str::to_owned)
    }

    fn path(&self, capability: Capability) -> KnownPath {
        // SAFETY: the address is the heap's.
        let mapped = unsafe { self.library.maps(self.heap, self.target) };
        let target = &self.placements[self.target as usize];
        // Once one pair needs the network, it takes the atomics of all.
        if !mapped || (capability == Capability::Atomics && self.atomics == AtomicPath::Network) {
            return unmapped_path(&self.transports, target.host == self.here.host);
        }
        if self.memory == Memory::Gpu {
            return peer_path(&self.here, target);
        }
        let link = gpu::host_link(self.device).map(|link| link + ", ").unwrap_or_default();
        KnownPath::new(Path::HostGpu, format!("{link}NVSHMEM's heap in host memory"))
    }

    /// Operations that fetch return in turn. The others are not ordered without a fence.
    fn keeps_order(&self, op: Op) -> bool {
        op.fetches()
    }

    fn close(self, world: &Comm, programs: &Programs) {
        world.barrier();
        let modules = programs.modules().map(|module| module.raw.cast());
        // SAFETY: these are the heap and the adopted modules, and every PE's kernels have ended.
        heartbeat::waiting(|| unsafe { self.library.finalize(self.heap, modules) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_end_the_process_is_waived() {
        let kinds = [
            (Op::Add, Width::Bits64),
            (Op::Add, Width::Bits32),
            (Op::FetchAdd, Width::Bits64),
            (Op::FetchInc, Width::Bits32),
        ];
        let waived = |atomics, all_but_64_bit_adds, fetch_inc_32| {
            let lacking = Lacking { all_but_64_bit_adds, fetch_inc_32 };
            kinds.map(|(op, width)| unsupported_reason(atomics, lacking, op, width).is_some())
        };
        assert_eq!(waived(AtomicPath::Mapped, true, true), [false; 4]);
        assert_eq!(waived(AtomicPath::Network, false, false), [false; 4]);
        assert_eq!(waived(AtomicPath::Network, false, true), [false, false, false, true]);
        assert_eq!(waived(AtomicPath::Network, true, false), [false, true, true, true]);
        assert_eq!(waived(AtomicPath::None, false, false), [true, true, true, true]);
    }

    #[test]
    fn the_proxy_is_known_to_use_a_network_only_between_hosts() {
        let ucx = BTreeSet::from(["ucx".to_owned()]);
        assert_eq!(unmapped_path(&ucx, true).path, Path::Unknown);
        assert_eq!(unmapped_path(&ucx, false).path, Path::Network);
    }
}
