//! A cluster that answers the real planner with made-up figures.

use std::collections::HashMap;

use bench_defs::pairs::Pair;
use linkgauge_results::health::{Counter, Health, Packets, WiredGpu};
use linkgauge_results::qualification::Qualification;
use linkgauge_results::qualify::{
    Cluster, Direction, Expectations, Fault, FaultKind, GpuWork, Host, Rail, Reading, Tally,
    Wishes, pass,
};
use linkgauge_results::setup::{HostSetup, Nic};
use linkgauge_results::{Key, Point, Report, Status};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// What a sound link of 200 Gbit/s carries, in GB/s.
pub const RATE: f64 = 24.0;

#[derive(Clone, Default)]
pub struct Node {
    /// The shares of its rate that it lacks.
    pub slow_out: f64,
    pub slow_in: f64,
    /// Microseconds.
    pub delay: f64,
    pub is_lossy: bool,
    /// With the chance that a trial has it.
    pub fault: Option<(FaultKind, f64)>,
    /// The round from which it no longer answers.
    pub dies: Option<u32>,
    pub leaf: usize,
    /// For each GPU, the GB/s of its copies.
    pub gpus: Vec<f64>,
    /// The number of times that its next copies fail.
    pub gpu_failures: u32,
    /// Unless it is saturated, it grows by its value with each reading.
    pub counter: Option<Counter>,
    /// What its kernel shows besides `nic0`.
    pub setup: HostSetup,
    /// The rounds in which nothing reaches it.
    pub outages: Vec<u32>,
}

pub struct Simulated {
    pub nodes: Vec<Node>,
    /// The GB/s from each leaf to the spine, and back.
    pub uplink: f64,
    pub has_topology: bool,
    /// Under load, the first flow never ends.
    pub jams: bool,
    pub is_rdma: bool,
    /// The share of its rate that the link between two hosts has. With 0 it is dead.
    pub links: HashMap<[u32; 2], f64>,
    /// From this round on, all rates are multiplied by this.
    pub drift: (u32, f64),
    /// The standard deviation of every figure, as a share of it.
    pub noise: f64,
    pub expectations: Expectations,
    pub rounds: u32,
    /// The round from which the run is being ended.
    pub stops: u32,
    readings: u64,
    random: StdRng,
}

impl Simulated {
    /// Sound hosts on one switch, with 3% of noise.
    pub fn new(hosts: usize, seed: u64) -> Self {
        Self {
            nodes: vec![Node::default(); hosts],
            uplink: f64::INFINITY,
            has_topology: false,
            jams: false,
            is_rdma: false,
            links: HashMap::new(),
            drift: (0, 1.0),
            noise: 0.03,
            expectations: Expectations { bandwidth: None, latency: None, tolerance: 0.1 },
            rounds: 0,
            stops: u32::MAX,
            readings: 0,
            random: StdRng::seed_from_u64(seed),
        }
    }

    pub fn slow_down(&mut self, host: usize, share: f64) {
        self.nodes[host].slow_out = share;
        self.nodes[host].slow_in = share;
    }

    /// Makes one host in 50 a fifth slower: both ways, in sending or in receiving. Gives their names.
    pub fn plant(&mut self) -> Vec<String> {
        let count = self.nodes.len();
        let mut chosen = rand::seq::index::sample(&mut self.random, count, count / 50).into_vec();
        chosen.sort_unstable();
        for (turn, &host) in chosen.iter().enumerate() {
            self.nodes[host].slow_out = if turn % 3 == 2 { 0.0 } else { 0.2 };
            self.nodes[host].slow_in = if turn % 3 == 1 { 0.0 } else { 0.2 };
        }
        chosen.into_iter().map(name).collect()
    }

