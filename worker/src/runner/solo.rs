//! Work within one PE. PEs that share a GPU take turns, since they would otherwise measure each other.

use std::time::Instant;

use bench_defs::Spec;
use results::protocol::Phase;
use results::{Case, Key, Point, Status};

use super::method::Measuring;
use super::step::{Item, step};
use crate::benchmark::{Benchmark, Check, Config};
use crate::heartbeat;
use crate::pair_set::PairSet;
use crate::session::Session;
use crate::skip::{Kind, Skip};

/// The name of the one point or case that stands for a benchmark or suite that cannot run at all.
pub const ALL: &str = "all";

struct Task<T> {
    item: T,
    work: Work<T>,
}

/// Turns an item into the finished one.
type Work<T> = Box<dyn FnOnce(&Session, T) -> T>;

/// The tasks of one benchmark or suite, so that no PE starts the next while another measures its GPU.
pub struct Schedule<T> {
    tasks: Vec<Task<T>>,
    /// For each PE, its turn on its GPU and the number of its tasks.
    loads: Vec<(usize, usize)>,
}

/// Collective: `listed`, or else `stand_in` on the first PE of each host that has that reason.
fn or_stand_in<T>(
    session: &Session,
    listed: Result<Vec<T>, Skip>,
    stand_in: impl FnOnce(Skip) -> T,
) -> Result<Vec<T>, Skip> {
    let skip = listed.as_ref().err().cloned();
    session
        .world
        .agree(skip.clone().filter(|skip| skip.kind == Kind::Refused).map_or(Ok(()), Err))?;
    let skips = session.world.share(&(session.here().host, skip));
    let (earlier, rest) = skips.split_at(session.rank() as usize);
    let is_new = !earlier.contains(&rest[0]);
    Ok(listed.unwrap_or_else(|skip| is_new.then(|| stand_in(skip)).into_iter().collect()))
}

/// Collective.
pub fn points(
    session: &Session,
    spec: &Spec,
    configs: Result<Vec<Config>, Skip>,
) -> Result<Schedule<Point>, Skip> {
    let task = |config: Config| {
        let mut item = Point { transport: "cuda".into(), ..config.point.clone() };
        item.key.origin = session.rank();
        item.key.target = session.rank();
        let work = move |session: &Session, point| {
            let set = PairSet::alone(session.rank());
            let measuring = Measuring { session, set: &set, config: &config, paths: None, salt: 0 };
            measuring.measure(point, true).0
        };
        Task { item, work: Box::new(work) }
    };
    let configs = or_stand_in(session, configs, |skip| stand_in(spec, skip))?;
    let tasks = configs.into_iter().map(task);
    Ok(Schedule::new(session, tasks.filter(|task| !session.done_points.contains(&task.item.key))))
}

/// The point of a benchmark that cannot list its own.
pub fn stand_in(spec: &Spec, skip: Skip) -> Config {
    let key = Key { benchmark: spec.name.clone(), op: ALL.into(), ..Key::default() };
    Config::skipped(Point { key, ..Point::default() }, skip)
}

/// Collective.
pub fn cases(session: &Session, benchmark: &dyn Benchmark) -> Result<Schedule<Case>, Skip> {
    let suite = benchmark.spec().name;
    let rank = session.rank();
    let is_wanted = |Check { name, .. }: &Check| {
        let matches = |filter: &String| format!("{suite}/{name}").contains(filter);
        (name == ALL || session.request.filter.as_ref().is_none_or(matches))
            && !session.done_cases.contains(&(suite.clone(), name.clone(), rank))
    };
    let task = |Check { name, remark, test }| {
        let work = move |session: &Session, case| {
            heartbeat::enter(Phase::Timing);
            let start = Instant::now();
            let (status, reason) = match test.and_then(|test| Ok(test(session)?)) {
                Ok(()) => (Status::Ok, remark.map(String::from)),
                Err(skip) => (skip.status(), Some(skip.reason)),
            };
            Case { status, reason, seconds: start.elapsed().as_secs_f64(), ..case }
        };
        let suite = suite.clone();
        let item = Case { suite, name, rank, status: Status::Failed, reason: None, seconds: 0.0 };
        Task { item, work: Box::new(work) }
    };
    let stand_in = |skip| Check { name: ALL.into(), remark: None, test: Err(skip) };
    let checks = or_stand_in(session, benchmark.checks(session), stand_in)?;
    Ok(Schedule::new(session, checks.into_iter().filter(is_wanted).map(task)))
}

impl<T: Item> Schedule<T> {
    /// Collective.
    fn new(session: &Session, tasks: impl Iterator<Item = Task<T>>) -> Self {
        let tasks: Vec<_> = tasks.collect();
        Self { loads: session.world.share(&(session.turn_on_gpu(), tasks.len())), tasks }
    }

    pub fn len(&self) -> u64 {
        self.loads.iter().map(|&(_, tasks)| tasks as u64).sum()
    }

    /// Collective.
    pub fn run(self, session: &Session) {
        let mut tasks = self.tasks.into_iter();
        for turn in 0..=self.loads.iter().map(|&(turn, _)| turn).max().unwrap_or(0) {
            let steps =
                self.loads.iter().filter(|load| load.0 == turn).map(|&(_, tasks)| tasks).max();
            for _ in 0..steps.unwrap_or(0) {
                let task = if turn == session.turn_on_gpu() { tasks.next() } else { None };
                let begun = task.as_ref().map(|task| task.item.clone());
                let work = || task.map(|Task { item, work }| work(session, item));
                step(session, begun, work)
                    .into_iter()
                    .for_each(|item| session.tell(item.finished()));
            }
        }
    }
}
