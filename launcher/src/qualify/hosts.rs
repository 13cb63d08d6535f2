//! The planner's cluster, made of real hosts.

use std::time::Duration;

use bench_defs::Request;
use bench_defs::pairs::Pair;
use results::health::Health;
use results::qualify::{Cluster, Fault, GpuWork, Rail, Reading};
use results::{Point, text};

use super::steps;
use crate::job::Progress;
use crate::trials::Roster;
use crate::trials::round::{self, End, Log, Plan, Rules, Until};
use crate::trials::{Part, Seat};

/// The least time-out for work that starts a GPU's driver and compiles for it.
const GPU_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Hosts<'a> {
    roster: &'a mut Roster,
    pub progress: Progress,
    timeout: Duration,
    rounds: u64,
}

impl<'a> Hosts<'a> {
    pub fn new(roster: &'a mut Roster, timeout: Duration) -> Self {
        Self { roster, progress: Progress::new(true), timeout, rounds: 0 }
    }

    fn run(&mut self, work: &str, plans: Vec<Plan>, rules: Rules) -> Vec<Log> {
        self.rounds += 1;
        self.progress.announce(&text::terminal(&format!("round {}: {work}", self.rounds)));
        round::run(self.roster, plans, rules)
    }

    fn within(&mut self, work: &str, hosts: impl Iterator<Item = u32>, part: Part) -> Vec<Log> {
        let plans = hosts.map(|host| vec![(host, part.clone())]).collect();
        self.run(
            work,
            plans,
            Rules {
                timeout: self.timeout.max(GPU_TIMEOUT),
                in_step: false,
                until: Until::Finished,
            },
        )
    }

    fn between(&mut self, work: &str, rail: &Rail, pairs: &[Pair], steps: &[Request]) -> Vec<Log> {
        let plan = |&Pair { origin, target }: &Pair| {
            let seats =
                [(origin, Seat::First), (target, Seat::Second(self.roster.contact_of(origin)))];
            seats.map(|(host, seat)| (host, steps::on_rail(rail, host, seat, steps))).into()
        };
        let plans = pairs.iter().map(plan).collect();
        let work = format!("{work} {} on {}", text::count(pairs.len(), "pair"), rail.name);
        self.run(
            &work,
            plans,
            Rules { timeout: self.timeout, in_step: true, until: Until::FirstFailure },
        )
    }
}

impl Cluster for Hosts<'_> {
    fn examine(&mut self) -> Vec<Result<Health, String>> {
        let all = 0..self.roster.host_count();
        let health = |log: Log| match (log.health, log.end) {
            (Some(health), _) => Ok(*health),
            (None, End::Failed(why) | End::Stalled(why) | End::Refused(why)) => Err(why),
            (None, _) => Err("the run was ended".into()),
        };
        self.within("examining the hosts", all, Part::default()).into_iter().map(health).collect()
    }

    fn measure(&mut self, rail: &Rail, pairs: &[Pair]) -> Vec<Option<Reading>> {
        self.between("measuring", rail, pairs, &steps::of_pair())
            .iter()
            .map(steps::reading)
            .collect()
    }

    fn load(&mut self, rail: &Rail, flows: &[Pair], usual: f64) -> Vec<Result<f64, Option<Fault>>> {
        let logs = self.between("loading", rail, flows, &steps::of_load(usual));
        logs.iter().map(steps::loaded_rate).collect()
    }

    fn measure_gpus(&mut self, work: GpuWork, hosts: &[u32]) -> Vec<Option<Vec<Point>>> {
        let logs = self.within("measuring the GPUs", hosts.iter().copied(), steps::on_gpus(work));
        logs.into_iter().map(steps::gpu_points).collect()
    }

    fn loss_of(&self, host: u32) -> Option<String> {
        self.roster.loss_of(host)
    }

    fn is_stopped(&self) -> bool {
        self.roster.is_stopped()
    }
}
