//! The trials of a survey that goes on pair by pair, on the launchers of its ranks.

use std::time::Duration;

use anyhow::{Result, ensure};
use bench_defs::Request;
use bench_defs::pairs::{self, Pair};
use bench_defs::request::Memory;
use bench_defs::size::KIB;
use itertools::Itertools;
use results::protocol::{Event, LocalRank};

use super::survey::Survey;
use crate::job_spec::JobSpec;
use crate::trials::round::{self, End, Log, Plan, Rules, Until};
use crate::trials::{Part, Roster, Seat};

/// The most that a test of reach may stall.
const REACH_TIMEOUT: Duration = Duration::from_secs(5);
/// More than a jumbo frame.
const LARGE_BYTES: u64 = 64 * KIB;

const WARNING: &str = "the job hung, and its remaining pairs were measured one by one; \
     pairs that ran together only began their points together";

pub struct Pairwise<'a> {
    survey: &'a mut Survey,
    roster: &'a mut Roster,
    spec: &'a JobSpec,
    /// By rank, its host, if it has joined.
    pub hosts: Vec<Option<String>>,
    /// The ranks have resident workers.
    pub is_in_mpi: bool,
}

impl<'a> Pairwise<'a> {
    /// With those of `ranks` that have joined `roster` by now.
    pub fn new(
        survey: &'a mut Survey,
        roster: &'a mut Roster,
        spec: &'a JobSpec,
        ranks: u32,
    ) -> Result<Self> {
        let hosts = roster.treat_ranks_as_hosts(ranks)?;
        let known = (0..).zip(&hosts).filter_map(|(rank, host)| Some((rank, host.clone()?)));
        known.for_each(|(rank, host)| survey.place(rank, host));
        Ok(Self { survey, roster, spec, hosts, is_in_mpi: false })
    }

    fn sets(&self) -> Box<dyn Iterator<Item = Vec<Pair>>> {
        pairs::sets(&self.spec.request, self.hosts.len() as u32)
    }

    /// Its two hosts, sorted, if both ranks have joined.
    fn ends(&self, pair: Pair) -> Option<[String; 2]> {
        let host = |rank: u32| self.hosts[rank as usize].clone();
        let mut ends = [host(pair.origin)?, host(pair.target)?];
        ends.sort();
        Some(ends)
    }

    /// Why `pair` is not worth a trial. A host may have many PEs, and each stall takes a time-out.
    fn reason_to_skip(&self, pair: Pair) -> Option<String> {
        let Some(ends) = self.ends(pair) else {
            return Some("rank 0 has no contact with one of its ranks".into());
        };
        let [one, other] = &ends;
        let why = || format!("work stalls between {one} and {other}");
        self.survey.dead_links.contains(&ends).then(why)
    }

    fn local_rank(&self, rank: u32) -> LocalRank {
        let own = &self.hosts[rank as usize];
        let among = |hosts: &[_]| hosts.iter().filter(|&host| host == own).count() as u32;
        LocalRank { index: among(&self.hosts[..rank as usize]), count: among(&self.hosts) }
    }

    fn plan(&self, pair: Pair, step: &Request) -> Plan {
        let ranks = [pair.origin, pair.target];
        let seats = match self.is_in_mpi {
            true => [0, 1].map(|pe| Seat::InMpi { pe, ranks }),
            false => [Seat::First, Seat::Second(self.roster.contact_of(pair.origin))],
        };
        let part = |rank, seat| Part {
            seat,
            steps: vec![step.clone()],
            done: self.survey.done_by(pair),
            wants_all: true,
            local_rank: Some(self.local_rank(rank)),
            one_host: self.ends(pair).is_some_and(|[one, other]| one == other),
            ..Part::default()
        };
        ranks.into_iter().zip(seats).map(|(rank, seat)| (rank, part(rank, seat))).collect()
    }

    /// One round.
    fn attempt(&mut self, set: &[Pair], step: &Request, rules: Rules) -> Result<Vec<Log>> {
        let plans = set.iter().map(|&pair| self.plan(pair, step)).collect();
        let logs = round::run(self.roster, plans, rules);
        ensure!(!self.roster.is_stopped(), "it was interrupted");
        Ok(logs)
    }

