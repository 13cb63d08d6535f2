//! Creates the window: where its memory lies, and which of Open MPI's components serves it.

use std::ffi::{CStr, c_int};

use anyhow::{Result, anyhow};
use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec};
use results::Path;
use results::protocol::Event;

use super::messages::MpiMessages;
use super::plain::Plain;
use super::rma::Mpi;
use super::window::{Storage, Window};
use super::{collectives, osc, room};
use crate::memory::{Buffer, GpuBuffer, HostBuffer};
use crate::session::Session;
use crate::setup::mpi::{open_mpi_major, parameter, symbol};
use crate::skip::Skip;
use crate::transport::api::{KnownPath, Transport};
use crate::transport::host::{HostTransport, TwoSided};
use crate::transport::provider::{PathList, Provider};
use crate::transport::room::Backing;

/// Promises Open MPI that each atomic is on one word, so that it needs no lock around it.
const SINGLE_INTRINSIC: &CStr = c"acc_single_intrinsic";

pub struct MpiProvider;

impl Provider for MpiProvider {
    fn spec(&self) -> TransportSpec {
        let memories = vec![Memory::Host, Memory::Gpu];
        let capabilities = vec![
            Capability::Atomics,
            Capability::Rma,
            Capability::Signals,
            Capability::Messages,
            Capability::Collectives,
        ];
        TransportSpec {
            memories,
            capabilities,
            ..TransportSpec::new("mpi", "MPI-3 windows, messages and collectives")
        }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        memory: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        if !session.world.has_mpi() {
            return Err(Skip::waived("this pair is measured outside MPI"));
        }
        let mut gpu = None;
        if memory == Memory::Gpu {
            session.world.agree(takes_gpu_memory().map_err(Skip::waived))?;
            let buffer = GpuBuffer::allocate(session.cuda()?, bytes).map_err(Skip::failed);
            gpu = Some(session.world.agree(buffer)?);
        }
        let of_windows = [Capability::Atomics, Capability::Rma, Capability::Signals];
        let one_sided = match of_windows.into_iter().any(|capability| session.needs(capability)) {
            true => open_window(session, bytes, gpu)?,
            false => session.world.agree(Plain::boxed(bytes, gpu).map_err(Skip::failed))?,
        };
        if !session.needs(Capability::Messages) && !session.needs(Capability::Collectives) {
            return Ok(one_sided);
        }
        let world = &session.world;
        let path = Some(KnownPath::new(Path::Unknown, "MPI messages"));
        let messages = MpiMessages::new(world);
        // SAFETY: MPI takes any host memory, and has said that it takes a GPU's.
        let opened = unsafe {
            TwoSided::boxed(messages, world.rank(), one_sided, Some(collectives::run), path)
        };
        world.agree(opened.map_err(Skip::failed))
    }

    fn asked_for_by(&self) -> Option<&'static str> {
        osc::is_set_by_user().then_some(osc::VARIABLE)
    }

    fn device_lists(&self) -> &[&'static str] {
        &[
            "UCX_NET_DEVICES",
            "OMPI_MCA_btl_tcp_if_include",
            "OMPI_MCA_btl_openib_if_include",
            "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE",
            "FI_TCP_IFACE",
            "FI_VERBS_IFACE",
        ]
    }

    fn path_list(&self) -> Option<PathList> {
        Some(PathList {
            variable: "OMPI_MCA_btl",
            shared_memory: &["vader", "sm", "smcuda"],
            remedy: "for TCP, also set --mca pml ob1 --mca osc pt2pt",
            steers: "it steers only --transport mpi",
        })
    }
}

