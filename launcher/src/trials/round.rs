//! Trials that run at the same time. Each has a deadline of its own, and none outlasts it.

use std::collections::HashMap;
use std::time::Duration;

use results::health::{Health, Packets};
use results::protocol::{Beat, Event};
use results::{Point, Record, Run, Status};

use super::messages::{Order, Part, TrialNews};
use super::roster::Roster;

/// How long a worker may take to start, as from a busy file server.
const STARTING: Duration = Duration::from_secs(60);
/// Between looks at the deadlines, each of which goes through all the trials.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// The hosts of a trial and their parts. PE 0 is on the first.
pub type Plan = Vec<(u32, Part)>;

#[derive(Clone, Copy)]
pub struct Rules {
    /// How long a trial may go without progress.
    pub timeout: Duration,
    /// Every point begins in all trials at once.
    pub in_step: bool,
    pub until: Until,
}

/// How far a trial goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// Its transport has opened.
    Begun,
    FirstFailure,
    Finished,
}

/// What came of a trial.
#[derive(Debug, Default)]
pub struct Log {
    /// Each with the index of its step.
    pub points: Vec<(usize, Point)>,
    /// For PE 0 and PE 1, what its host sent in each step that has ended.
    pub sent: [Vec<Packets>; 2],
    pub health: Option<Box<Health>>,
    /// The transport has opened, and a point was announced.
    pub has_begun: bool,
    /// Its last `Run`, and its warnings and notes, if its parts want all.
    pub run: Option<Box<Run>>,
    pub remarks: Vec<Event>,
    pub end: End,
}

#[derive(Debug, Default, PartialEq)]
pub enum End {
    /// A host was lost, or the run was ended.
    #[default]
    Void,
    /// It has done all, or got as far as a point that has no value.
    Finished,
    Refused(String),
    /// A worker died.
    Failed(String),
    /// The two hosts could not reach each other, or the work made no progress.
    Stalled(String),
}

impl Log {
    /// The index of the step under way.
    pub fn step(&self) -> usize {
        self.sent[0].len()
    }
}

struct Running {
    index: usize,
    hosts: Vec<u32>,
    log: Log,
    deadline: Duration,
    /// It waits for the others before its next point, and has no deadline meanwhile.
    is_ready: bool,
    /// By PE, its last heartbeat.
    beats: HashMap<u32, Beat>,
    /// How many of its hosts have yet to finish.
    unfinished: usize,
}

pub fn run(roster: &mut Roster, plans: Vec<Plan>, rules: Rules) -> Vec<Log> {
    let mut logs = Vec::from_iter(plans.iter().map(|_| Log::default()));
    let mut running = HashMap::new();
    for (index, plan) in plans.into_iter().enumerate() {
        let trial = roster.next_trial();
        let hosts = Vec::from_iter(plan.iter().map(|(host, _)| *host));
        plan.into_iter().for_each(|(host, part)| roster.send(host, &Order::Start { trial, part }));
        let one = Running {
            index,
            unfinished: hosts.len(),
            hosts,
            log: Log::default(),
            deadline: roster.now() + STARTING,
            is_ready: false,
            beats: HashMap::new(),
        };
        running.insert(trial, one);
    }
    let mut next_look = Duration::ZERO;
    while !running.is_empty() {
        let mut ended = Vec::new();
        if let Some((trial, pe, news)) = roster.receive()
            && let Some(one) = running.get_mut(&trial)
        {
            ended.extend(one.take(pe, news, roster.now(), rules).map(|end| (trial, end)));
        }
        if roster.now() >= next_look {
            next_look = roster.now() + BETWEEN_LOOKS;
            let overdue =
                running.iter().filter_map(|(&at, one)| Some((at, one.end(roster, rules)?)));
            ended.extend(overdue);
        }
        for (trial, end) in ended {
            let Some(Running { index, hosts, log, .. }) = running.remove(&trial) else { continue };
            hosts.iter().for_each(|&host| roster.send(host, &Order::Stop));
            logs[index] = Log { end, ..log };
        }
        if !rules.in_step || running.values().all(|one| one.is_ready) {
            for one in running.values_mut().filter(|one| one.is_ready) {
                one.is_ready = false;
                one.deadline = roster.now() + rules.timeout;
                roster.send(one.hosts[0], &Order::Go);
            }
        }
    }
    // The signal that ends a run reaches its workers too, which is no fault of their hosts.
    if roster.is_stopped() {
        let failed =
            logs.iter_mut().filter(|log| matches!(log.end, End::Failed(_) | End::Stalled(_)));
        failed.for_each(|log| log.end = End::Void);
    }
    logs
}

impl Running {
    /// Gives the trial's end, if `news` brings it.
    fn take(&mut self, pe: u32, news: TrialNews, now: Duration, rules: Rules) -> Option<End> {
        let event = match news {
            TrialNews::Event(event) => event,
            TrialNews::Fault(why) => return Some(End::Failed(why)),
            TrialNews::PeerOutOfReach => {
                return Some(End::Stalled("no address took a TCP connection".into()));
            }
        };
        match event {
            Event::Beat(beat) => {
                let last = self.beats.insert(pe, beat);
                let has_moved = last.is_none_or(|last| last.progress != beat.progress);
                if has_moved && self.beats.len() >= self.hosts.len() {
                    self.deadline = now + rules.timeout;
                }
            }
            Event::Begin(_) => {
                self.log.has_begun = true;
                self.is_ready = true;
                return (rules.until == Until::Begun).then_some(End::Finished);
            }
            Event::Point(point) => {
                let Record::Point(point) = Record::Point(point).without_secrets() else {
                    return None;
                };
                let step = self.log.step();
                let is_in_vain =
                    point.status == Status::Failed || (step == 0 && point.status != Status::Ok);
                self.log.points.push((step, *point));
                return (rules.until != Until::Finished && is_in_vain).then_some(End::Finished);
            }
            Event::Sent(packets) => {
                self.log.sent.get_mut(pe as usize).into_iter().for_each(|all| all.push(packets));
            }
            Event::Health(health) => self.log.health = Some(health),
            Event::Run(run) => self.log.run = Some(run),
            Event::Warning(_) | Event::Note(_) | Event::Dropped(_) => self.log.remarks.push(event),
            Event::Refused { text } => return Some(End::Refused(text)),
            Event::Broken { text } => return Some(End::Failed(text)),
            Event::Finished if (pe as usize) < self.hosts.len() => {
                self.unfinished -= 1;
                return (self.unfinished == 0).then_some(End::Finished);
            }
            _ => {}
        }
        None
    }

    /// The end that has come without word from the trial itself.
    fn end(&self, roster: &Roster, rules: Rules) -> Option<End> {
        if roster.is_stopped() || self.hosts.iter().any(|&host| roster.loss_of(host).is_some()) {
            return Some(End::Void);
        }
        let seconds = rules.timeout.as_secs_f64();
        let late = roster.now().saturating_sub(self.deadline).as_secs_f64();
        let announced = self.beats.values().map(|beat| beat.expected_seconds).fold(0.0, f64::max);
        let is_overdue = !self.is_ready && late > announced;
        is_overdue.then(|| End::Stalled(format!("no progress for {seconds} s")))
    }
}
