//! One point of a stage: sees which path it takes, and fits the method to that path.

use bench_defs::pairs::Pair;
use bench_defs::request::{Cache, Memory};
use bench_defs::{Transport, transfers};
use results::protocol::Phase;
use results::{Path, Point};

use super::Series;
use super::atomic::AtomicScript;
use super::stage::Stage;
use super::survey::Survey;
use super::transfer::{self, Alone, FILLS_A_LINK, TransferScript, Windows};
use super::trial::{History, RemoteTrial, Script};
use crate::engine::{self, Crew, Measurement, Work};
use crate::pulse;
use crate::session::Session;
use crate::transport::{self, Link, Pace, Route};

/// Fewer and longer than elsewhere, since a network's rate varies from moment to moment.
const NETWORK_SAMPLES_PER_BUDGET: u32 = 10;
/// Flows that share a link get uneven parts of it within a window, which even out over several.
const WINDOWS_TOGETHER: u64 = 6;

pub struct Plan<'a> {
    pub session: &'a Session,
    pub stage: &'a Stage,
    pub transport: Transport,
    pub survey: &'a Survey,
    pub series: Series,
    pub size: u64,
    /// Of each target.
    pub origins: u64,
    /// Whether the atomics on one word take effect in a known order.
    pub ordered: bool,
    pub salt: u64,
}

/// How the stage's flows go about it. All members come to the same one.
#[derive(Clone)]
struct Method {
    /// By seat: whether the member's flow goes over a network.
    on_network: Vec<bool>,
    /// By seat.
    caches: Vec<Cache>,
    windows: Windows,
}

type Outcome = Result<Option<Measurement>, String>;