    pub fn add_pass(&mut self, tally: &mut Tally, number: u64) -> linkgauge_results::Run {
        let host = |(index, node): (usize, &Node)| Host {
            name: name(index),
            switch: self.has_topology.then(|| format!("leaf{}", node.leaf)),
        };
        let hosts = Vec::from_iter(self.nodes.iter().enumerate().map(host));
        let wishes = Wishes { expectations: self.expectations, devices: Vec::new() };
        let (judged, run) = pass(self, &hosts, &wishes, number);
        tally.add(judged, 60.0 * number as f64, true);
        run
    }

    pub fn report(&mut self) -> Report {
        let mut tally = Tally::default();
        let run = self.add_pass(&mut tally, 0);
        let (judged, points) = tally.finish();
        Report {
            complete: true,
            run,
            points,
            qualification: Some(judged.into()),
            ..Report::default()
        }
    }

    pub fn qualify(&mut self) -> Qualification {
        *self.report().qualification.unwrap()
    }

    /// Normally distributed.
    fn noisy(&mut self, figure: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.random.random::<f64>()).ln()).sqrt();
        let angle = std::f64::consts::TAU * self.random.random::<f64>();
        figure * (1.0 + self.noise * radius * angle.cos())
    }

    fn link(&self, pair: Pair) -> f64 {
        let ends = [pair.origin.min(pair.target), pair.origin.max(pair.target)];
        self.links.get(&ends).copied().unwrap_or(1.0)
    }

    /// Of `flows` that run together.
    fn rates(&mut self, flows: &[Pair]) -> Vec<f64> {
        let nodes = |flow: &Pair| [flow.origin, flow.target].map(|host| &self.nodes[host as usize]);
        let mut crossing: HashMap<(usize, bool), f64> = HashMap::new();
        for [from, to] in flows.iter().map(nodes).filter(|[from, to]| from.leaf != to.leaf) {
            *crossing.entry((from.leaf, true)).or_default() += 1.0;
            *crossing.entry((to.leaf, false)).or_default() += 1.0;
        }
        let drift = if self.rounds >= self.drift.0 { self.drift.1 } else { 1.0 };
        let rate = |flow: &Pair| {
            let [from, to] = nodes(flow);
            let own = RATE * drift * self.link(*flow) * (1.0 - from.slow_out.max(to.slow_in));
            if from.leaf == to.leaf {
                return own;
            }
            own.min(self.uplink / crossing[&(from.leaf, true)].max(crossing[&(to.leaf, false)]))
        };
        let rates = Vec::from_iter(flows.iter().map(rate));
        rates.into_iter().map(|rate| self.noisy(rate)).collect()
    }

    fn fault(&mut self, pair: Pair) -> Option<Fault> {
        let of_hosts = [pair.origin, pair.target].map(|host| self.nodes[host as usize].fault);
        let is_out = |host: u32| self.nodes[host as usize].outages.contains(&self.rounds);
        let is_dead = self.link(pair) == 0.0 || is_out(pair.origin) || is_out(pair.target);
        let dead = is_dead.then_some((FaultKind::Unreachable, 1.0));
        let mut possible = of_hosts.into_iter().chain([dead]).flatten();
        let (kind, _) = possible.find(|&(_, chance)| self.random.random_bool(chance))?;
        Some(Fault { kind, reason: "made up".into() })
    }

    fn is_void(&self, pair: Pair) -> bool {
        self.is_stopped() || self.loss_of(pair.origin).or(self.loss_of(pair.target)).is_some()
    }
}

pub fn name(host: usize) -> String {
    format!("n{host:05}")
}

