//! The open transport: a communicator for each group, and what NCCL did for each point.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
use bench_defs::Capability;
use bench_defs::calls::Calls;
use bench_defs::pairs::Pair;
use nccl_sys::profiler::{self, Choice};
use nccl_sys::{Communicator, Nccl};
use results::{Path, Point};

use super::calls::Caller;
use super::log::{self, Log};
use crate::comm::Comm;
use crate::engine::Timing;
use crate::gpu::{CudaContext, Stream, TIME_SLICES};
use crate::heartbeat;
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::{Collectives, IssueMode, KnownPath, Transport};

/// The seconds that starting may take. NCCL loads its kernels, and looks at every device.
const START_UP: f64 = 60.0;

pub struct NcclTransport {
    /// Of a group that is not all PEs. Both go before their stream and buffer.
    group: Option<Communicator>,
    world: Communicator,
    pes: u32,
    library: Rc<Nccl>,
    stream: Stream,
    buffer: GpuBuffer,
    log: Option<Log>,
    shares_gpu: bool,
    /// From the audit of the point in hand.
    seen: Option<Seen>,
}

struct Seen {
    lanes: BTreeSet<String>,
    choice: Option<Choice>,
    any_shares_gpu: bool,
}

/// Collective.
fn join(library: &Rc<Nccl>, members: &Comm, stream: &Stream) -> Result<Communicator, Skip> {
    let id = (members.rank() == 0).then(|| library.unique_id()).transpose();
    let id = members.broadcast(members.agree(id.map_err(Skip::waived))?).expect("rank 0 made it");
    members.agree(stream.context.make_current().map_err(Skip::failed))?;
    // SAFETY: the id is NCCL's own, and the transport drops its communicators before the stream.
    let join = || unsafe {
        Communicator::join(library, id, members.rank(), members.size(), stream.raw.cast())
    };
    members.agree(heartbeat::expecting(START_UP, join).map_err(Skip::waived))
}

impl NcclTransport {
    /// Collective.
    pub fn join(
        session: &Session,
        library: Rc<Nccl>,
        context: CudaContext,
        buffer: GpuBuffer,
        log: Option<Log>,
    ) -> Result<Self, Skip> {
        let stream = session.world.agree(Stream::new(context).map_err(Skip::failed))?;
        let world = join(&library, &session.world, &stream)?;
        let on_this_gpu =
            session.on_this_host().filter(|place| place.shares_gpu_with(session.here()));
        let shares_gpu = on_this_gpu.count() > 1;
        let pes = session.world.size();
        Ok(Self { group: None, world, pes, library, stream, buffer, log, shares_gpu, seen: None })
    }
}

impl Collectives for NcclTransport {
    fn run(&mut self, calls: &Calls, group: &Comm, mode: IssueMode) -> Result<Timing> {
        let is_of_group = (calls.rank, calls.ranks) == (group.rank(), group.size());
        ensure!(
            is_of_group && calls.fits(self.buffer.bytes()),
            "{calls:?} does not fit the buffer or the group"
        );
        if group.size() < self.pes && self.group.is_none() {
            self.group = Some(join(&self.library, group, &self.stream)?);
        }
        let communicator = self.group.as_ref().unwrap_or(&self.world);
        let caller = Caller {
            communicator,
            stream: &self.stream,
            group,
            calls,
            base: self.buffer.address(),
        };
        // SAFETY: the calls fit the buffer.
        let run = || unsafe { caller.run(mode) };
        if !calls.is_audit {
            return run();
        }
        let (timing, choice) = profiler::watch(run);
        let lanes = self.log.as_mut().and_then(|log| log.lanes().ok());
        let all = group.share(&(lanes, self.shares_gpu));
        let any_shares_gpu = all.iter().any(|&(_, shares_gpu)| shares_gpu);
        // One member's lanes alone would hide a farther one of another's.
        let lanes: Option<Vec<_>> = all.into_iter().map(|(lanes, _)| lanes).collect();
        let lanes = lanes.into_iter().flatten().flatten().collect();
        self.seen = Some(Seen { lanes, choice, any_shares_gpu });
        timing
    }
}

impl Transport for NcclTransport {
    fn buffer(&mut self) -> &mut dyn Buffer {
        &mut self.buffer
    }

    fn pair_up(&mut self, _: &Comm, _: &[Pair]) {
        self.group = None;
    }

    fn connect(&mut self, _: u32) -> Result<()> {
        Ok(())
    }

    /// NCCL connects at a collective's first call, so each point gets its path when it is over.
    fn path(&self, _: Capability) -> KnownPath {
        KnownPath::new(Path::Unknown, "NCCL")
    }

    fn collectives(&mut self) -> Option<&mut dyn Collectives> {
        Some(self)
    }

    fn conclude(&mut self, point: &mut Point) {
        let Some(Seen { lanes, choice, any_shares_gpu }) = self.seen.take() else { return };
        let path = if any_shares_gpu { Path::SameGpu } else { log::path(&lanes) };
        let mut known = KnownPath::new(path, "NCCL");
        known.route.lanes = lanes.into_iter().collect();
        if let Some(Choice { algorithm, protocol, channels }) = choice {
            known.route.library = format!("NCCL ({algorithm}, {protocol})");
            let facts = [
                ("algorithm", algorithm),
                ("protocol", protocol),
                ("channels", channels.to_string()),
            ];
            known.route.connection = facts.map(|(name, value)| (name.into(), value)).into();
        }
        *point = known.describe(std::mem::take(point));
        point.warnings.extend(any_shares_gpu.then(|| TIME_SLICES.into()));
    }

    fn close(self: Box<Self>, world: &Comm) {
        // No connection goes while another PE may still use it.
        world.barrier();
    }
}
