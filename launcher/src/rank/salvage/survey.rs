//! What a survey of pairs has delivered and lost, and how a trial's events become the job's.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use bench_defs::Request;
use bench_defs::pairs::Pair;
use bench_defs::request::Pairs;
use itertools::Itertools;
use results::protocol::{Done, Event};
use results::setup::HostSetup;
use results::{Key, Pe, Point, Run, Status, text};

use crate::trials::round::{End, Log};

#[derive(Default)]
pub struct Survey {
    /// The job's own description of itself, if it came so far.
    of_job: Option<Run>,
    /// That of a trial, for what the job's lacks.
    of_trial: Option<Run>,
    /// By their origin and target.
    done: BTreeMap<(u32, u32), HashSet<Key>>,
    /// A point for each that a pair should have, from PE 0 to PE 1.
    usual: BTreeMap<Key, Point>,
    /// Each PE and its host's set-up, as the trials have described them.
    described: BTreeMap<u32, (Pe, Option<HostSetup>)>,
    finished: HashSet<Pair>,
    /// With the reason.
    given_up: BTreeMap<Pair, String>,
    /// The names of their ends, sorted.
    pub dead_links: BTreeSet<[String; 2]>,
}

fn between(key: &Key, Pair { origin, target }: Pair) -> Key {
    Key { origin, target, ..key.clone() }
}

const IN_A_TRIAL: Pair = Pair { origin: 0, target: 1 };

impl Survey {
    pub fn new(done: &Done) -> Self {
        let mut survey = Self::default();
        done.points.iter().for_each(|key| survey.settle(key));
        survey
    }