impl Cluster for Simulated {
    fn examine(&mut self) -> Vec<Result<Health, String>> {
        self.readings += 1;
        let nic = Nic {
            name: "nic0".into(),
            kind: if self.is_rdma { "InfiniBand" } else { Nic::ETHERNET }.into(),
            gbit_per_second: Some(200.0),
            driver: Some("made-up".into()),
            addressed: true,
            ..Nic::default()
        };
        let health = |node: &Node| {
            let gpu = WiredGpu { pcie: Some((5, 16)), ..WiredGpu::default() };
            let times = |c: &Counter| if c.is_saturated { 1 } else { self.readings };
            let grown = |c: &Counter| Counter { value: c.value * times(c), ..c.clone() };
            Ok(Health {
                setup: HostSetup {
                    nics: [&node.setup.nics[..], std::slice::from_ref(&nic)].concat(),
                    ..node.setup.clone()
                },
                interfaces: vec![nic.name.clone()],
                gpus: Some(vec![gpu; node.gpus.len()])
                    .filter(|all| !all.is_empty())
                    .ok_or("none".into()),
                counters: node.counter.iter().map(grown).collect(),
            })
        };
        self.nodes.iter().map(health).collect()
    }

    fn measure(&mut self, _: &Rail, pairs: &[Pair]) -> Vec<Option<Reading>> {
        self.rounds += 1;
        let mut busy = Vec::from_iter(pairs.iter().flat_map(|pair| [pair.origin, pair.target]));
        busy.sort_unstable();
        assert!(busy.is_sorted_by(|a, b| a < b), "a host is in two of {pairs:?}");
        let out = self.rates(pairs);
        let back = self.rates(&Vec::from_iter(pairs.iter().map(|pair| pair.reversed())));
        let reading = |((&pair, out), back): ((&Pair, f64), f64)| {
            if let Some(fault) = self.fault(pair) {
                return Reading { fault: Some(fault), ..Reading::default() };
            }
            let [one, other] = [pair.origin, pair.target].map(|host| &self.nodes[host as usize]);
            let packets = Packets {
                sent: 5000,
                resent: 100 * u64::from(one.is_lossy || other.is_lossy),
                needless: 0,
            };
            let time = 2.0 + one.delay + other.delay;
            let direction = |rate| Direction {
                bandwidth: Some(rate),
                latency: Some(self.noisy(time)),
                quickest: Some(self.noisy(0.9 * time)),
                atomic: Some(self.noisy(2.0 * time)),
                packets,
            };
            Reading { directions: [out, back].map(direction), fault: None }
        };
        let readings = Vec::from_iter(pairs.iter().zip(out).zip(back).map(reading));
        pairs
            .iter()
            .zip(readings)
            .map(|(&pair, one)| (!self.is_void(pair)).then_some(one))
            .collect()
    }

    fn load(&mut self, _: &Rail, flows: &[Pair], _: f64) -> Vec<Result<f64, Option<Fault>>> {
        self.rounds += 1;
        let rates = self.rates(flows);
        let outcome = |(&flow, rate): (&Pair, f64)| match self.fault(flow) {
            _ if self.is_void(flow) => Err(None),
            None if self.jams && flow == flows[0] => {
                Err(Some(Fault { kind: FaultKind::Broken, reason: "made up".into() }))
            }
            None => Ok(rate),
            fault => Err(fault),
        };
        flows.iter().zip(rates).map(outcome).collect()
    }

    /// Copies have their rate, and the rest is waived.
    fn measure_gpus(&mut self, work: GpuWork, hosts: &[u32]) -> Vec<Option<Vec<Point>>> {
        let point = |&host: &u32| {
            let GpuWork::Copies(ordinal) = work else { return Point::default().waived("made up") };
            let key = Key {
                op: "pinned".into(),
                memory: Some("device".into()),
                source: Some("host".into()),
                ..Key::default()
            };
            let node = &mut self.nodes[host as usize];
            if node.gpu_failures > 0 {
                node.gpu_failures -= 1;
                return Point { key, status: Status::Failed, ..Point::default() };
            }
            let value = Some(node.gpus[ordinal as usize]);
            Point { key, value, status: Status::Ok, ..Point::default() }
        };
        hosts.iter().map(point).map(|point| Some(vec![point])).collect()
    }

    fn loss_of(&self, host: u32) -> Option<String> {
        self.nodes[host as usize].dies.filter(|&round| self.rounds >= round).map(|_| "died".into())
    }

    fn is_stopped(&self) -> bool {
        self.rounds >= self.stops
    }
}
