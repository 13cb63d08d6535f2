//! Sets NVSHMEM up for the job's GPUs and network, and starts it.

use std::env;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec};
use kernels::Toolchain;
use results::Library;
use results::protocol::Event;

use super::network::{self, Started};
use super::rma::{AtomicPath, Nvshmem};
use super::settings::{self, Network};
use super::{proxy, start, teams};
use crate::gpu::{self, CudaContext, DeviceMemory, Grid, Stream, gdrcopy};
use crate::heartbeat;
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::setup::environment;
use crate::skip::Skip;
use crate::transport::api::Transport;
use crate::transport::device::{self, DeviceTransport, Programs, SHOW_ALL_GPUS};
use crate::transport::provider::Provider;

pub struct NvshmemProvider;

impl Provider for NvshmemProvider {
    fn spec(&self) -> TransportSpec {
        let mut spec = device::spec("nvshmem", "a GPU kernel calling NVSHMEM's device API");
        spec.capabilities.push(Capability::Collectives);
        spec
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let context = session.cuda()?;
        let found =
            describe(session.world.agree(gpu::nvshmem(context.device).map_err(Skip::waived))?);
        let has_network = configure(session, context, bytes)?;
        session.record_library(found.clone());
        let programs =
            session.world.agree(Programs::load(context, session, true).map_err(Skip::failed))?;
        let had_gdrcopy = network::gdrcopy_is_loaded();
        let proxy_core = has_network.then(|| proxy_core(session)).flatten();
        let library = start(session, context, &found, proxy_core)?;

        let world = &session.world;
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
            anyhow::Ok((buffer, connectivity(context, &programs)?))
        };
        let (buffer, (atomics, ibgda)) = world.agree(ready().map_err(Skip::failed))?;
        let networks = world.share(&Started::find(&found.version, ibgda, had_gdrcopy));
        if is_set("NVSHMEM_IB_ENABLE_IBGDA") && world.any(!ibgda) {
            session.tell(Event::Warning(
                "NVSHMEM_IB_ENABLE_IBGDA had no effect: IBGDA did not start".into(),
            ));
        }
        let nvshmem = Nvshmem {
            library,
            heap,
            memory: buffer.memory(),
            atomics,
            networks,
            placements: session.placements.clone(),
            device: context.device,
            team: teams::of(session.request.groups),
            rank: world.rank() as usize,
            target: 0,
        };
        Ok(DeviceTransport::boxed(nvshmem, programs, buffer, &session.request))
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        let tools = Toolchain::with_nvshmem(gpu::usual_target()).map_err(|error| error.to_string());
        Some(("NVSHMEM", tools.map(|tools| describe(tools.nvshmem.expect("it was asked for")))))
    }

    fn device_lists(&self) -> &[&'static str] {
        &["UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_VERBS_IFACE", "NVSHMEM_HCA_LIST"]
    }
}

fn describe(found: kernels::Nvshmem) -> Library {
    Library {
        name: "NVSHMEM".into(),
        version: found.version,
        path: found.host_library.display().to_string(),
    }
}

/// As NVSHMEM reads a yes-or-no variable.
fn is_set(name: &str) -> bool {
    env::var(name).is_ok_and(|value| !value.starts_with(['0', 'n', 'N', 'f', 'F']))
}

/// Collective: sets the variables that the user has left alone, and says whether a network is to start.
fn configure(session: &mut Session, context: CudaContext, bytes: u64) -> Result<bool, Skip> {
    const TRANSPORT: &str = "NVSHMEM_REMOTE_TRANSPORT";
    let mut all = settings::general(bytes, session.needs(Capability::Collectives));
    let over_ucx = env::var(TRANSPORT).is_ok_and(|name| name.eq_ignore_ascii_case("ucx"));
    let needs_it = over_ucx && (!session.on_one_host() || is_set("NVSHMEM_DISABLE_P2P"));
    let lack = needs_it.then(gdrcopy::library).and_then(Result::err);
    let lack =
        lack.map(|why| Skip::waived(format!("NVSHMEM over ucx ends the process with {why}")));
    session.world.agree(lack.map_or(Ok(()), Err))?;
    if !session.world.any(env::var_os(TRANSPORT).is_some()) {
        all.extend(settings::for_network(network_to_start(session, context)?));
    }
    for (name, value, why) in all {
        if environment::set_default(name, &value) {
            session.run.choices.push(format!("chose {name}={value}: {why}"));
        }
    }
    Ok(session
        .world
        .any(env::var(TRANSPORT).map_or(true, |name| !name.eq_ignore_ascii_case("none"))))
}