    fn settle(&mut self, key: &Key) {
        self.done.entry(key.ends()).or_default().insert(key.clone());
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Run(run) => self.of_job = Some((**run).clone()),
            Event::Dropped(keys) => keys.iter().for_each(|key| self.settle(key)),
            Event::Point(point) => {
                self.settle(&point.key);
                if point.status == Status::Ok {
                    let Point { key, transport, unit, .. } = &**point;
                    let bare =
                        || Point { transport: transport.clone(), unit: *unit, ..Point::default() };
                    self.usual.entry(between(key, IN_A_TRIAL)).or_insert_with(bare);
                }
            }
            _ => {}
        }
    }

    /// The name of the one that has been opened.
    pub fn transport(&self) -> Option<&str> {
        self.of_job.iter().chain(&self.of_trial).find_map(|run| run.transport.as_deref())
    }

    /// `request` as one pair carries it out.
    pub fn of_one_pair(&self, request: &Request) -> Request {
        let transport = self.transport().map(String::from).or(request.transport.clone());
        Request { transport, pairs: Pairs::First, ..request.clone() }
    }

    /// The points that a trial of `pair` is to leave out.
    pub fn done_by(&self, pair: Pair) -> Vec<Key> {
        let done = self.done.get(&(pair.origin, pair.target)).into_iter().flatten();
        done.map(|key| between(key, IN_A_TRIAL)).collect()
    }

    pub fn is_due(&self, pair: Pair) -> bool {
        !self.finished.contains(&pair) && !self.given_up.contains_key(&pair)
    }

    pub fn give_up(&mut self, pair: Pair, why: String) {
        self.given_up.insert(pair, why);
    }

    pub fn host_of(&self, rank: u32) -> Option<&str> {
        Some(&self.of_job.as_ref()?.pes.get(rank as usize)?.host)
    }

    /// `the link between a and b`, and so on.
    pub fn name_dead_links(&self) -> Option<String> {
        let ends = self.dead_links.iter().map(|[one, other]| format!("between {one} and {other}"));
        let links = if self.dead_links.len() == 1 { "link" } else { "links" };
        (!self.dead_links.is_empty()).then(|| format!("the {links} {}", text::some_of(ends, 8)))
    }

    /// A rank all of whose trials stall is known by no more than this.
    pub fn place(&mut self, rank: u32, host: String) {
        self.described.entry(rank).or_insert((Pe { rank, host, ..Pe::default() }, None));
    }

    pub fn describe(&mut self, pair: Pair, run: Run) {
        let setups = run.setups_by_host();
        for (rank, pe) in [pair.origin, pair.target].into_iter().zip(&run.pes) {
            let Some(&setup) = setups.get(&*pe.host) else { continue };
            let setup = HostSetup { hosts: vec![pe.host.clone()], ..setup.clone() };
            // A trial compares variables with its own first PE's, and not with rank 0's.
            let pe = Pe { rank, environment: BTreeMap::new(), ..pe.clone() };
            self.described.insert(rank, (pe, Some(setup)));
        }
        if self.of_trial.as_ref().is_none_or(|known| known.transport.is_none()) {
            self.of_trial = Some(run);
        }
    }

    /// Hands `report` the events of a trial of `pair`, as the job's workers would have sent them.
    pub fn deliver(&mut self, pair: Pair, log: Log, report: &mut dyn FnMut(Event)) {
        log.run.into_iter().for_each(|run| self.describe(pair, *run));
        let first_reason = log.points.first().and_then(|(_, point)| point.reason.clone());
        // Other pairs have a transport, so one that has none is cut off.
        if let Some(why) = first_reason.filter(|_| !log.has_begun) {
            return self.give_up(pair, why);
        }
        let points = log.points.into_iter().map(|(_, mut point)| {
            point.key = between(&point.key, pair);
            let rank = |pe| if pe == 0 { pair.origin } else { pair.target };
            for flow in &mut point.directions {
                [flow.origin, flow.target] = [flow.origin, flow.target].map(rank);
            }
            Event::Point(Box::new(point))
        });
        let remarks = log.remarks.into_iter().map(|remark| match remark {
            Event::Dropped(keys) => Event::Dropped(keys.iter().map(|k| between(k, pair)).collect()),
            other => other,
        });
        for event in points.chain(remarks) {
            self.note(&event);
            report(event);
        }
        match log.end {
            End::Finished => _ = self.finished.insert(pair),
            End::Void => self.give_up(pair, "one of its hosts has ceased to answer".into()),
            End::Refused(why) | End::Failed(why) | End::Stalled(why) => self.give_up(pair, why),
        }
    }

    /// Reports the set-up, and fails what the pairs that were given up have left. False if no pair
    /// has been measured to its end, so that it is not known what is left.
    pub fn close(&self, report: &mut dyn FnMut(Event)) -> bool {
        let opened = self.of_job.iter().find(|job| job.transport.is_some());
        if let Some(run) = opened.or(self.of_trial.as_ref()) {
            let (pes, host_setups) = match &self.of_job {
                Some(job) => (job.pes.clone(), job.host_setups.clone()),
                None => self.described_hosts(),
            };
            report(Event::Run(Box::new(Run { pes, host_setups, ..run.clone() })));
        }
        self.given_up.iter().for_each(|(&pair, why)| self.fail(pair, why, report));
        !self.finished.is_empty() && !self.usual.is_empty()
    }

    fn described_hosts(&self) -> (Vec<Pe>, Vec<HostSetup>) {
        let (pes, setups): (_, Vec<_>) = self.described.values().cloned().unzip();
        (
            pes,
            HostSetup::folded(setups.into_iter().flatten().unique_by(|setup| setup.hosts.clone())),
        )
    }

    fn fail(&self, pair: Pair, why: &str, report: &mut dyn FnMut(Event)) {
        let done = self.done.get(&(pair.origin, pair.target));
        for (key, point) in &self.usual {
            let key = between(key, pair);
            if done.is_none_or(|done| !done.contains(&key)) {
                let point = Point { key, ..point.clone() };
                report(Event::Point(Box::new(
                    point.failed(format!("the pair was given up: {why}")),
                )));
            }
        }
    }
}
