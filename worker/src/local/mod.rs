//! The benchmarks and check suites that run within one PE, on its own GPU.

mod turns;

use bench_defs::{Benchmark, Suite};
use results::{Case, Point};

use self::turns::{Schedule, Task};
use crate::session::{Refusal, Session};

pub struct Plan {
    points: Schedule<Point>,
    cases: Schedule<Case>,
}

/// Collective. Nothing is allocated or measured yet.
pub fn plan(session: &mut Session) -> Result<Plan, Refusal> {
    let benchmarks = session.request.benchmarks.iter().filter(|benchmark| !benchmark.is_remote());
    let points: Result<Vec<_>, String> =
        benchmarks.map(|&benchmark| points(session, benchmark)).collect();
    let points = session.world.agree(points).map_err(Refusal)?.into_iter().flatten().collect();
    let cases = session.request.suites.iter().flat_map(|&suite| cases(session, suite)).collect();
    Ok(Plan { points: Schedule::new(session, points), cases: Schedule::new(session, cases) })
}

/// This PE's points of `benchmark`, or why the request must be refused.
fn points(_session: &Session, _benchmark: Benchmark) -> Result<Vec<Task<Point>>, String> {
    Ok(Vec::new())
}

/// This PE's cases of `suite`.
fn cases(_session: &Session, _suite: Suite) -> Vec<Task<Case>> {
    Vec::new()
}

impl Plan {
    pub fn len(&self) -> u64 {
        self.points.len() + self.cases.len()
    }

    pub fn run(self, session: &Session) {
        self.points.run(session);
        self.cases.run(session);
    }
}