    /// One round, in which a stall between two hosts shows that their link is dead.
    fn run(&mut self, set: &[Pair], step: &Request, rules: Rules) -> Result<Vec<Log>> {
        let logs = self.attempt(set, step, rules)?;
        let links = stalled(set, &logs).into_iter().filter_map(|pair| self.ends(pair));
        let links = links.filter(|[one, other]| one != other).collect_vec();
        self.survey.dead_links.extend(links);
        Ok(logs)
    }

    /// Whether only MPI can carry the work. If `auto` had not chosen yet, it chooses between two hosts
    /// now, so that all pairs have one transport.
    pub fn needs_mpi(&mut self) -> Result<bool> {
        let step = self.survey.of_one_pair(&self.spec.request);
        if let Some(name) = step.transport {
            return Ok(name == "mpi");
        }
        let rules = Rules { timeout: self.spec.timeout, in_step: false, until: Until::Begun };
        let mut lacks_a_transport = false;
        for pair in self.sets().flatten() {
            let is_between_hosts = self.ends(pair).is_some_and(|[one, other]| one != other);
            if !is_between_hosts || self.reason_to_skip(pair).is_some() {
                continue;
            }
            let log = self.run(&[pair], &step, rules)?.remove(0);
            if let Some(run) = log.run.filter(|_| log.has_begun) {
                self.survey.describe(pair, *run);
                return Ok(false);
            }
            lacks_a_transport |= log.end == End::Finished;
        }
        Ok(lacks_a_transport)
    }

    /// Sends small and large puts between every two hosts, since MPI's own traffic may take any link.
    pub fn find_dead_links(&mut self) -> Result<()> {
        let step = Request {
            benchmarks: vec!["put-lat".into()],
            memory: Some(Memory::Host),
            min_size: Some(LARGE_BYTES),
            max_size: Some(LARGE_BYTES),
            iters: Some(1),
            warmup_iters: Some(0),
            budget: Some(Duration::from_millis(1)),
            ..Request::default()
        };
        let timeout = self.spec.timeout.min(REACH_TIMEOUT);
        let rules = Rules { timeout, in_step: false, until: Until::FirstFailure };
        let joined = (0..).zip(&self.hosts).filter(|(_, host)| host.is_some());
        let firsts = joined.unique_by(|&(_, host)| host).map(|(rank, _)| rank).collect_vec();
        for set in pairs::tournament(firsts.len() as u32) {
            let of_ranks = |pair: &Pair| Pair {
                origin: firsts[pair.origin as usize],
                target: firsts[pair.target as usize],
            };
            let set = set.iter().map(of_ranks).collect_vec();
            // Its time-out is short, and a busy host may outlast that once.
            let logs = self.attempt(&set, &step, rules)?;
            self.run(&stalled(&set, &logs), &step, rules)?;
        }
        self.sets().flatten().for_each(|pair| _ = self.is_worth_a_trial(pair));
        Ok(())
    }

    /// Gives it up if it is due and there is a reason to skip it.
    fn is_worth_a_trial(&mut self, pair: Pair) -> bool {
        if let Some(why) = self.reason_to_skip(pair).filter(|_| self.survey.is_due(pair)) {
            self.survey.give_up(pair, why);
        }
        self.survey.is_due(pair)
    }

    /// Measures the pairs that are due. False if it stopped early, since a resident worker is lost.
    pub fn measure(&mut self, report: &mut dyn FnMut(Event)) -> Result<bool> {
        report(Event::Warning(WARNING.into()));
        let step = self.survey.of_one_pair(&self.spec.request);
        let rules = Rules { timeout: self.spec.timeout, in_step: true, until: Until::Finished };
        for mut set in self.sets() {
            set.retain(|&pair| self.is_worth_a_trial(pair));
            let logs = self.run(&set, &step, rules)?;
            let all_finished = logs.iter().all(|log| log.end == End::Finished);
            for (pair, log) in set.into_iter().zip(logs) {
                self.survey.deliver(pair, log, report);
            }
            if self.is_in_mpi && !all_finished {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn stalled(set: &[Pair], logs: &[Log]) -> Vec<Pair> {
    let stalled = set.iter().zip(logs).filter(|(_, log)| matches!(log.end, End::Stalled(_)));
    stalled.map(|(&pair, _)| pair).collect()
}
