//! The pairs that are measured at the same time, and one PE's place among them.

use bench_defs::pairs::Pair;
use bench_defs::request::Traffic;

use crate::engine::Crew;
use crate::session::Session;
use crate::setup::{self, Place};
use crate::team::Team;

pub struct Stage {
    /// One point each.
    pub pairs: Vec<Pair>,
    /// Who issues to whom: the pairs, and under `--bidir` their reverses too.
    pub flows: Vec<Pair>,
    /// The ranks in any flow, sorted. A rank's index here is its seat in the crew.
    pub members: Vec<u32>,
    /// `None` on a PE that has no part in this stage.
    pub team: Option<Team>,
    me: u32,
    incast: bool,
    take_turns: bool,
}

impl Stage {
    /// Collective.
    pub fn assemble(session: &Session, pairs: Vec<Pair>, gpu_issues: bool) -> Self {
        let reverses = pairs.iter().map(|pair| Pair { origin: pair.target, target: pair.origin });
        let flows: Vec<Pair> =
            pairs.iter().copied().chain(reverses.filter(|_| session.request.bidir)).collect();
        let mut members: Vec<u32> =
            pairs.iter().flat_map(|pair| [pair.origin, pair.target]).collect();
        members.sort_unstable();
        members.dedup();
        let (me, here) = (session.rank(), session.here());
        let origins = flows.iter().map(|flow| &session.places[flow.origin as usize]);
        let origins: Vec<&Place> = origins.filter(|place| place.host == here.host).collect();
        let on_one_gpu = origins.iter().filter(|place| place.shares_gpu_with(here)).count() > 1;
        let crowded =
            if gpu_issues { on_one_gpu } else { setup::short_of_cores(&origins).is_some() };
        let (take_turns, team) =
            (session.world.any(crowded), session.world.subset(members.contains(&me)));
        Self {
            pairs,
            flows,
            members,
            team,
            me,
            incast: session.request.traffic == Traffic::Incast,
            take_turns,
        }
    }

    pub fn seat(&self, rank: u32) -> usize {
        self.members.binary_search(&rank).expect("only members are asked for")
    }

    /// The flow that this PE issues.
    pub fn outgoing(&self) -> Option<Pair> {
        self.flows.iter().copied().find(|flow| flow.origin == self.me)
    }

    /// The flows that hit `target`.
    pub fn incoming(&self, target: u32) -> Vec<Pair> {
        self.flows.iter().copied().filter(|flow| flow.target == target).collect()
    }

    /// The flows that count towards `pair`'s point.
    pub fn flows_of(&self, pair: Pair) -> impl Iterator<Item = Pair> {
        let reverse = Pair { origin: pair.target, target: pair.origin };
        std::iter::once(pair).chain((self.flows.len() > self.pairs.len()).then_some(reverse))
    }

    /// The pair that this PE is in; under `--incast`, PE 0 gets the first.
    pub fn own_pair(&self) -> Option<Pair> {
        self.pairs.iter().copied().find(|pair| pair.origin == self.me || pair.target == self.me)
    }

    pub fn origins_take_turns(&self) -> bool {
        self.take_turns
    }

    /// `None` on a PE that has no part. One whose flow is waived does not issue, but keeps step.
    pub fn crew(&self, issues: bool) -> Option<Crew<'_>> {
        let pair = self.own_pair()?;
        let own = vec![self.seat(pair.origin), self.seat(pair.target)];
        let reverse = self.flows_of(pair).find(|flow| issues && flow.origin != self.me);
        Some(Crew {
            team: self.team.as_ref(),
            issues,
            group: if self.incast { (0..self.members.len()).collect() } else { own },
            reverse: reverse.map(|flow| self.seat(flow.origin)),
            together: self.flows.len() > 1,
            take_turns: self.take_turns,
        })
    }
}
