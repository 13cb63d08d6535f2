//! The benchmarks that make up each kind of trial, and what their points come to.

use std::collections::BTreeMap;
use std::time::Duration;

use bench_defs::request::{Memory, Pairs};
use bench_defs::size::MIB;
use bench_defs::{Op, Request};
use results::qualify::{Direction, Fault, FaultKind, GpuWork, PUT_BYTES, Rail, Reading};
use results::{Point, Status, text};

use crate::trials::round::{End, Log};
use crate::trials::{Part, Seat};

/// The indices of a pair's steps.
const SMALL_PUTS: usize = 0;
const LARGE_PUTS: usize = 1;
const ATOMICS: usize = 2;
const BANDWIDTH: usize = 3;

/// It fills one Ethernet frame, which no offload can merge with others.
const FRAME_BYTES: u64 = 1400;
/// So many times that is more than a jumbo frame, and too little to fill any queue.
const LARGE_FACTOR: u64 = 12;
/// In each of six samples, so that a loss of 1% shows.
const LARGE_ROUNDS: u64 = 30;
const LATENCY_BUDGET: Duration = Duration::from_millis(30);
const BANDWIDTH_BUDGET: Duration = Duration::from_millis(200);
/// With this, a point has only its least number of samples.
const NO_BUDGET: Duration = Duration::from_millis(1);
/// What a sample of the load takes alone. It dwarfs the pause for checking the data.
const LOAD_SAMPLE_SECONDS: f64 = 0.1;
const GPU_BYTES: u64 = 64 * MIB;

fn one_point(benchmark: &str, bytes: u64) -> Request {
    Request {
        benchmarks: vec![benchmark.into()],
        min_size: Some(bytes),
        max_size: Some(bytes),
        ..Request::default()
    }
}

fn counted(rounds: u64, request: Request) -> Request {
    Request { iters: Some(rounds), warmup_iters: Some(0), budget: Some(NO_BUDGET), ..request }
}

/// Those of a pair, in the order of their indices. Each goes both ways in turn.
pub fn of_pair() -> Vec<Request> {
    let timed = |budget, request| Request { budget: Some(budget), ..request };
    let large = Request {
        max_size: Some(FRAME_BYTES * LARGE_FACTOR),
        step: LARGE_FACTOR,
        ..one_point("put-lat", FRAME_BYTES)
    };
    let steps = [
        timed(LATENCY_BUDGET, one_point("put-lat", 8)),
        counted(LARGE_ROUNDS, large),
        timed(LATENCY_BUDGET, Request { ops: vec![Op::FetchAdd], ..one_point("atomic-lat", 8) }),
        timed(BANDWIDTH_BUDGET, one_point("put-bw", PUT_BYTES)),
    ];
    steps.map(|step| Request { pairs: Pairs::All, ..step }).into()
}

/// One way, for a flow that would reach `usual` GB/s alone.
pub fn of_load(usual: f64) -> Vec<Request> {
    let rounds = (usual * 1e9 * LOAD_SAMPLE_SECONDS / PUT_BYTES as f64).ceil();
    vec![counted(rounds as u64, one_point("put-bw", PUT_BYTES))]
}

/// `steps` as `host` is to carry them out on its device of `rail`.
pub fn on_rail(rail: &Rail, host: u32, seat: Seat, steps: &[Request]) -> Part {
    let device = rail.devices[&host].clone();
    let mut params = BTreeMap::new();
    let mut variables = BTreeMap::new();
    if rail.is_rdma {
        params.insert("device".into(), device);
    } else {
        variables.insert("UCX_NET_DEVICES".into(), device);
        variables.insert("UCX_TLS".into(), "tcp".into());
    }
    let step = |step: &Request| Request {
        transport: Some(rail.transport().into()),
        memory: Some(Memory::Host),
        params: params.clone(),
        ..step.clone()
    };
    Part { seat, steps: steps.iter().map(step).collect(), variables, ..Part::default() }
}

