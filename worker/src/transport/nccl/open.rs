//! Opens the transport: finds NCCL, makes its settings, and joins all PEs.

use std::rc::Rc;

use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec};
use nccl_sys::Nccl;
use results::Library;

use super::log::Log;
use super::transport::NcclTransport;
use crate::memory::GpuBuffer;
use crate::session::Session;
use crate::setup::environment;
use crate::skip::Skip;
use crate::transport::api::Transport;
use crate::transport::provider::Provider;

fn load() -> anyhow::Result<(Nccl, Library)> {
    let file = kernels::search::nccl()?;
    // SAFETY: a library of that name is NCCL.
    let nccl = unsafe { Nccl::load(&file) }?;
    let library =
        Library { name: "NCCL".into(), version: nccl.version()?, path: file.display().to_string() };
    Ok((nccl, library))
}

pub struct NcclProvider;

impl Provider for NcclProvider {
    fn spec(&self) -> TransportSpec {
        TransportSpec {
            runs_on_gpu: true,
            memories: vec![Memory::Gpu],
            capabilities: vec![Capability::Messages, Capability::Collectives],
            ..TransportSpec::new("nccl", "NCCL's messages and collectives")
        }
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        _: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let context = session.world.agree(session.cuda())?;
        let log = session.world.agree(Log::start().map_err(Skip::failed))?;
        if session.world.any(log.is_none()) {
            let why = "left NCCL's log as NCCL_DEBUG and NCCL_DEBUG_FILE have it, so its connections may be unknown";
            session.run.choices.push(why.into());
        }
        environment::set_default("NCCL_PROFILER_PLUGIN", "STATIC_PLUGIN");
        allow_shared_gpus(session);
        let (nccl, library) = session.world.agree(load().map_err(Skip::waived))?;
        session.record_library(library);
        let buffer = GpuBuffer::allocate(context, bytes).map_err(Skip::failed);
        let buffer = session.world.agree(buffer)?;
        Ok(Box::new(NcclTransport::join(session, Rc::new(nccl), context, buffer, log)?))
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        Some(("NCCL", load().map(|(_, library)| library).map_err(|error| error.to_string())))
    }

    fn drawback(&self, session: &Session, _: &dyn Transport) -> Option<String> {
        let why = "PEs share a GPU, so its messages would measure the GPU's time slices";
        (session.needs(Capability::Messages) && session.turn_on_gpu() > 0).then(|| why.into())
    }
}

/// Collective. NCCL takes two ranks on one GPU only if it believes them to be on different hosts.
fn allow_shared_gpus(session: &mut Session) {
    let turn = session.turn_on_gpu();
    if !session.world.any(turn > 0) {
        return;
    }
    if environment::set_default("NCCL_HOSTID", &format!("linkgauge-{}-{turn}", session.here().host))
    {
        let choice = "chose an NCCL_HOSTID for each PE of a GPU: NCCL refuses them otherwise";
        session.run.choices.push(choice.into());
    }
    if session.on_one_host() && environment::set_default("NCCL_SOCKET_IFNAME", "lo") {
        session.run.choices.push("chose NCCL_SOCKET_IFNAME=lo for PEs that share a GPU".into());
    }
}
