//! A benchmark between PEs: each of its points, for each set of pairs.

use bench_defs::pairs::{self, Pair};
use bench_defs::request::Memory;
use bench_defs::{Scope, Spec, groups, size};
use results::protocol::{Event, Phase};
use results::{Key, Point};

use super::cautions::Cautions;
use super::method::Measuring;
use super::shared_link::hold_to_what_was_moved;
use super::solo::stand_in;
use super::step::{Item, step};
use super::survey::Survey;
use crate::benchmark::Config;
use crate::pair_set::{self, PairSet};
use crate::session::Session;
use crate::skip::{Kind, Skip};
use crate::transport::choose::{Need, Open};
use crate::{heartbeat, layout};

pub struct Sweeps {
    spec: Spec,
    configs: Vec<Config>,
    /// For a benchmark of groups, their sets.
    groups: Vec<Vec<Vec<u32>>>,
}

impl Sweeps {
    /// Collective.
    pub fn new(
        session: &Session,
        spec: Spec,
        configs: Result<Vec<Config>, Skip>,
    ) -> Result<Self, Skip> {
        let configs = match session.world.agree(configs) {
            Ok(configs) => configs,
            Err(skip) if skip.kind == Kind::Refused => return Err(skip),
            Err(skip) => vec![stand_in(&spec, skip)],
        };
        // PEs that differed would wait for each other for ever, or write past a smaller buffer.
        let outline =
            |config: &Config| (config.point.key.clone(), config.area_bytes, config.prepare.is_ok());
        let own: Vec<_> = configs.iter().map(outline).collect();
        if session.world.any(session.world.broadcast(own.clone()) != own) {
            return Err(Skip::refused(format!(
                "a bug in {}: its PEs have different points",
                spec.name
            )));
        }
        let mut sweeps = Self { spec, configs, groups: Vec::new() };
        if sweeps.is_group() {
            sweeps.groups = group_sets(session)?;
        }
        Ok(sweeps)
    }

    fn is_group(&self) -> bool {
        matches!(self.spec.scope, Scope::Group(_))
    }

    /// Each set has the members of some groups, or the origins and targets of some pairs.
    fn sets(&self, session: &Session) -> Box<dyn Iterator<Item = Vec<Vec<u32>>>> {
        let listed =
            |set: Vec<Pair>| set.iter().map(|pair| vec![pair.origin, pair.target]).collect();
        match self.is_group() {
            true => Box::new(self.groups.clone().into_iter()),
            false => Box::new(pairs::sets(&session.request, session.world.size()).map(listed)),
        }
    }

    /// What its largest point needs of each PE's buffer.
    pub fn need(&self, session: &Session) -> Option<Need> {
        let areas =
            session.origins_per_target() + u64::from(session.request.bidir || self.is_group());
        let need = |config: &Config| Need {
            bytes: layout::area(if config.shares_area { 1 } else { areas }, config.area_bytes),
            size: config.point.key.size_bytes,
            benchmark: self.spec.name.clone(),
        };
        self.configs.iter().map(need).max()
    }

    /// How many points this start of the job has to deliver.
    pub fn len(&self, session: &Session) -> u64 {
        let pairs = if self.is_group() {
            self.groups.concat().len() as u64
        } else {
            pairs::count(&session.request, session.world.size())
        };
        let done = session.done_points.iter().filter(|key| key.benchmark == self.spec.name).count();
        (pairs * self.configs.len() as u64).saturating_sub(done as u64)
    }

    /// The point before anything is known of its path or outcome.
    fn point(
        &self,
        session: &Session,
        memory: Option<Memory>,
        config: &Config,
        members: &[u32],
    ) -> Point {
        let pair = pair_set::ends(members);
        let mut point = config.point.clone();
        point.transport = session.run.transport.clone().unwrap_or("auto".into());
        point.key.origin = pair.origin;
        point.key.target = pair.target;
        point.key.memory = memory.map(|memory| memory.to_string());
        if self.is_group() {
            point.key.ranks = Some(members.len() as u32);
            let grain = config.bytes_per_rank.map_or(1, |bytes| bytes * members.len() as u64);
            let size = &mut point.key.size_bytes;
            *size -= if *size < grain { 0 } else { *size % grain };
        } else {
            point.key.bidir = session.request.bidir;
            point.key.traffic = session.request.traffic;
        }
        point
    }