fn open_window(
    session: &mut Session,
    bytes: u64,
    gpu: Option<GpuBuffer>,
) -> Result<Box<dyn Transport>, Skip> {
    osc::ensure_alike(&session.world)?;
    let is_ours_to_set = !session.world.any(user_has_set_intrinsics());
    let hints = if is_ours_to_set { &[SINGLE_INTRINSIC][..] } else { &[] };
    let create = |bytes, storage| {
        // SAFETY: the transport closes its window before it drops its buffer.
        let window = unsafe { Window::create(&session.world, bytes, storage, hints) };
        session.world.agree(window.map_err(|error| Skip::waived(explain(session, error))))
    };
    session.world.agree(room::for_sample(session))?;
    // Only a window shows which component Open MPI picks.
    let replace = gpu.is_none() && open_mpi_major() == Some(4) && session.on_one_host() && {
        let sample = create(4096, Storage::Allocated)?;
        let crashes = is_rdma_by_default(&sample);
        sample.free();
        !session.world.any(!crashes)
    };
    let usual = if replace { Storage::Shared } else { Storage::Allocated };
    if gpu.is_none() {
        let sample = create(room::SAMPLE, usual)?;
        let backing = Backing::at(sample.base() as u64);
        sample.free();
        session.world.agree(room::for_window(session, bytes, &backing))?;
    }
    let window = create(bytes, gpu.as_ref().map_or(usual, |buffer| Storage::In(buffer)))?;
    if replace {
        let why = "Open MPI 4's default, osc=rdma, crashes on compare_swap within a host";
        session.run.choices.push(format!("chose osc=sm: {why}; --mca osc overrides this"));
    }
    session.run.choices.extend(window.component().as_deref().and_then(osc::choice));
    record_atomics(session, window.component().as_deref(), is_ours_to_set);

    let path = match window.component() {
        _ if replace => KnownPath::new(Path::SharedMemory, "Open MPI osc=sm"),
        Some(component) => KnownPath::new(Path::Unknown, format!("Open MPI osc={component}")),
        // Of Open MPI 4's components, only `sm` leaves its windows without a name.
        None if open_mpi_major() == Some(4) => {
            KnownPath::new(Path::SharedMemory, "Open MPI osc=sm")
        }
        None => KnownPath::new(Path::Unknown, "MPI window"),
    };
    let no_atomics = (gpu.is_some() && open_mpi_major().is_some()).then(|| {
        "Open MPI has no atomics on GPU memory; use --transport nvshmem or ucx".to_owned()
    });
    // SAFETY: every PE's window has `bytes`, and lasts until the transport is closed.
    unsafe {
        let buffer: Box<dyn Buffer> = match gpu {
            Some(buffer) => Box::new(buffer),
            None => Box::new(HostBuffer::new(window.base(), bytes)),
        };
        Ok(HostTransport::boxed(Mpi { window, target: 0, path, no_atomics }, buffer))
    }
}

fn user_has_set_intrinsics() -> bool {
    let is_set = |component| {
        std::env::var_os(format!("OMPI_MCA_osc_{component}_acc_single_intrinsic")).is_some()
    };
    is_set("ucx") || is_set("rdma")
}

/// Says how `component` does the atomics, if any are to be measured.
fn record_atomics(session: &mut Session, component: Option<&str>, has_hint: bool) {
    if !session.needs(Capability::Atomics) {
        return;
    }
    match component {
        Some("ucx") if open_mpi_major() == Some(4) => session.tell(Event::Warning(
            "Open MPI 4's osc=ucx takes a lock at the target for every atomic, and has no way to \
             do without; for the path's own rate use --transport ucx, or Open MPI 5"
                .into(),
        )),
        Some(component @ ("ucx" | "rdma")) if has_hint => session.run.choices.push(format!(
            "chose acc_single_intrinsic=true for the window: without it osc={component} takes a \
             lock for every atomic; --mca osc_{component}_acc_single_intrinsic overrides this"
        )),
        _ => {}
    }
}

/// Whether `rdma` serves `window` although the user has not asked for it.
fn is_rdma_by_default(window: &Window) -> bool {
    // Debian's own settings file only excludes components, and leaves the choice among the rest open.
    let leaves_sm_open = |osc: String| {
        osc.is_empty()
            || osc
                .strip_prefix('^')
                .is_some_and(|excluded| !excluded.split(',').any(|name| name.trim() == "sm"))
    };
    window.component().as_deref() == Some("rdma") && parameter(c"osc").is_some_and(leaves_sm_open)
}

fn explain(session: &Session, error: anyhow::Error) -> anyhow::Error {
    if session.on_one_host() || open_mpi_major().is_none() {
        return error;
    }
    anyhow!(
        "{error}: no one-sided component of Open MPI reaches between these hosts; set OMPI_MCA_osc=ucx \
         (with OMPI_MCA_pml=ucx on InfiniBand), or OMPI_MCA_osc=pt2pt for plain TCP in Open MPI 4"
    )
}

/// Open MPI and MPICH answer this through the same extension.
fn takes_gpu_memory() -> Result<()> {
    let supported = symbol(c"MPIX_Query_cuda_support").is_some_and(|address| {
        // SAFETY: that is the function's signature in both libraries.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(address)() != 0 }
    });
    anyhow::ensure!(
        supported,
        "this MPI says that it has no CUDA support; use one that has, or --transport ucx"
    );
    Ok(())
}
