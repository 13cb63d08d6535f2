//! A simulated cluster, in which the PEs of a host share its one port.

use bench_defs::pairs::{self, Pair};
use bench_defs::request::{Pairs, Request, Traffic};
use linkgauge_results::analysis::analyse;
use linkgauge_results::{Finding, Flow, Point, Report};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::made_up::{link, report_on};

#[derive(Clone, Copy)]
pub struct Cluster {
    pub hosts: u32,
    pub per_host: u32,
    pub pairs: Pairs,
    pub traffic: Traffic,
    pub bidir: bool,
    /// The standard deviation of a rate's logarithm, which no interval shows.
    pub noise: f64,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            hosts: 4,
            per_host: 1,
            pairs: Pairs::All,
            traffic: Traffic::Alone,
            bidir: false,
            noise: 0.0,
        }
    }
}

impl Cluster {
    /// `share` gives the part of the full rate that goes from one host to another.
    pub fn run(&self, seed: u64, share: impl Fn(u32, u32) -> f64) -> Report {
        let mut random = StdRng::seed_from_u64(seed);
        let pes = self.hosts * self.per_host;
        let hosts = |pair: &Pair| (pair.origin / self.per_host, pair.target / self.per_host);
        let back = |pair: &Pair| Pair { origin: pair.target, target: pair.origin };
        let mut points = Vec::new();
        let Self { pairs, traffic, bidir, .. } = *self;
        for stage in pairs::sets(&Request { pairs, traffic, bidir, ..Request::default() }, pes) {
            let flows = stage.iter().copied().chain(stage.iter().filter(|_| self.bidir).map(back));
            let crossing: Vec<_> =
                flows.map(|f| hosts(&f)).filter(|(from, to)| from != to).collect();
            let mut factor = |flow: &Pair| {
                let (from, to) = hosts(flow);
                let leaving = crossing.iter().filter(|other| other.0 == from).count();
                let entering = crossing.iter().filter(|other| other.1 == to).count();
                let normal = (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
                let exact =
                    if from == to { 1.0 } else { share(from, to) / leaving.max(entering) as f64 };
                exact * (normal * self.noise).exp()
            };
            for pair in &stage {
                let Pair { origin, target } = *pair;
                let mut point = link(origin, target, self.per_host, 1.0);
                point.samples = Vec::new();
                point.key.traffic = self.traffic;
                point.key.bidir = self.bidir;
                let full = point.value.unwrap();
                let mut sum = factor(pair);
                if self.bidir {
                    let reverse = factor(&back(pair));
                    point.directions = vec![
                        Flow { origin, target, value: full * sum },
                        Flow { origin: target, target: origin, value: full * reverse },
                    ];
                    sum += reverse;
                }
                scale(&mut point, sum);
                points.push(point);
            }
        }
        report_on(pes, self.per_host, points)
    }
}

pub fn scale(point: &mut Point, factor: f64) {
    let figures = [&mut point.value, &mut point.ci_low, &mut point.ci_high];
    figures.into_iter().flatten().chain(&mut point.samples).for_each(|figure| *figure *= factor);
}

/// Each finding as its kind, its hosts, its suspects with a `?`, and any PEs; sorted.
pub fn blamed(report: &Report) -> Vec<String> {
    let brief = |finding: Finding| {
        let mut words = vec![finding.kind.to_string()];
        words.extend(finding.hosts);
        words.extend(finding.suspects.iter().map(|host| format!("{host}?")));
        words.extend((!finding.pes.is_empty()).then(|| format!("{:?}", finding.pes)));
        words.join(" ")
    };
    let mut all: Vec<String> = analyse(report).findings.into_iter().map(brief).collect();
    all.sort();
    all
}