    /// Delivers every point with `skip`, since there is no transport.
    pub fn skip(&self, session: &Session, skip: &Skip) {
        let named =
            session.run.transport.as_deref().and_then(|name| session.catalogue.transport(name));
        let memory = session.request.memory.or(named.map(|transport| transport.memories[0]));
        for config in self.configs.iter().take_while(|_| session.rank() == 0) {
            for members in self.sets(session).flatten() {
                heartbeat::tick();
                let point = self.point(session, memory, config, &members);
                if !session.done_points.contains(&point.key) {
                    session.tell(skip.mark(point).finished());
                }
            }
        }
    }

    /// Collective.
    pub fn run(&self, session: &Session, open: &Open, cautions: &mut Cautions) {
        let capability = self.spec.scope.capability().expect("it runs between PEs");
        for units in self.sets(session) {
            heartbeat::enter(Phase::SetUp);
            let set =
                PairSet::assemble(session, units.clone(), self.is_group(), open.spec.runs_on_gpu);
            let survey = Survey::take(session, &set, open, capability);
            cautions.enter(session, &set);
            self.run_set(session, &units, &set, &survey, cautions);
        }
    }

    fn run_set(
        &self,
        session: &Session,
        units: &[Vec<u32>],
        set: &PairSet,
        survey: &Survey,
        cautions: &mut Cautions,
    ) {
        let series = |config: &Config| Key { size_bytes: 0, ..config.point.key.clone() };
        let due = |config, members: &Vec<u32>| {
            let point = self.point(session, Some(survey.open.memory), config, members);
            Some(point).filter(|point| !session.done_points.contains(&point.key))
        };
        let all_due = |config| units.iter().filter_map(move |members| due(config, members));
        for sweep in self.configs.chunk_by(|a, b| series(a) == series(b)) {
            for (index, config) in sweep.iter().enumerate() {
                if all_due(config).next().is_none() {
                    continue;
                }
                let own = units.iter().find(|members| members[0] == session.rank());
                let own = own.and_then(|members| due(config, members));
                let round = measure(session, set, survey, cautions, config, own);

                let rest = &sweep[index + 1..];
                let slow = round > config.budget.as_secs_f64();
                if session.request.may_stop_early() && !rest.is_empty() && session.world.any(slow) {
                    let dropped = rest.iter().flat_map(all_due).map(|point| point.key);
                    session.tell(Event::Dropped(dropped.collect()));
                    session.tell(Event::Note(stop_note(config)));
                    break;
                }
            }
        }
    }
}

/// Collective: one point of each pair, of which this PE reports `own`. Gives the seconds of its quickest round.
fn measure(
    session: &Session,
    set: &PairSet,
    survey: &Survey,
    cautions: &mut Cautions,
    config: &Config,
    own: Option<Point>,
) -> f64 {
    let waiver =
        set.own_pair().and_then(|pair| set.flows_of(pair).find_map(|flow| survey.waiver(flow)));
    let own = own.map(|point| survey.known_path(session.rank()).describe(point));
    let salt = survey.open.next_salt();
    let mut round = 0.0;
    let mut points = step(session, own.clone().filter(|_| waiver.is_none()), || {
        set.own_pair()?;
        let measuring = Measuring { session, set, config, paths: Some(survey), salt };
        let point;
        (point, round) = measuring.measure(own.clone().unwrap_or_default(), waiver.is_none());
        own.map(|bare| waiver.map_or(point, |skip| skip.mark(bare)))
    });
    hold_to_what_was_moved(&mut points, |rank| session.placement(rank).host);
    for mut point in points {
        cautions.add_to(&mut point, session);
        session.tell(point.finished());
    }
    round
}

fn group_sets(session: &Session) -> Result<Vec<Vec<Vec<u32>>>, Skip> {
    let hosts: Vec<u32> = session.placements.iter().map(|place| place.host).collect();
    let flag = format!("--groups {}", session.request.groups);
    let sets = groups::sets(session.request.groups, &hosts);
    match hosts.len() - sets.concat().concat().len() {
        _ if sets.is_empty() => {
            return Err(Skip::refused(format!("{flag} leaves every PE alone in its group")));
        }
        0 => {}
        alone => session.tell(Event::Note(format!(
            "{flag} leaves out {alone} of the PEs, each of which would be alone"
        ))),
    }
    Ok(sets)
}

fn stop_note(config: &Config) -> String {
    let reached = &config.point.key;
    format!(
        "{} {} stops at {}, where one round outlasts the budget of {} ms; --max-size runs larger sizes",
        reached.benchmark,
        reached.op,
        size::format(reached.size_bytes),
        config.budget.as_millis(),
    )
}