impl Plan<'_> {
    /// Collective within the stage. Adds the path and the settings to `point`.
    pub fn measure(&self, link: &mut dyn Link, issues: bool, point: Point) -> (Point, Outcome) {
        pulse::enter(Phase::WarmUp);
        let (route, mut method) = self.trace(link, issues);
        let crew = self.stage.crew(issues).expect("only members measure");
        let may_choose = self.session.request.window.is_none() && !self.transport.is_gpu();
        if crew.together && may_choose && method.on_network.contains(&true) {
            let balanced = self.balanced_windows(link, issues, &method);
            method.windows = balanced.map_or(Windows::Several(WINDOWS_TOGETHER), Windows::Balanced);
        }
        let (outcome, window) = self.run(link, &crew, &method);

        let cache = method.caches[self.own_seat()];
        let has_a_cache = cache == Cache::Target || route.path == Path::SharedMemory;
        let mut point = routed(point, route);
        link.conclude(&mut point);
        point.settings.window = window;
        point.settings.cache = has_a_cache.then_some(cache);
        (point, outcome)
    }

    fn own_seat(&self) -> usize {
        self.stage.seat(self.session.rank())
    }

    fn is_within_a_host(&self, flow: Pair) -> bool {
        let host = |rank: u32| self.session.places[rank as usize].host;
        host(flow.origin) == host(flow.target)
    }

    /// The route of this PE's flow, and the method that suits everyone's.
    fn trace(&self, link: &mut dyn Link, issues: bool) -> (Route, Method) {
        let members = self.stage.members.len();
        let mut method = Method {
            on_network: vec![false; members],
            caches: vec![Cache::Origin; members],
            windows: Windows::Full,
        };
        let pace = if self.series.benchmark.entry().latency { Pace::Serial } else { Pace::Stream };
        let script = self.script(link, &method);
        let flow = self.stage.outgoing().filter(|_| issues);
        let work = flow.map(|flow| (script.trace(self.stage, flow), pace));
        let (route, seen_on_network) = self.survey.trace(self.session, self.stage, link, work);

        let request = &self.session.request;
        let cpus_own_the_data = !self.transport.is_gpu()
            && transport::memory_of(self.transport, request) == Memory::Host;
        for &flow in &self.stage.flows {
            let seat = self.stage.seat(flow.origin);
            method.on_network[seat] = seen_on_network[seat] || !self.is_within_a_host(flow);
            if cpus_own_the_data && !method.on_network[seat] {
                method.caches[seat] = request.cache;
            }
        }
        if self.series.op.is_some() {
            self.agree_on_cache(&mut method.caches);
        }
        (route, method)
    }

    /// Gives this PE the target's cache only if all the flows that it checks or joins have it: their
    /// atomics hit the same words.
    fn agree_on_cache(&self, caches: &mut [Cache]) {
        let pair = self.stage.own_pair().expect("only members measure");
        let related = self.stage.incoming(pair.target).into_iter().chain(self.stage.flows_of(pair));
        let mut related = related.map(|flow| caches[self.stage.seat(flow.origin)]);
        let all_have_it = related.all(|cache| cache == Cache::Target);
        caches[self.own_seat()] = if all_have_it { Cache::Target } else { Cache::Origin };
    }

    /// Under `--bidir`, measures each direction of transfers that can fill a link alone, and gives
    /// each member's window.
    fn balanced_windows(
        &self,
        link: &mut dyn Link,
        issues: bool,
        method: &Method,
    ) -> Option<Vec<u64>> {
        let is_a_rate_of_transfers =
            self.series.op.is_none() && !self.series.benchmark.entry().latency;
        if !(self.session.request.bidir && is_a_rate_of_transfers && self.size >= FILLS_A_LINK) {
            return None;
        }
        let pair = self.stage.own_pair().expect("only members measure");
        let mut mine = None;
        for origin in [pair.origin, pair.target] {
            let crew = self.stage.crew(issues && origin == self.session.rank());
            let crew = Crew { reverse: None, together: false, ..crew.expect("it is a member") };
            // A fault that is real will show again when both directions run.
            if let (Ok(Some(measurement)), Some(window)) = self.run(link, &crew, method) {
                mine = Some((measurement.usual_round(), window));
            }
        }
        let all = self.stage.team.as_ref().expect("it is a member").share(&mine);
        let alone = |rank: u32| {
            let (seconds_per_round, window) = all[self.stage.seat(rank)]?;
            Some(Alone { seconds_per_round, window })
        };
        let most = transfers::window(None, self.size, 1);
        let mut windows = vec![most; all.len()];
        for flow in &self.stage.flows {
            if let Some((own, other)) = alone(flow.origin).zip(alone(flow.target)) {
                windows[self.stage.seat(flow.origin)] = transfer::balanced_window(own, other, most);
            }
        }
        Some(windows)
    }

    fn script(&self, link: &dyn Link, method: &Method) -> Box<dyn Script> {
        let request = &self.session.request;
        let Series { benchmark, op } = self.series;
        let cache = method.caches[self.own_seat()];
        let Some(op) = op else {
            let mut script = TransferScript::new(request, benchmark, self.size, self.origins);
            script.caches = method.caches.clone();
            script.own_cache = cache;
            script.windows = method.windows.clone();
            return Box::new(script);
        };
        Box::new(AtomicScript {
            op,
            width: request.width,
            size: self.size,
            contend: request.contend,
            latency: benchmark.entry().latency,
            ordered: self.ordered,
            cache,
            window: link.atomics_window(),
        })
    }

    fn work(&self, script: &dyn Script, crew: &Crew, method: &Method) -> Work {
        let mut work = script.work();
        let connection = self.stage.outgoing().and_then(|flow| self.survey.of(flow));
        work.round_trip = connection.map_or(0.0, |connection| connection.round_trip);
        if !method.on_network[self.own_seat()] {
            return Work { steady_rounds: 0, ..work };
        }
        if !work.latency {
            work.samples_per_budget = NETWORK_SAMPLES_PER_BUDGET;
        }
        if crew.together {
            work.windows = WINDOWS_TOGETHER;
        }
        if let Windows::Balanced(by_seat) = &method.windows {
            // Only whole windows keep the two directions in step.
            work.window_rounds = by_seat[self.own_seat()];
            work.round_trip = f64::INFINITY;
            work.windows = 3;
        }
        work
    }

    /// The outcome, and the operations that were in flight.
    fn run(&self, link: &mut dyn Link, crew: &Crew, method: &Method) -> (Outcome, Option<u64>) {
        let script = self.script(link, method);
        let work = self.work(script.as_ref(), crew, method);
        let mut trial = RemoteTrial {
            me: self.session.rank(),
            stage: self.stage,
            link,
            script: script.as_ref(),
            salt: self.salt,
            lead_in: method.on_network[self.own_seat()],
            stays_awake: method.caches.contains(&Cache::Target),
            history: History::default(),
        };
        let outcome = engine::measure(crew, &mut trial, work, &self.session.request);
        let issued =
            outcome.as_ref().ok().and_then(Option::as_ref).map(Measurement::batch_operations);
        let window = trial.history.window.zip(issued).map(|(window, issued)| window.min(issued));
        (outcome, window)
    }
}

pub fn routed(point: Point, route: Route) -> Point {
    let path_detail = route.evidence.to_string();
    Point { path: route.path, path_detail, route: Some(Box::new(route.evidence)), ..point }
}
