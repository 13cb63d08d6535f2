//! The open transport: a communicator for each group, and what NCCL did for each point.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use bench_defs::Capability;
use bench_defs::calls::Calls;
use bench_defs::messages::Streams;
use bench_defs::pairs::Pair;
use nccl_sys::profiler::{self, Choice};
use nccl_sys::{Communicator, Nccl};
use results::{Path, Point};

use super::calls::Caller;
use super::load::Load;
use super::log::{self, Connection, Log};
use super::messages;
use super::queue::Queue;
use crate::comm::Comm;
use crate::engine::Timing;
use crate::gpu::{CudaContext, Stream};
use crate::heartbeat;
use crate::memory::{Buffer, GpuBuffer};
use crate::session::Session;
use crate::skip::Skip;
use crate::transport::api::{Collectives, IssueMode, KnownPath, Messages, Transport};

/// The seconds that starting may take. NCCL loads its kernels, and looks at every device.
const START_UP: f64 = 60.0;

pub struct NcclTransport {
    /// Of a group that is not all PEs. Both go before their stream and buffer.
    group: Option<Joined>,
    world: Joined,
    pes: u32,
    library: Rc<Nccl>,
    stream: Stream,
    buffer: GpuBuffer,
    log: Option<Log>,
    load: Option<Load>,
    /// From keeping up the load, for the next call that can fail.
    fault: Result<()>,
    /// The flow of messages that this PE issued for the point in hand.
    sent: Option<Pair>,
    /// From the audit of the collective in hand.
    seen: Option<Seen>,
}

/// A communicator, and the connections that this PE has made for it.
struct Joined {
    communicator: Communicator,
    connections: BTreeSet<Connection>,
}

struct Seen {
    lanes: BTreeSet<String>,
    choice: Option<Choice>,
}

/// Collective.
fn join(library: &Rc<Nccl>, members: &Comm, stream: &Stream) -> Result<Joined, Skip> {
    let id = (members.rank() == 0).then(|| library.unique_id()).transpose();
    let id = members.broadcast(members.agree(id.map_err(Skip::waived))?).expect("rank 0 made it");
    members.agree(stream.context.make_current().map_err(Skip::failed))?;
    // SAFETY: the id is NCCL's own, and the transport drops its communicators before the stream.
    let join = || unsafe {
        Communicator::join(library, id, members.rank(), members.size(), stream.raw.cast())
    };
    let communicator = members.agree(heartbeat::expecting(START_UP, join).map_err(Skip::waived))?;
    Ok(Joined { communicator, connections: BTreeSet::new() })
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
        Ok(Self {
            group: None,
            world: join(&library, &session.world, &stream)?,
            pes: session.world.size(),
            library,
            stream,
            buffer,
            log,
            load: None,
            fault: Ok(()),
            sent: None,
            seen: None,
        })
    }

    fn queue(&self) -> Queue<'_> {
        Queue {
            communicator: &self.group.as_ref().unwrap_or(&self.world).communicator,
            stream: &self.stream,
            base: self.buffer.address(),
            len: self.buffer.bytes(),
        }
    }

    /// Those of the communicator in use, if the log is linkgauge's.
    fn connections(&mut self) -> Option<&BTreeSet<Connection>> {
        let connections = &mut self.group.as_mut().unwrap_or(&mut self.world).connections;
        connections.extend(self.log.as_mut()?.connections());
        Some(connections)
    }

    fn seen_of(&mut self, flow: Pair) -> Seen {
        let is_its_own = |made: &&Connection| made.ends == Some([flow.origin, flow.target]);
        let own = self.connections().into_iter().flatten().filter(is_its_own);
        Seen { lanes: own.map(|made| made.lane.clone()).collect(), choice: None }
    }

    /// As [`Load::go_on`].
    fn keep_up_load(&mut self, waits: bool) -> Result<bool> {
        let Some(mut load) = self.load.take() else { return Ok(false) };
        let goes_on = heartbeat::spinning(|| load.go_on(self.queue(), waits));
        self.load = Some(load);
        goes_on
    }
}

impl Messages for NcclTransport {
    fn run(&mut self, batch: &Streams, mode: IssueMode) -> Result<Timing> {
        if batch.unexpected {
            return Ok(Timing::default());
        }
        self.sent = batch.outgoing.map(|stream| stream.flow).or(self.sent);
        let timing = messages::run(self.queue(), batch, mode)?;
        self.load.iter_mut().for_each(|load| load.follow(batch));
        Ok(timing)
    }
}

impl Collectives for NcclTransport {
    fn run(&mut self, calls: &Calls, group: &Comm, mode: IssueMode) -> Result<Timing> {
        if group.size() < self.pes && self.group.is_none() {
            self.group = Some(join(&self.library, group, &self.stream)?);
        }
        let run = || Caller { queue: self.queue(), group, calls }.run(mode);
        if !calls.is_audit {
            return run();
        }
        let (timing, choice) = profiler::watch(run);
        let lane = |made: &Connection| made.lane.clone();
        let own = self.connections().map(|made| BTreeSet::from_iter(made.iter().map(lane)));
        // One member's lanes alone would hide a farther one of another's.
        let all: Option<Vec<_>> = group.share(&own).into_iter().collect();
        self.seen = Some(Seen { lanes: all.into_iter().flatten().flatten().collect(), choice });
        timing
    }
}

impl Transport for NcclTransport {
    fn buffer(&mut self) -> &mut dyn Buffer {
        &mut self.buffer
    }

    fn pair_up(&mut self, world: &Comm, flows: &[Pair]) {
        // The log does not say which communicator a line is of.
        self.connections();
        self.group = None;
        self.load = Load::among(world, flows);
    }

    fn connect(&mut self, _: u32) -> Result<()> {
        Ok(())
    }

    /// NCCL connects at the first call, so each point gets its path when it is over.
    fn path(&self, _: Capability) -> KnownPath {
        KnownPath::new(Path::Unknown, "NCCL")
    }

    fn collectives(&mut self) -> Option<&mut dyn Collectives> {
        Some(self)
    }

    fn messages(&mut self) -> Option<&mut dyn Messages> {
        Some(self)
    }

    fn synchronize(&mut self) -> Result<()> {
        std::mem::replace(&mut self.fault, Ok(()))?;
        while self.keep_up_load(false)? {}
        Ok(())
    }

    fn progress(&mut self) -> bool {
        self.keep_up_load(true).map_err(|error| self.fault = Err(error)).unwrap_or(false)
    }

    fn conclude(&mut self, point: &mut Point) {
        let of_messages = self.sent.take().map(|flow| self.seen_of(flow));
        let Some(Seen { lanes, choice }) = self.seen.take().or(of_messages) else { return };
        let mut known = KnownPath::new(log::path(&lanes), "NCCL");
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
    }

    fn close(self: Box<Self>, world: &Comm) {
        // No connection goes while another PE may still use it.
        world.barrier();
    }
}
