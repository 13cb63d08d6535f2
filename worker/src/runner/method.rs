//! One point: sees which path it takes, fits the method to that path, and measures it.

use bench_defs::request::{Cache, Memory};
use results::{Path, Point, Settings, Unit};

use super::balance::{self, Alone};
use super::survey::Survey;
use crate::benchmark::Config;
use crate::context::{Context, Method, Windows};
use crate::engine::{self, Fixture, Measurement, Pacing, Participants, Work};
use crate::pair_set::PairSet;
use crate::session::Session;
use crate::skip::Skip;

/// Fewer and longer than elsewhere, since a network's rate varies from moment to moment.
const NETWORK_SAMPLES_PER_BUDGET: u32 = 10;
/// More and shorter than elsewhere, since a kernel is timed by the GPU and runs very evenly.
const GPU_SAMPLES_PER_BUDGET: u32 = 75;
/// Where a sample only adds up short batches, it is short too, so that most samples escape interrupts.
const FRESH_DATA_SAMPLES_PER_BUDGET: u32 = 120;
/// Flows that share a link get uneven parts of it within a window, which even out over several.
const WINDOWS_TOGETHER: u64 = 6;
const WINDOWS_BALANCED: u64 = 3;
/// A sample of this much dwarfs the burst that a shaped link lets through.
const STEADY_BYTES: u64 = bench_defs::size::MIB;
/// Smaller operations are mostly headers, so their payload stays under the link's rate anyway.
const FILLS_A_LINK: u64 = 512;

pub struct Measuring<'a> {
    pub session: &'a Session,
    pub set: &'a PairSet,
    pub config: &'a Config,
    /// `None` within one PE.
    pub paths: Option<&'a Survey<'a>>,
    pub salt: u64,
}

