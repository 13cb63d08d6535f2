//! One step of a job: rank 0 announces what begins, the PEs do it, and rank 0 gathers what came of it.

use results::protocol::{Event, Phase};
use results::{Case, Point};

use crate::comm::Message;
use crate::heartbeat;
use crate::session::Session;

/// A point or a case.
pub trait Item: Clone + Message {
    fn begun(items: Vec<Self>) -> Event;
    fn finished(self) -> Event;
}

impl Item for Point {
    fn begun(points: Vec<Self>) -> Event {
        Event::Begin(points)
    }

    fn finished(self) -> Event {
        Event::Point(Box::new(self))
    }
}

impl Item for Case {
    fn begun(cases: Vec<Self>) -> Event {
        Event::BeginCases(cases)
    }

    fn finished(self) -> Event {
        Event::Case(self)
    }
}

/// Collective. `begun` is what this PE is about to work on, and is reported as failed if a worker
/// dies meanwhile. Rank 0 gets what every PE's `work` gave.
pub fn step<T: Item>(
    session: &Session,
    begun: Option<T>,
    work: impl FnOnce() -> Option<T>,
) -> Vec<T> {
    let gather = |item: Option<T>| session.world.gather(&item).into_iter().flatten().collect();
    session.tell(T::begun(gather(begun)));
    // Nobody starts before rank 0's launcher has been told what a crash would interrupt.
    session.world.barrier();
    heartbeat::enter(Phase::WarmUp);
    let finished = work();
    heartbeat::enter(Phase::Gathering);
    gather(finished)
}
