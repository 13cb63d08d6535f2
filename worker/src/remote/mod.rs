//! The benchmarks between PEs: for each stage of pairs and each operation, a sweep over sizes.

mod atomic;
mod cautions;
pub mod layout;
mod plan;
mod shared_link;
mod stage;
mod survey;
mod sweep;
mod transfer;
mod trial;

use bench_defs::catalogue::Family;
use bench_defs::pairs::{self, Pair};
use bench_defs::transfers::Direction;
use bench_defs::{Benchmark, Op, Request};
use results::protocol::{Event, Phase};
use results::{Key, Point, Unit};

use self::cautions::Cautions;
use self::stage::Stage;
use self::survey::Survey;
use self::sweep::Sweep;
use crate::pulse;
use crate::session::{Refusal, Session};
use crate::transport::{self, Open, OpenError};

pub struct Plan {
    open: Result<Open, OpenError>,
    len: u64,
}

/// One sweep's worth of points. `op` is `None` for transfers.
#[derive(Clone, Copy)]
struct Series {
    benchmark: Benchmark,
    op: Option<Op>,
}

/// Collective: opens the transport. `None` if no benchmark needs one.
pub fn plan(session: &mut Session) -> Result<Option<Plan>, Refusal> {
    let Some((bytes, largest)) = layout::largest(&session.request, session.world.size()) else {
        return Ok(None);
    };
    if session.world.size() < 2 {
        return Err(Refusal(format!(
            "{largest} needs at least two PEs, and this job has one; start it with -np 2"
        )));
    }
    let open = match transport::open(session, bytes, largest) {
        Err(OpenError::TooLarge(text)) => return Err(Refusal(text)),
        open => open,
    };
    let transport = open.as_ref().ok().map(|open| open.transport).or(session.request.transport);
    session.run.transport = transport.map(|transport| transport.to_string());
    for note in open.iter().flat_map(|open| cautions::idle_flags(&session.request, open.transport))
    {
        session.tell(Event::Note(note));
    }
    // Only rank 0 needs the count, and all pairs of many PEs take a while.
    let len = if session.rank() == 0 { all_points(session).count() as u64 } else { 0 };
    Ok(Some(Plan { open, len }))
}

impl Plan {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Collective.
    pub fn run(self, session: &Session) {
        let Open { transport, mut link, allocation_seconds } = match self.open {
            Ok(open) => open,
            Err(error) => return report_unopened(session, &error),
        };
        let memory =
            session.heap_memory.unwrap_or(transport::memory_of(transport, &session.request));
        let mut cautions = Cautions::gather(session, transport);
        let mut salt = 0;
        for benchmark in benchmarks(&session.request) {
            for pairs in stages(session) {
                pulse::enter(Phase::SetUp);
                let stage = Stage::assemble(session, pairs, transport.is_gpu());
                let survey = Survey::take(session, &stage, link.as_mut(), benchmark, memory);
                cautions.enter(session, &stage);
                for series in series(&session.request, benchmark) {
                    let link = link.as_mut();
                    Sweep {
                        session,
                        stage: &stage,
                        transport,
                        link,
                        survey: &survey,
                        cautions: &cautions,
                        series,
                    }
                    .run(&mut salt);
                }
            }
        }
        pulse::enter(Phase::ShutDown);
        pulse::expecting(allocation_seconds, || link.close(&session.world));
    }
}

fn report_unopened(session: &Session, error: &OpenError) {
    for point in all_points(session).take_while(|_| session.rank() == 0) {
        session.tell(Event::Point(Box::new(match error {
            OpenError::Unavailable(reason) => point.waived(reason),
            OpenError::Broken(reason) | OpenError::TooLarge(reason) => point.failed(reason),
        })));
    }
}

fn benchmarks(request: &Request) -> impl Iterator<Item = Benchmark> {
    request.benchmarks.iter().copied().filter(|benchmark| benchmark.is_remote())
}

fn stages(session: &Session) -> impl Iterator<Item = Vec<Pair>> + use<> {
    let Request { pairs, traffic, bidir, .. } = session.request;
    pairs::stages(pairs, traffic, bidir, session.world.size())
}

fn series(request: &Request, benchmark: Benchmark) -> Vec<Series> {
    match benchmark.entry().family {
        Family::Atomic => {
            request.ops.iter().map(|&op| Series { benchmark, op: Some(op) }).collect()
        }
        _ => vec![Series { benchmark, op: None }],
    }
}

/// Every point that this start of the job has to deliver.
fn all_points(session: &Session) -> impl Iterator<Item = Point> {
    let request = &session.request;
    let all_series = benchmarks(request).flat_map(|benchmark| series(request, benchmark));
    let sized = all_series.flat_map(|series| {
        request.sizes(series.benchmark).into_iter().map(move |size| (series, size))
    });
    let points = sized.flat_map(move |(series, size)| {
        stages(session).flatten().map(move |pair| series.point(session, pair, size))
    });
    points.filter(|point| !session.done_points.contains(&point.key)).inspect(|_| pulse::tick())
}

impl Series {
    fn op_name(self) -> String {
        let transfer =
            if transfer::direction(self.benchmark) == Direction::Put { "put" } else { "get" };
        self.op.map_or(transfer.into(), |op| op.to_string())
    }

    /// The point before anything is known of its path or outcome.
    fn point(self, session: &Session, pair: Pair, size_bytes: u64) -> Point {
        let (request, transport) = (&session.request, session.run.transport.as_deref());
        let memory = transport
            .and_then(|name| name.parse().ok())
            .map(|named| transport::memory_of(named, request));
        let latency = self.benchmark.entry().latency;
        let key = Key {
            benchmark: self.benchmark.to_string(),
            op: self.op_name(),
            size_bytes,
            origin: pair.origin,
            target: pair.target,
            width_bits: self.op.map(|_| request.width.bits()),
            contend: request.contend && self.op.is_some(),
            bidir: request.bidir,
            traffic: request.traffic,
            memory: session
                .heap_memory
                .or(memory)
                .or(request.memory)
                .map(|memory| memory.to_string()),
            ..Key::default()
        };
        let unit = if latency { Unit::Microseconds } else { Unit::GigabytesPerSecond };
        Point { key, transport: transport.unwrap_or("auto").into(), unit, ..Point::default() }
    }
}
