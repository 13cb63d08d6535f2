//! The benchmarks and check suites that run within one PE, on its own GPU.

mod async_copy;
mod buffer;
mod host_copy;
mod memset;
mod pe;
mod prefetch;
mod rig;
mod task;
mod turns;

use std::rc::Rc;

use bench_defs::{Benchmark, Suite};
use results::{Case, Point, Status};

pub use self::host_copy::gdrcopy::library as gdrcopy_library;
use self::pe::Pe;
use self::turns::{Schedule, Task};
use crate::gpu::{self, Context};
use crate::session::{Refusal, Session};

/// The name of the one case that stands for a suite that cannot run at all.
const WHOLE_SUITE: &str = "all";

#[derive(Default)]
pub struct Plan {
    /// One for each benchmark, so that no PE starts the next while another measures its GPU.
    points: Vec<Schedule<Point>>,
    cases: Vec<Schedule<Case>>,
}

/// Collective. Nothing is allocated or measured yet.
pub fn plan(session: &mut Session) -> Result<Plan, Refusal> {
    let (mut benchmarks, suites) =
        (session.request.benchmarks.clone(), session.request.suites.clone());
    benchmarks.retain(|benchmark| !benchmark.is_remote());
    let mut plan = Plan::default();
    if benchmarks.is_empty() && suites.is_empty() {
        return Ok(plan);
    }
    let pe = session.world.agree(equip(session)).map_err(Refusal)?;
    if pe.is_ok()
        && (benchmarks.contains(&Benchmark::HostCopy) || suites.contains(&Suite::HostCopy))
    {
        gdrcopy_library().into_iter().for_each(|library| session.record_library(library));
    }
    // A reason is given once for each host.
    let reasons = session.world.share(&(session.here().host, pe.as_ref().err().cloned()));
    let (earlier, mine) = (&reasons[..session.rank() as usize], &reasons[session.rank() as usize]);
    let waiver = mine.1.as_ref().filter(|_| !earlier.contains(mine));

    for benchmark in benchmarks {
        let tasks = pe.as_ref().map_or(Ok(Vec::new()), |pe| points(pe, benchmark));
        let mut tasks = session.world.agree(tasks).map_err(Refusal)?;
        let point = pe::bare_point(session.rank(), benchmark, "all".into());
        tasks.extend(waiver.map(|reason| settled(point.waived(reason))));
        plan.points.push(Schedule::new(session, tasks));
    }
    for suite in suites {
        let mut tasks = pe.as_ref().map_or(Vec::new(), |pe| cases(pe, suite));
        let (name, rank, status) = (WHOLE_SUITE.into(), session.rank(), Status::Waived);
        let case = Case { suite, name, rank, status, reason: waiver.cloned(), seconds: 0.0 };
        tasks.extend(waiver.map(|_| settled(case)));
        plan.cases.push(Schedule::new(session, tasks));
    }
    Ok(plan)
}

/// The PE, or why its work is waived. The outer error refuses the request.
fn equip(session: &Session) -> Result<Result<Rc<Pe>, String>, String> {
    let device = match &session.gpu {
        Ok(device) => device,
        Err(reason) => return Ok(Err(reason.clone())),
    };
    match gpu::toolchain(device, false) {
        Err(kernels::Error::Missing(reason)) => return Ok(Err(reason)),
        found => found.map_err(|error| error.to_string())?,
    };
    // A GPU in exclusive mode goes to whoever comes first, and `prefetch` is about to visit them all.
    // An error will come again, and fail the points.
    if turns::turn_on_gpu(session) == 0 {
        let _ = Context::of(device);
    }
    Ok(Ok(Rc::new(Pe::new(session, device))))
}

fn settled<T>(item: T) -> Task<T> {
    Task { item, work: Box::new(|item| item) }
}

/// This PE's points of `benchmark`, or why the request must be refused.
fn points(pe: &Rc<Pe>, benchmark: Benchmark) -> Result<Vec<Task<Point>>, String> {
    let tasks = match benchmark {
        Benchmark::Prefetch => prefetch::plan(pe)?,
        Benchmark::Memset => memset::plan(pe),
        Benchmark::HostCopy => host_copy::plan(pe),
        Benchmark::AsyncCopy => async_copy::plan(pe),
        remote => unreachable!("{remote} runs between PEs"),
    };
    Ok(tasks.into_iter().map(|task| task.on(pe.clone())).collect())
}

/// This PE's cases of `suite`.
fn cases(pe: &Rc<Pe>, suite: Suite) -> Vec<Task<Case>> {
    let checks = match suite {
        Suite::Prefetch => prefetch::checks::all(pe),
        Suite::Memset => memset::checks(pe),
        Suite::HostCopy => host_copy::checks(pe),
        Suite::AsyncCopy => async_copy::checks(pe),
    };
    checks.into_iter().map(|check| check.on(pe.clone(), suite)).collect()
}

impl Plan {
    pub fn len(&self) -> u64 {
        self.points.iter().map(Schedule::len).chain(self.cases.iter().map(Schedule::len)).sum()
    }

    pub fn run(self, session: &Session) {
        self.points.into_iter().for_each(|schedule| schedule.run(session));
        self.cases.into_iter().for_each(|schedule| schedule.run(session));
    }
}
