//! The pairs that are measured at the same time, and one PE's place among them.

use bench_defs::pairs::Pair;
use bench_defs::request::Traffic;

use crate::comm::Comm;
use crate::engine::Participants;
use crate::session::Session;
use crate::setup::{self, Placement};

pub struct PairSet {
    /// One point each. A group's is its first and last PE.
    pub pairs: Vec<Pair>,
    /// Who issues to whom: the pairs, and under `--bidir` their reverses too. In a group, each PE to the next.
    pub flows: Vec<Pair>,
    /// The ranks in any flow, sorted.
    pub members: Vec<u32>,
    /// Of the members. `None` on any other PE, and within one PE.
    pub comm: Option<Comm>,
    /// Some origins share a core or a GPU.
    pub take_turns: bool,
    pub is_group: bool,
    is_incast: bool,
    me: u32,
}

impl PairSet {
    /// For work within PE `me`.
    pub fn alone(me: u32) -> Self {
        Self {
            pairs: vec![Pair { origin: me, target: me }],
            flows: Vec::new(),
            members: vec![me],
            comm: None,
            take_turns: false,
            is_group: false,
            is_incast: false,
            me,
        }
    }

    /// Collective. With `is_group`, the one pair stands for all the PEs.
    pub fn assemble(session: &Session, pairs: Vec<Pair>, is_group: bool, on_gpu: bool) -> Self {
        let pes = session.world.size();
        let reverses = pairs.iter().map(|pair| pair.reversed()).filter(|_| session.request.bidir);
        let flows: Vec<Pair> = match is_group {
            true => (0..pes).map(|origin| Pair { origin, target: (origin + 1) % pes }).collect(),
            false => pairs.iter().copied().chain(reverses).collect(),
        };
        let mut members: Vec<u32> =
            flows.iter().flat_map(|flow| [flow.origin, flow.target]).collect();
        members.sort_unstable();
        members.dedup();
        let me = session.rank();
        let here = session.here();
        let origins = flows.iter().map(|flow| session.placement(flow.origin));
        let origins: Vec<&Placement> = origins.filter(|origin| origin.host == here.host).collect();
        let crowded = match on_gpu {
            true => origins.iter().filter(|origin| origin.shares_gpu_with(here)).count() > 1,
            false => setup::short_of_cores(&origins).is_some(),
        };
        let take_turns = session.world.any(crowded);
        let comm = session.world.subset(members.contains(&me));
        let is_incast = session.request.traffic == Traffic::Incast;
        Self { pairs, flows, members, comm, take_turns, is_group, is_incast, me }
    }

    /// Among the members.
    pub fn index(&self, rank: u32) -> usize {
        self.members.binary_search(&rank).expect("only members are asked for")
    }

    /// The flow that this PE issues.
    pub fn outgoing(&self) -> Option<Pair> {
        self.flows.iter().copied().find(|flow| flow.origin == self.me)
    }

    pub fn incoming(&self, target: u32) -> impl Iterator<Item = Pair> {
        self.flows.iter().copied().filter(move |flow| flow.target == target)
    }

    /// The flows that count towards `pair`'s point.
    pub fn flows_of(&self, pair: Pair) -> impl Iterator<Item = Pair> {
        let is_reverse = move |flow| self.flows.len() > self.pairs.len() && flow == pair.reversed();
        self.flows.iter().copied().filter(move |&f| self.is_group || f == pair || is_reverse(f))
    }

    /// The pair that this PE is in; under `--incast`, PE 0 gets the first.
    pub fn own_pair(&self) -> Option<Pair> {
        let is_own =
            |pair: &Pair| self.is_group || pair.origin == self.me || pair.target == self.me;
        self.pairs.iter().copied().find(is_own)
    }

    /// For a member. One whose point is not `wanted` issues nothing, but keeps step.
    pub fn participants(&self, wanted: bool) -> Participants<'_> {
        let pair = self.own_pair().expect("only members measure");
        let reverse = self.flows_of(pair).find(|flow| flow.origin != self.me);
        let is_an_origin = pair.origin == self.me || (!self.is_group && self.outgoing().is_some());
        let leads = wanted && is_an_origin;
        Participants {
            peers: self.comm.as_ref().map(|comm| comm as _),
            ranks: &self.members,
            own: self.index(self.me),
            leads,
            group: match self.is_group || self.is_incast {
                true => (0..self.members.len()).collect(),
                false => vec![self.index(pair.origin), self.index(pair.target)],
            },
            reverse: reverse
                .filter(|_| leads && !self.is_group)
                .map(|flow| self.index(flow.origin)),
            together: self.flows.len() > 1 && !self.is_group,
            take_turns: self.take_turns,
            as_one: self.is_group,
        }
    }
}
