//! Creates the window: where its memory lies, and which of Open MPI's components serves it.

use std::ffi::{CStr, c_int};

use anyhow::{Result, anyhow};
use bench_defs::catalogue::Family;
use results::Path;
use results::protocol::Event;

use super::Mpi;
use super::window::{Storage, Window};
use crate::gpu::Context;
use crate::memory::{Buffer, GpuBuffer, HostBuffer};
use crate::session::Session;
use crate::setup::mpi::{open_mpi_major, parameter, symbol};
use crate::transport::choose::{agreed, fits};
use crate::transport::cpu::CpuLink;
use crate::transport::room::{self, Backing};
use crate::transport::{Link, OpenError, Route};

/// Promises Open MPI that each atomic is on one word, so that it needs no lock around it.
const SINGLE_INTRINSIC: &CStr = c"acc_single_intrinsic";

pub fn open(
    session: &mut Session,
    bytes: u64,
    gpu: Option<Context>,
) -> Result<Box<dyn Link>, OpenError> {
    let on_gpu = gpu.map(|context| {
        agreed(session, OpenError::Unavailable, takes_gpu_memory())?;
        agreed(session, OpenError::Broken, GpuBuffer::allocate(context, bytes))
    });
    let on_gpu = on_gpu.transpose()?;
    let is_ours_to_set = !session.world.any(user_has_set_intrinsics());
    let hints = if is_ours_to_set { &[SINGLE_INTRINSIC][..] } else { &[] };
    let create = |bytes, storage| {
        let window = Window::create(&session.world, bytes, storage, hints);
        agreed(session, OpenError::Unavailable, window.map_err(|error| explain(session, error)))
    };
    fits(session, room::for_sample(session))?;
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
        let backing = Backing::at(sample.base as u64);
        sample.free();
        fits(session, room::for_window(session, bytes, &backing))?;
    }
    let window =
        create(bytes, on_gpu.as_ref().map_or(usual, |buffer| Storage::At(buffer.address())))?;
    if replace {
        let why = "Open MPI 4's default, osc=rdma, crashes on compare_swap within a host";
        session.run.choices.push(format!("chose osc=sm: {why}; --mca osc overrides this"));
    }

    record_atomics(session, window.component().as_deref(), is_ours_to_set);

    let route = match window.component() {
        _ if replace => Route::new(Path::SharedMemory, "Open MPI osc=sm"),
        Some(component) => Route::new(Path::Unknown, format!("Open MPI osc={component}")),
        // Of Open MPI 4's components, only `sm` leaves its windows without a name.
        None if open_mpi_major() == Some(4) => Route::new(Path::SharedMemory, "Open MPI osc=sm"),
        None => Route::new(Path::Unknown, "MPI window"),
    };
    let no_atomics = (gpu.is_some() && open_mpi_major().is_some()).then(|| {
        "Open MPI has no atomics on GPU memory; use --transport nvshmem or ucx".to_owned()
    });
    let buffer: Box<dyn Buffer> = match on_gpu {
        Some(buffer) => Box::new(buffer),
        // SAFETY: the port keeps the window for as long as the link lives.
        None => Box::new(unsafe { HostBuffer::new(window.base, bytes) }),
    };
    Ok(CpuLink::boxed(Mpi { window, target: 0, route, no_atomics }, buffer, session.request.window))
}

fn user_has_set_intrinsics() -> bool {
    let is_set = |component| {
        std::env::var_os(format!("OMPI_MCA_osc_{component}_acc_single_intrinsic")).is_some()
    };
    is_set("ucx") || is_set("rdma")
}

/// Says how `component` does the atomics, if any are to be measured.
fn record_atomics(session: &mut Session, component: Option<&str>, has_hint: bool) {
    let mut benchmarks = session.request.benchmarks.iter();
    if !benchmarks.any(|benchmark| benchmark.entry().family == Family::Atomic) {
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