/// Collective. `None` if the GPUs' own mappings do all that is asked, or all that can be done.
fn network_to_start(session: &Session, context: CudaContext) -> Result<Option<Network>, Skip> {
    let peers = session.on_this_host().filter_map(|place| place.pe.gpu.as_ref());
    let access: Vec<_> = peers.map(|peer| gpu::peer_access(context.device, peer)).collect();
    let is_forbidden = is_set("NVSHMEM_DISABLE_P2P");
    let some_unmapped = session.world.any(is_forbidden || access.iter().any(|peer| !peer.mapped));
    let lacks_atomics = session.needs(Capability::Atomics)
        && session.world.any(access.iter().any(|peer| !peer.atomics));
    if session.on_one_host() && !some_unmapped && !lacks_atomics {
        return Ok(None);
    }
    let networks = session.world.share(&Network::among(&session.here().pe.nics));
    let common = networks[0].filter(|&first| networks.iter().all(|&other| other == Some(first)));
    // GPUs of several hosts may also be joined by NVLink alone, which takes a fabric channel.
    let no_fabric =
        session.world.any(!std::path::Path::new("/dev/nvidia-caps-imex-channels").exists());
    let lack = "not every host has an active InfiniBand, RoCE, EFA or Slingshot port";
    match common {
        None if some_unmapped => Err(Skip::waived(format!(
            "NVSHMEM may not map some GPU of a host, or cannot, and {lack}; {SHOW_ALL_GPUS}"
        ))),
        None if !session.on_one_host() && no_fabric => {
            Err(Skip::waived(format!("NVSHMEM cannot reach the other hosts: {lack}")))
        }
        common => Ok(common),
    }
}

/// Collective: a core for the proxy thread of a PE that has only one, if the job has any to spare.
fn proxy_core(session: &mut Session) -> Option<u32> {
    let core = proxy::spare_core(session);
    if session.world.any(core.is_some()) {
        let why = "it spins, and would share its PE's only one";
        session.run.choices.push(format!("chose a spare core for NVSHMEM's proxy thread: {why}"));
    }
    if session.world.any(core.is_none() && session.here().cores.len() == 1) {
        session.tell(Event::Warning(
            "a PE shares its only core with NVSHMEM's proxy thread, and the job has none to spare; \
             give each PE two (srun --cpus-per-task=2)"
                .into(),
        ));
    }
    core
}

/// Collective. The proxy thread inherits `proxy_core` from the thread that starts it.
fn start(
    session: &Session,
    context: CudaContext,
    found: &Library,
    proxy_core: Option<u32>,
) -> Result<Arc<nvshmem_sys::Nvshmem>, Skip> {
    let world = &session.world;
    // SAFETY: that is the host library. The thread that starts it is done before this one calls it again.
    let library = unsafe { nvshmem_sys::Nvshmem::load(found.path.as_ref()) };
    let library = Arc::new(world.agree(library.map_err(Skip::waived))?);
    let id = if world.rank() == 0 { library.unique_id() } else { Ok(Vec::new()) };
    let id = world.broadcast(world.agree(id.map_err(Skip::failed))?);
    let starting = library.clone();
    let device = context.device;
    let rank = world.rank();
    let ranks = world.size();
    start::guarded(world, device, move || {
        proxy_core.into_iter().for_each(proxy::move_to);
        CudaContext::of(device)?;
        // SAFETY: the id is PE 0's, and the ranks are those of the job.
        Ok(unsafe { starting.init(&id, rank, ranks) }?)
    })?;
    Ok(library)
}

/// From NVSHMEM's state on the GPU: how atomics travel, and whether IBGDA has started.
fn connectivity(context: CudaContext, programs: &Programs) -> Result<(AtomicPath, bool)> {
    let module = programs.modules().next().context("no kernels are loaded")?;
    let answer = DeviceMemory::new(context, 2)?;
    let stream = Stream::new(context)?;
    // SAFETY: that is the kernel's parameter, and the wait follows.
    unsafe {
        module.kernel("connectivity")?.launch(&stream, Grid::new(1, 1), &[&answer.address()])
    }?;
    stream.wait()?;
    let mut bytes = [0; 2];
    answer.read(0, &mut bytes)?;
    let paths = [AtomicPath::Mapped, AtomicPath::None, AtomicPath::Network];
    Ok((*paths.get(usize::from(bytes[0])).context("no such path")?, bytes[1] != 0))
}
