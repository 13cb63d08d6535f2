//! Runs each PE's own tasks in step with the others', and gathers what comes of them to rank 0.
//! PEs that share a GPU take turns, since they would otherwise measure each other.

use results::protocol::{Event, Phase};
use results::{Case, Point};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pulse;
use crate::session::Session;

/// One point or case of one PE. To measure a point, its work calls `engine::measure` with `Crew::alone()`.
pub struct Task<T> {
    /// What is known beforehand. It is reported as failed if the worker dies during the work.
    pub item: T,
    /// Turns `item` into the finished one. Tasks run in order, and each is dropped when it has run.
    pub work: Box<dyn FnOnce(T) -> T>,
}

pub trait Item: Clone + Serialize + DeserializeOwned {
    /// False for what an earlier start of the job has dealt with, or a filter leaves out.
    fn is_wanted(&self, session: &Session) -> bool;
    fn begun(items: Vec<Self>) -> Event;
    fn finished(self) -> Event;
}

impl Item for Point {
    fn is_wanted(&self, session: &Session) -> bool {
        !session.done_points.contains(&self.key)
    }

    fn begun(points: Vec<Self>) -> Event {
        Event::Begin(points)
    }

    fn finished(self) -> Event {
        Event::Point(Box::new(self))
    }
}

impl Item for Case {
    fn is_wanted(&self, session: &Session) -> bool {
        let matches = |filter: &String| format!("{}/{}", self.suite, self.name).contains(filter);
        (self.name == super::WHOLE_SUITE || session.request.filter.as_ref().is_none_or(matches))
            && !session.done_cases.contains(&(self.suite, self.name.clone(), self.rank))
    }

    fn begun(cases: Vec<Self>) -> Event {
        Event::BeginCases(cases)
    }

    fn finished(self) -> Event {
        Event::Case(self)
    }
}

/// How many PEs come before this one on its GPU.
pub fn turn_on_gpu(session: &Session) -> usize {
    let earlier = &session.places[..session.rank() as usize];
    earlier.iter().filter(|place| place.shares_gpu_with(session.here())).count()
}

pub struct Schedule<T> {
    tasks: Vec<Task<T>>,
    /// For each PE, its turn on its GPU and the number of its tasks.
    loads: Vec<(usize, usize)>,
}

impl<T: Item> Schedule<T> {
    /// Collective.
    pub fn new(session: &Session, mut tasks: Vec<Task<T>>) -> Self {
        tasks.retain(|task| task.item.is_wanted(session));
        Self { loads: session.world.share(&(turn_on_gpu(session), tasks.len())), tasks }
    }

    pub fn len(&self) -> u64 {
        self.loads.iter().map(|&(_, tasks)| tasks as u64).sum()
    }

    /// Collective.
    pub fn run(self, session: &Session) {
        let (my_turn, _) = self.loads[session.rank() as usize];
        let mut tasks = self.tasks.into_iter();
        for turn in 0..=self.loads.iter().map(|&(turn, _)| turn).max().unwrap_or(0) {
            let steps =
                self.loads.iter().filter(|load| load.0 == turn).map(|&(_, tasks)| tasks).max();
            for _ in 0..steps.unwrap_or(0) {
                step(session, if turn == my_turn { tasks.next() } else { None });
            }
        }
    }
}

fn step<T: Item>(session: &Session, task: Option<Task<T>>) {
    let gather = |item: Option<T>| session.world.gather(&item).into_iter().flatten();
    session.tell(T::begun(gather(task.as_ref().map(|task| task.item.clone())).collect()));
    // Nobody starts before rank 0's launcher has been told what a crash would interrupt.
    session.world.barrier();
    pulse::enter(Phase::Timing);
    let item = task.map(|task| (task.work)(task.item));
    pulse::enter(Phase::Gathering);
    gather(item).for_each(|item| session.tell(item.finished()));
}
