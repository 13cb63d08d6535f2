//! One operation on one stage of pairs, from the smallest size to the largest.

use bench_defs::pairs::Pair;
use bench_defs::request::Traffic;
use bench_defs::{Op, Transport, size};
use results::protocol::{Event, Phase};
use results::{Path, Point, Settings};

use super::Series;
use super::atomic::AtomicScript;
use super::stage::Stage;
use super::transfer::TransferScript;
use super::trial::{RemoteTrial, Script};
use crate::engine::{self, Work};
use crate::pulse;
use crate::session::Session;
use crate::transport::{Kind, Link, Route};

pub struct Sweep<'a> {
    pub session: &'a Session,
    pub stage: &'a Stage,
    pub transport: Transport,
    pub link: &'a mut dyn Link,
    /// By the rank of the origin.
    pub routes: &'a [Option<Result<Route, String>>],
    /// For every point. Only rank 0 has them.
    pub warnings: &'a [String],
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
            session
                .world
                .gather(&point)
                .into_iter()
                .flatten()
                .for_each(|point| self.deliver(point));

            let slow = round.is_some_and(|seconds| seconds > session.request.budget.as_secs_f64());
            let rest = &sizes[index + 1..];
            if session.request.may_stop_early() && !rest.is_empty() && session.world.any(slow) {
                return self.stop_early(size, rest);
            }
        }
    }

    /// Why this PE's own flow must be waived.
    fn own_obstacle(&self) -> Option<String> {
        if let Err(unreachable) = self.routes[self.session.rank() as usize].as_ref()? {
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

    fn point(&self, pair: Pair, size: u64) -> Point {
        let route =
            self.routes[pair.origin as usize].clone().and_then(Result::ok).unwrap_or_default();
        Point {
            path: route.path,
            path_detail: route.detail,
            ..self.series.point(self.session, pair, size)
        }
    }

    fn deliver(&self, mut point: Point) {
        if !self.session.done_points.contains(&point.key) {
            point.warnings.extend_from_slice(self.warnings);
            self.session.tell(Event::Point(Box::new(point)));
        }
    }

    fn script(&self, size: u64) -> Box<dyn Script> {
        let (request, Series { benchmark, op }) = (&self.session.request, self.series);
        let Some(op) = op else {
            return Box::new(TransferScript::new(
                request,
                benchmark,
                size,
                self.origins_per_target(),
            ));
        };
        let (width, contend, latency) = (request.width, request.contend, benchmark.entry().latency);
        Box::new(AtomicScript { op, width, size, contend, latency, ordered: self.is_ordered(op) })
    }

    /// Takes this PE's part. The origin of a pair gets its point, and the seconds of its quickest round.
    fn measure(&mut self, size: u64, issues: bool, salt: u64) -> Option<(Point, f64)> {
        let (stage, me, request) = (self.stage, self.session.rank(), &self.session.request);
        let (crew, pair, script) = (stage.crew(issues)?, stage.own_pair()?, self.script(size));
        let mut point = self.point(pair, size);
        let on_network = point.path == Path::Network;

        let one_way = script.work();
        // A latency under `--bidir` is still that of one operation.
        let ways = if one_way.latency { 1 } else { stage.flows_of(pair).count() as u64 };
        let work = Work {
            bytes: one_way.bytes * ways,
            operations: one_way.operations.map(|operations| operations * ways),
            // The round trip that ends a batch must be a small part of it.
            samples_per_budget: if on_network && !one_way.latency {
                10
            } else {
                one_way.samples_per_budget
            },
            ..one_way
        };
        let lead_in = on_network && !self.transport.is_gpu();
        let mut trial = RemoteTrial {
            me,
            stage,
            link: &mut *self.link,
            script: script.as_ref(),
            salt,
            lead_in,
            seconds_per_byte: 0.0,
        };
        let outcome = engine::measure(&crew, &mut trial, work, request);
        self.link.conclude(&mut point);
        Some(match outcome.transpose().filter(|_| issues && pair.origin == me)? {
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