impl Measuring<'_> {
    /// Collective among the members of the set; one whose point is not `wanted` only keeps step.
    /// Gives `point` with its outcome, and the seconds of its quickest round.
    pub fn measure(&self, mut point: Point, wanted: bool) -> (Point, f64) {
        let participants = self.set.participants(wanted);
        let mut method = Method::default();
        if let Some(survey) = self.paths {
            let cx = self.context(Method::default());
            let mut fixture = self.prepare(&cx).ok().filter(|_| wanted);
            let (path, on_network) = survey.trace(&cx, fixture.as_mut().map(|f| f.as_mut() as _));
            let work = fixture.map(|fixture| fixture.work());
            point = path.describe(point);
            method = self.method(survey, on_network);
            self.share_the_link(&participants, &mut method, work);
        }
        let (mut point, measurement) = self.run(point, &participants, method);
        let timers = self.session.gpus.get().into_iter().flatten();
        point.warnings.extend(timers.flat_map(|gpus| gpus.take_warnings()));
        (point, measurement.map_or(0.0, |measurement| measurement.best_round()))
    }

    fn context(&self, method: Method) -> Context<'_> {
        Context {
            session: self.session,
            set: self.set,
            open: self.paths.map(|survey| survey.open),
            method,
            latency: self.config.point.unit == Unit::Microseconds,
            area_bytes: self.config.area_bytes,
            salt: self.salt,
            history: Default::default(),
        }
    }

    fn prepare<'b>(&self, cx: &'b Context<'b>) -> Result<Box<dyn Fixture + 'b>, Skip> {
        let prepare = self.config.prepare.as_ref().map_err(Skip::clone)?;
        Ok(prepare(cx)?)
    }

    /// What suits the paths, where the flows of the origins in `seen_on_network` were seen there.
    fn method(&self, survey: &Survey, seen_on_network: Vec<u32>) -> Method {
        let host = |rank| self.session.placement(rank).host;
        let has_cpu_caches = !survey.open.spec.runs_on_gpu && survey.open.memory == Memory::Host;
        let mut method = Method::default();
        for flow in &self.set.flows {
            if seen_on_network.contains(&flow.origin) || host(flow.origin) != host(flow.target) {
                method.on_network.push(flow.origin);
            } else if has_cpu_caches && self.session.request.cache == Cache::Target {
                method.in_targets_cache.push(flow.origin);
            }
        }
        method
    }

    /// Chooses the windows of flows that run together on a network, unless the user has.
    fn share_the_link(&self, participants: &Participants, method: &mut Method, work: Option<Work>) {
        let request = &self.session.request;
        let on_gpu = self.paths.is_some_and(|survey| survey.open.spec.runs_on_gpu);
        if !participants.together
            || method.on_network.is_empty()
            || request.window.is_some()
            || on_gpu
        {
            return;
        }
        let comm = self.set.comm.as_ref().expect("only members measure");
        let is_a_rate = self.config.point.unit != Unit::Microseconds;
        if !(request.bidir && is_a_rate && comm.any(work.is_some_and(fills_a_link))) {
            method.windows = Windows::Several(WINDOWS_TOGETHER);
            return;
        }
        let pair = self.set.own_pair().expect("only members measure");
        let mut mine = None;
        for origin in [pair.origin, pair.target] {
            let leads = participants.leads && origin == self.session.rank();
            let alone =
                Participants { leads, reverse: None, together: false, ..participants.clone() };
            // A fault that is real will show again when both directions run.
            let (point, measurement) = self.run(Point::default(), &alone, method.clone());
            if let Some((measurement, window)) = measurement.zip(point.settings.window) {
                mine = Some(Alone { seconds_per_round: measurement.usual_round(), window });
            }
        }
        let all = comm.share(&mine);
        let most = work.map_or(1, |work| work.window_rounds);
        let mut windows = vec![most; all.len()];
        for flow in &self.set.flows {
            let [own, other] = [flow.origin, flow.target].map(|rank| self.set.index(rank));
            if let Some((alone, reverse)) = all[own].zip(all[other]) {
                windows[own] = balance::window(alone, reverse, most);
            }
        }
        method.windows = Windows::Balanced(windows);
    }

    fn pacing(&self, cx: &Context, participants: &Participants, work: &mut Work) -> Pacing {
        let mut pacing = Pacing::new(cx.latency, self.config.budget);
        let Some(survey) = self.paths else { return pacing };
        pacing.tunes = survey.open.spec.runs_on_gpu;
        pacing.round_trip = survey.round_trip(self.session.rank());
        if !cx.method.on_network.contains(&self.session.rank()) {
            if survey.open.spec.runs_on_gpu {
                pacing.samples_per_budget = GPU_SAMPLES_PER_BUDGET;
            } else if work.rounds_per_reset.is_some() {
                pacing.samples_per_budget = FRESH_DATA_SAMPLES_PER_BUDGET;
            }
            return pacing;
        }
        if fills_a_link(*work) {
            pacing.steady_rounds = STEADY_BYTES / work.bytes;
        }
        if !cx.latency {
            pacing.samples_per_budget = NETWORK_SAMPLES_PER_BUDGET;
        }
        if participants.together {
            pacing.windows = WINDOWS_TOGETHER;
        }
        if let Windows::Balanced(windows) = &cx.method.windows {
            // Only whole windows keep the two directions in step.
            work.window_rounds = windows[participants.own];
            pacing.round_trip = f64::INFINITY;
            pacing.windows = WINDOWS_BALANCED;
        }
        pacing
    }

    fn run(
        &self,
        mut point: Point,
        participants: &Participants,
        method: Method,
    ) -> (Point, Option<Measurement>) {
        let cx = self.context(method);
        let mut fixture = self.prepare(&cx);
        let mut work = fixture.as_ref().map_or(Work::new(1), |fixture| fixture.work());
        let pacing = self.pacing(&cx, participants, &mut work);
        let own =
            fixture.as_mut().map(|fixture| fixture.as_mut() as _).map_err(|skip| skip.clone());
        let outcome = engine::measure(participants, &cx, own, work, pacing, &self.session.request);
        if let Ok(mut transport) = cx.transport() {
            transport.conclude(&mut point);
        }
        let (measurement, fixture) = match (outcome, fixture) {
            (Ok(Some(measurement)), Ok(fixture)) => (measurement, fixture),
            // It may have failed in the audit, whose settings are not those of the point.
            (Err(skip), _) => {
                return (skip.mark(Point { settings: Settings::default(), ..point }), None);
            }
            _ => return (point, None),
        };
        let window = cx.history.borrow().last.as_ref().and_then(|last| last.window());
        point.settings.window = window.map(|window| window.min(measurement.batch_operations()));
        let in_targets_cache =
            cx.cache(self.session.rank()) == Cache::Target && work.rounds_per_reset.is_some();
        point.settings.cache = match point.path {
            _ if in_targets_cache => Some(Cache::Target),
            Path::SharedMemory => Some(Cache::Origin),
            _ => None,
        };
        let mut point = measurement.describe(point);
        fixture.annotate(&mut point);
        (point, Some(measurement))
    }
}

fn fills_a_link(work: Work) -> bool {
    work.bytes / work.operations.unwrap_or(1).max(1) >= FILLS_A_LINK
}