pub fn on_gpus(work: GpuWork) -> Part {
    let over = |transport: &str, request| Request { transport: Some(transport.into()), ..request };
    let (seat, step) = match work {
        GpuWork::Copies(ordinal) => (
            Seat::Alone,
            Request { gpus: Some(vec![ordinal]), ..one_point("host-copy", GPU_BYTES) },
        ),
        GpuWork::Routes(count) => {
            let all = Request { pairs: Pairs::All, ..one_point("put-bw", GPU_BYTES) };
            (Seat::Several(count), over("cuda-ipc", all))
        }
        GpuWork::Collective(count) => {
            (Seat::Several(count), over("nccl", one_point("allreduce", GPU_BYTES)))
        }
    };
    Part { seat, steps: vec![step], ..Part::default() }
}

/// A trial's end that was not a point's own stands among them as one.
pub fn gpu_points(log: Log) -> Option<Vec<Point>> {
    let end = match log.end {
        End::Void => return None,
        End::Finished => None,
        End::Refused(why) => Some(Point::default().waived(why)),
        End::Failed(why) | End::Stalled(why) => Some(Point::default().failed(why)),
    };
    Some(log.points.into_iter().map(|(_, point)| point).chain(end).collect())
}

/// Of a trial of [`of_pair`].
pub fn reading(log: &Log) -> Option<Reading> {
    let direction = |origin: u32| {
        let point = |wanted| {
            let mut points = log.points.iter().filter(|(_, point)| point.key.origin == origin);
            points.find(|(step, _)| *step == wanted).map(|(_, point)| point)
        };
        let value = |step| text::value(point(step)?);
        let quickest =
            |step| Some(value(step)?.min(*point(step)?.singles.as_ref()?.samples.first()?));
        Direction {
            bandwidth: value(BANDWIDTH),
            latency: value(SMALL_PUTS).map(|round_trip| round_trip / 2.0),
            quickest: quickest(SMALL_PUTS).map(|round_trip| round_trip / 2.0),
            atomic: quickest(ATOMICS),
            packets: log.sent[origin as usize].get(LARGE_PUTS).copied().unwrap_or_default(),
        }
    };
    let kind = |step| match step {
        SMALL_PUTS => FaultKind::Unreachable,
        LARGE_PUTS => FaultKind::BlackHole,
        _ => FaultKind::Broken,
    };
    (log.end != End::Void)
        .then(|| Reading { directions: [0, 1].map(direction), fault: fault(log, kind) })
}

/// Of a trial of [`of_load`]: all its bytes over all their time.
pub fn loaded_rate(log: &Log) -> Result<f64, Option<Fault>> {
    match (fault(log, |_| FaultKind::Broken), &log.points[..]) {
        (None, [(_, point)]) if log.end == End::Finished => {
            Ok(point.samples.len() as f64
                / point.samples.iter().map(|rate| rate.recip()).sum::<f64>())
        }
        (fault, _) => Err(fault),
    }
}

/// `kind` gives that of a failure in each step.
fn fault(log: &Log, kind: impl Fn(usize) -> FaultKind) -> Option<Fault> {
    let is_excused = |step, point: &Point| step == ATOMICS && point.status == Status::Waived;
    let mut points = log.points.iter().filter(|(step, point)| !is_excused(*step, point));
    if let Some((step, point)) = points.find(|(_, point)| text::value(point).is_none()) {
        let kind = match point.wrong_data {
            true => FaultKind::WrongData,
            false if log.has_begun => kind(*step),
            false => FaultKind::Unavailable,
        };
        return Some(Fault { kind, reason: point.reason.clone().unwrap_or_default() });
    }
    match &log.end {
        End::Void | End::Finished => None,
        End::Refused(why) => Some(Fault { kind: FaultKind::Unavailable, reason: why.clone() }),
        End::Failed(why) | End::Stalled(why) => {
            Some(Fault { kind: kind(log.step()), reason: why.clone() })
        }
    }
}
