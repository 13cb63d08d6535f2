//! After a survey of pairs has hung, measures what is left of it pair by pair, outside MPI.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use bench_defs::Request;
use bench_defs::pairs::{self, Pair};
use bench_defs::request::Pairs;
use results::protocol::{Done, Event};
use results::setup::HostSetup;
use results::{Key, Pe, Point, Run, Status};

use crate::exit::Exit;
use crate::trials::round::{self, End, Log, Rules};
use crate::trials::{Part, Roster, Seat};

/// How long the ranks get to join, and the least that one may be silent.
pub const PATIENCE: Duration = Duration::from_secs(10);

const WARNING: &str = "the job hung, and its remaining pairs were measured one by one outside MPI; \
     pairs that ran together only began their points together";

/// What a survey has delivered so far.
#[derive(Default)]
pub struct Survey {
    run: Option<Run>,
    /// By their origin and target.
    done: BTreeMap<(u32, u32), HashSet<Key>>,
    /// A point for each that a pair should have, from PE 0 to PE 1.
    usual: BTreeMap<Key, Point>,
    /// Each PE and its host's set-up, as the trials have described them.
    described: BTreeMap<u32, (Pe, HostSetup)>,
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
            Event::Run(run) => self.run = Some((**run).clone()),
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

    /// `request` as one pair carries it out. `None` if its transport is MPI's.
    pub fn of_one_pair(&self, request: &Request) -> Option<Request> {
        let chosen = self.run.as_ref().and_then(|run| run.transport.clone());
        let transport = chosen.or(request.transport.clone());
        (transport.as_deref() != Some("mpi")).then(|| Request {
            transport,
            pairs: Pairs::First,
            ..request.clone()
        })
    }

    /// Hands `report` the events that the job's workers would have sent.
    pub fn finish(
        mut self,
        mut roster: Roster,
        ranks: u32,
        request: &Request,
        timeout: Duration,
        report: impl Fn(Event),
    ) -> Result<()> {
        let hosts = roster.call_the_roll(ranks, PATIENCE, || false);
        let outcome = hosts.and_then(|hosts| {
            ensure!(roster.absent(ranks).is_empty(), "some ranks do not answer");
            ensure!(hosts.len() as u32 == ranks, "a host has several PEs");
            report(Event::Warning(WARNING.into()));
            self.measure(&mut roster, request, timeout, &report)
        });
        roster.dismiss(Exit::Success);
        outcome
    }

    fn measure(
        &mut self,
        roster: &mut Roster,
        request: &Request,
        timeout: Duration,
        report: &impl Fn(Event),
    ) -> Result<()> {
        let step = self.of_one_pair(request).expect("it was asked before");
        let known = self.run.clone();
        let mut faults = Vec::new();
        for set in pairs::sets(request, roster.host_count()) {
            let plan = |&pair: &Pair| {
                let done = self.done.get(&(pair.origin, pair.target)).into_iter().flatten();
                let done = Vec::from_iter(done.map(|key| between(key, IN_A_TRIAL)));
                let part =
                    Part { steps: vec![step.clone()], done, wants_all: true, ..Part::default() };
                let second =
                    Part { seat: Seat::Second(roster.contact_of(pair.origin)), ..part.clone() };
                vec![(pair.origin, Part { seat: Seat::First, ..part }), (pair.target, second)]
            };
            let plans = set.iter().map(plan).collect();
            let logs = round::run(roster, plans, Rules { timeout, in_step: true, gives_up: false });
            ensure!(!roster.is_stopped(), "it was interrupted");
            for (pair, mut log) in set.into_iter().zip(logs) {
                log.run.take().into_iter().for_each(|run| self.describe(pair, *run));
                faults.extend(self.deliver(pair, log, report).map(|why| (pair, why)));
            }
        }
        if let Some(run) = self.run.clone() {
            let (pes, setups): (_, Vec<_>) = self.described.values().cloned().unzip();
            let own = (pes, HostSetup::folded(setups.into_iter()));
            let (pes, host_setups) = known.map_or(own, |job| (job.pes, job.host_setups));
            report(Event::Run(Box::new(Run { pes, host_setups, ..run })));
        }
        ensure!(!self.usual.is_empty(), "no pair could be measured");
        faults.into_iter().for_each(|(pair, why)| self.fail(pair, &why, report));
        report(Event::Finished);
        Ok(())
    }

    fn describe(&mut self, pair: Pair, run: Run) {
        let setups = run.setups_by_host();
        for (rank, pe) in [pair.origin, pair.target].into_iter().zip(&run.pes) {
            let Some(&setup) = setups.get(&*pe.host) else { continue };
            let setup = HostSetup { hosts: vec![pe.host.clone()], ..setup.clone() };
            // A trial compares variables with its own first PE's, and not with rank 0's.
            let pe = Pe { rank, environment: BTreeMap::new(), ..pe.clone() };
            self.described.insert(rank, (pe, setup));
        }
        if self.run.as_ref().is_none_or(|known| known.transport.is_none()) {
            self.run = Some(run);
        }
    }

    /// Gives why the pair was given up, if it was.
    fn deliver(&mut self, pair: Pair, log: Log, report: &impl Fn(Event)) -> Option<String> {
        let first_reason = log.points.first().and_then(|(_, point)| point.reason.clone());
        // Other pairs have a transport, so one that has none is cut off.
        if let Some(why) = first_reason.filter(|_| !log.has_begun) {
            return Some(why);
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
            End::Finished => None,
            End::Void => Some("one of its hosts has ceased to answer".into()),
            End::Refused(why) | End::Failed(why) => Some(why),
        }
    }

    fn fail(&self, pair: Pair, why: &str, report: &impl Fn(Event)) {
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
