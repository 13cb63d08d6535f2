//! One operation on one stage of pairs, from the smallest size to the largest.

use bench_defs::pairs::Pair;
use bench_defs::request::Traffic;
use bench_defs::{Op, Transport, size};
use results::protocol::{Event, Phase};
use results::{Point, Settings};

use super::Series;
use super::cautions::Cautions;
use super::plan::{Plan, routed};
use super::shared_link::hold_to_what_was_moved;
use super::stage::Stage;
use super::survey::Survey;
use crate::pulse;
use crate::session::Session;
use crate::transport::{Kind, Link};

pub struct Sweep<'a> {
    pub session: &'a Session,
    pub stage: &'a Stage,
    pub transport: Transport,
    pub link: &'a mut dyn Link,
    pub survey: &'a Survey,
    pub cautions: &'a Cautions,
    pub series: Series,
}

impl Sweep<'_> {
    /// Collective. `salt` counts the points of the job.
    pub fn run(mut self, salt: &mut u64) {
        let (session, stage) = (self.session, self.stage);
        let obstacles = session.world.share(&self.own_obstacle());
        let waiver =
            |pair| stage.flows_of(pair).find_map(|flow| obstacles[flow.origin as usize].clone());
        let issues = stage.outgoing().is_some() && stage.own_pair().and_then(waiver).is_none();
        let sizes = session.request.sizes(self.series.benchmark);

        for (index, &size) in sizes.iter().enumerate() {
            let (waived, begun): (Vec<_>, Vec<_>) =
                self.due(size).into_iter().partition(|&(pair, _)| waiver(pair).is_some());
            waived.into_iter().for_each(|(pair, point)| {
                self.deliver(point.waived(waiver(pair).unwrap_or_default()))
            });
            if begun.is_empty() {
                continue;
            }
            session.tell(Event::Begin(begun.into_iter().map(|(_, point)| point).collect()));
            // Nobody starts before rank 0's launcher has been told what a crash would interrupt.
            session.world.barrier();
            *salt += 1;
            let (point, round) = self.measure(size, issues, *salt).unzip();
            pulse::enter(Phase::Gathering);
            let mut points: Vec<Point> =
                session.world.gather(&point).into_iter().flatten().collect();
            hold_to_what_was_moved(&mut points, |rank| session.places[rank as usize].host);
            points.into_iter().for_each(|point| self.deliver(point));

            let slow = round.is_some_and(|seconds| seconds > session.request.budget.as_secs_f64());
            let rest = &sizes[index + 1..];
            if session.request.may_stop_early() && !rest.is_empty() && session.world.any(slow) {
                return self.stop_early(size, rest);
            }
        }
    }

    /// Why this PE's own flow must be waived.
    fn own_obstacle(&self) -> Option<String> {
        if let Err(unreachable) = self.survey.connections[self.session.rank() as usize].as_ref()? {
            return Some(unreachable.clone());
        }
        if self.series.op == Some(Op::CompareSwap) && !self.is_ordered(Op::CompareSwap) {
            return Some(
                "every compare must succeed, which cannot be when threads or PEs race for a word"
                    .into(),
            );
        }
        self.link.obstacle(
            self.series
                .op
                .map_or(Kind::Transfer, |op| Kind::Atomic(op, self.session.request.width)),
        )
    }

    fn origins_per_target(&self) -> u64 {
        if self.session.request.traffic == Traffic::Incast {
            self.stage.pairs.len() as u64
        } else {
            1
        }
    }

    fn is_ordered(&self, op: Op) -> bool {
        let streams = !self.series.benchmark.entry().latency;
        self.origins_per_target() == 1
            && (!streams || self.link.keeps_order(op, self.session.request.contend))
    }

    /// The points of `size` that an earlier start of the job has not dealt with.
    fn due(&self, size: u64) -> Vec<(Pair, Point)> {
        let points = self.stage.pairs.iter().map(|&pair| (pair, self.point(pair, size)));
        points.filter(|(_, point)| !self.session.done_points.contains(&point.key)).collect()
    }

    /// With the path that the library gives.
    fn point(&self, pair: Pair, size: u64) -> Point {
        let point = self.series.point(self.session, pair, size);
        match self.survey.of(pair) {
            Some(connection) => routed(point, connection.route.clone()),
            None => point,
        }
    }

    fn deliver(&self, mut point: Point) {
        if self.session.rank() == 0 && !self.session.done_points.contains(&point.key) {
            self.cautions.add_to(&mut point, self.session);
            self.session.tell(Event::Point(Box::new(point)));
        }
    }

    /// Takes this PE's part. The origin of a pair gets its point, and the seconds of its quickest round.
    fn measure(&mut self, size: u64, issues: bool, salt: u64) -> Option<(Point, f64)> {
        let Self { session, stage, transport, survey, series, .. } = *self;
        let pair = stage.own_pair()?;
        let origins = self.origins_per_target();
        let ordered = series.op.is_some_and(|op| self.is_ordered(op));
        let link = &mut *self.link;
        let plan = Plan { session, stage, transport, survey, series, size, origins, ordered, salt };
        let (point, outcome) = plan.measure(link, issues, series.point(session, pair, size));
        if pair.origin != session.rank() {
            return None;
        }
        Some(match outcome.transpose()? {
            Ok(measurement) => (measurement.describe(point), measurement.best_round()),
            // It may have failed in the audit, whose settings are not those of the point.
            Err(fault) => (Point { settings: Settings::default(), ..point }.failed(fault), 0.0),
        })
    }

    fn stop_early(&self, reached: u64, rest: &[u64]) {
        let dropped = rest.iter().flat_map(|&size| self.due(size)).map(|(_, point)| point.key);
        self.session.tell(Event::Dropped(dropped.collect()));
        self.session.tell(Event::Note(format!(
            "{} {} stops at {}, where one round outlasts the budget of {} ms; --max-size runs larger sizes",
            self.series.benchmark,
            self.series.op_name(),
            size::format(reached),
            self.session.request.budget.as_millis(),
        )));
    }
}
