//! The pairs that are measured at the same time, and one PE's place among them.

use std::rc::Rc;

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
    /// The members of each pair, where those stand for groups.
    pub groups: Vec<Vec<u32>>,
    /// Of this PE's group.
    pub group_comm: Option<Rc<Comm>>,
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
            groups: Vec::new(),
            group_comm: None,
            is_incast: false,
            me,
        }
    }

    /// Collective. Each of `units` is the members of a group, or else an origin and its target.
    pub fn assemble(session: &Session, units: Vec<Vec<u32>>, is_group: bool, on_gpu: bool) -> Self {
        let pairs: Vec<Pair> = units.iter().map(|unit| ends(unit)).collect();
        let groups = if is_group { units } else { Vec::new() };
        let reverses = pairs.iter().map(|pair| pair.reversed()).filter(|_| session.request.bidir);
        let ring = |group: &Vec<u32>| {
            let next = group.iter().cycle().skip(1);
            Vec::from_iter(group.iter().zip(next).map(|(&origin, &target)| Pair { origin, target }))
        };
        let flows: Vec<Pair> = match is_group {
            true => groups.iter().flat_map(ring).collect(),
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
        let comm = session.world.split(members.contains(&me).then_some(0));
        let own_group = groups.iter().find(|group| group.contains(&me)).map(|group| group[0]);
        let group_comm = is_group.then(|| session.world.split(own_group)).flatten().map(Rc::new);
        let is_incast = session.request.traffic == Traffic::Incast && !is_group;
        Self { pairs, flows, members, comm, take_turns, groups, group_comm, is_incast, me }
    }

    /// Empty outside groups.
    pub fn own_group(&self) -> &[u32] {
        self.groups.iter().find(|group| group.contains(&self.me)).map_or(&[], Vec::as_slice)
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

    /// The flows that count towards this PE's `pair`'s point.
    pub fn flows_of(&self, pair: Pair) -> impl Iterator<Item = Pair> {
        let group = self.own_group();
        let is_reverse = move |flow| self.flows.len() > self.pairs.len() && flow == pair.reversed();
        let counts =
            move |&flow: &Pair| group.contains(&flow.origin) || flow == pair || is_reverse(flow);
        self.flows.iter().copied().filter(counts)
    }

    /// The pair that this PE is in; under `--incast`, PE 0 gets the first.
    pub fn own_pair(&self) -> Option<Pair> {
        let is_own = |pair: &Pair| pair.origin == self.me || pair.target == self.me;
        match self.own_group() {
            [] => self.pairs.iter().copied().find(is_own),
            group => Some(ends(group)),
        }
    }

    /// For a member. One whose point is not `wanted` issues nothing, but keeps step.
    pub fn participants(&self, wanted: bool) -> Participants<'_> {
        let pair = self.own_pair().expect("only members measure");
        let as_one = !self.groups.is_empty();
        let is_an_origin = pair.origin == self.me || (!as_one && self.outgoing().is_some());
        let leads = wanted && is_an_origin;
        let reverse = self.flows_of(pair).find(|flow| leads && !as_one && flow.origin != self.me);
        let group = match self.own_group() {
            [] if self.is_incast => &self.members[..],
            [] => &[pair.origin, pair.target],
            group => group,
        };
        Participants {
            peers: self.comm.as_ref().map(|comm| comm as _),
            ranks: &self.members,
            own: self.index(self.me),
            leads,
            group: group.iter().map(|&rank| self.index(rank)).collect(),
            reverse: reverse.map(|flow| self.index(flow.origin)),
            together: self.flows.len() > 1 && !as_one,
            // A group's time is its slowest member's anyway.
            take_turns: self.take_turns && !as_one,
            as_one,
        }
    }
}

/// The first and the last of `ranks`.
pub fn ends(ranks: &[u32]) -> Pair {
    Pair { origin: ranks[0], target: ranks[ranks.len() - 1] }
}
