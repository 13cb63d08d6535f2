//! Opens the transport: chooses a port, and registers the buffer with it.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use bench_defs::request::Memory;
use bench_defs::{Capability, TransportSpec};
use results::Library;
use verbs_sys::{Region, Remote};

use super::connection::Endpoint;
use super::memory::{self, Pinned, Registered};
use super::messages::VerbsMessages;
use super::ports;
use super::rma::{Answers, Offer, Verbs};
use super::settings::{self, Settings};
use crate::memory::{Buffer, HostBuffer};
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::Transport;
use crate::transport::host::{HostTransport, TwoSided};
use crate::transport::provider::Provider;

/// The requests that a send queue holds: the default window of atomics, or a larger one up to this.
const DEPTH: std::ops::RangeInclusive<u64> = 256..=4096;

fn library() -> Result<Library, String> {
    let verbs = verbs_sys::Verbs::load().map_err(|error| error.to_string())?;
    let path = verbs.file.display().to_string();
    Ok(Library { name: "libibverbs".into(), version: verbs.version().into(), path })
}

pub struct VerbsProvider;

impl Provider for VerbsProvider {
    fn spec(&self) -> TransportSpec {
        TransportSpec {
            memories: vec![Memory::Host, Memory::Gpu],
            params: settings::declared(),
            capabilities: vec![
                Capability::Atomics,
                Capability::Rma,
                Capability::Signals,
                Capability::Messages,
            ],
            ..TransportSpec::new("verbs", "reliable connections on InfiniBand or RoCE")
        }
    }

    fn check_params(&self, session: &Session) -> Result<(), Skip> {
        let settings = Settings::read(session).map_err(Skip::refused)?;
        let memory = session.request.memory.unwrap_or(Memory::Host);
        ports::choose(session, &settings, memory).map(drop).map_err(Skip::refused)
    }

    fn open(
        &self,
        session: &mut Session,
        bytes: u64,
        memory: Memory,
    ) -> Result<Box<dyn Transport>, Skip> {
        let settings = Settings::read(session)?;
        let port = ports::choose(session, &settings, memory)?;
        session.record_library(library().map_err(Skip::waived)?);
        let is_named = settings.device.is_some();
        let depth = session.request.window.unwrap_or(0).clamp(*DEPTH.start(), *DEPTH.end());
        let endpoint = Rc::new(Endpoint::new(&session.world, port, settings, depth as u32));
        record_choices(session, &endpoint, is_named);

        session.run.choices.extend(memory::raise_limit());
        let answers = session.world.agree(Answers::new(&endpoint).map_err(Skip::from))?;
        let registered = register(session, &endpoint, bytes, memory);
        let (registered, buffer) = session.world.agree(registered.map_err(Skip::from))?;
        let own = |region: &Region| Remote { address: buffer.address(), key: region.remote_key };
        let places = [own(registered.region()), own(registered.for_signals()), answers.landmark()];
        let places = places.map(|place| (place.address, place.key));
        let offer = |places: [(u64, u32); 3]| {
            let [buffer, signals, landmark] = places.map(|(address, key)| Remote { address, key });
            Offer { buffer, signals, landmark }
        };
        let offers = session.world.share(&places).into_iter().map(offer).collect();
        let needs_atomics = session.needs(Capability::Atomics);
        let messages = session
            .needs(Capability::Messages)
            .then(|| VerbsMessages::new(endpoint.clone(), &registered).map_err(Skip::from));
        let messages = session.world.agree(messages.transpose())?;
        let verbs = Verbs::new(endpoint, answers, registered, offers, needs_atomics);
        // SAFETY: every PE has registered a buffer of one length, and keeps it while the transport lives.
        unsafe {
            let one_sided = HostTransport::boxed(verbs, buffer);
            let Some(messages) = messages else { return Ok(one_sided) };
            let both = TwoSided::boxed(messages, session.rank(), one_sided, None, None);
            session.world.agree(both.map_err(Skip::failed))
        }
    }

    fn library(&self) -> Option<(&'static str, Result<Library, String>)> {
        Some(("libibverbs", library()))
    }
}

fn register(
    session: &mut Session,
    endpoint: &Endpoint,
    bytes: u64,
    memory: Memory,
) -> Result<(Registered, Box<dyn Buffer>)> {
    let device = &endpoint.port.device;
    if memory == Memory::Gpu {
        let (region, buffer, how) = memory::on_gpu(device, session.cuda()?, bytes)?;
        session.run.choices.push(format!("chose {how} for the device's access to GPU memory"));
        return Ok((Registered::Gpu(region), Box::new(buffer)));
    }
    let pinned = Pinned::new(device, bytes)?;
    // SAFETY: the transport keeps the memory for as long as it uses the buffer.
    let buffer = unsafe { HostBuffer::new(pinned.start(), bytes) };
    // SAFETY: the region goes before the memory.
    let ordered = || unsafe { Region::ordered(device, buffer.address(), bytes) };
    let for_signals = session.needs(Capability::Signals).then(ordered).transpose();
    Ok((Registered::Host(for_signals.map_err(memory::explain)?, pinned), Box::new(buffer)))
}

fn record_choices(session: &mut Session, endpoint: &Endpoint, is_named: bool) {
    let ports = BTreeSet::from_iter(endpoint.addresses.iter().map(|address| address.port.as_str()));
    let ports = Vec::from_iter(ports).join(", ");
    if !is_named {
        session.run.choices.push(format!(
            "chose {ports}: the active port nearest to each PE; --param device overrides this"
        ));
    }
    let depth = endpoint.depth;
    if session.request.window.is_some_and(|window| window > depth.into()) {
        session.run.choices.push(format!(
            "chose send queues of {depth} requests: the rest of a larger window waits for room in them"
        ));
    }
}
