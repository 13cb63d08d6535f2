//! Where each PE is, and how a finding names it.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use crate::{Finding, FindingKind, Gpu, Pe, Report, Run, text};

struct Site<'a> {
    host: u32,
    local_rank: usize,
    pe: Option<&'a Pe>,
}

pub struct Sites<'a> {
    by_rank: HashMap<u32, Site<'a>>,
    /// Each host's name, and its number of PEs. A host's number is its place here.
    hosts: IndexMap<String, usize>,
}

impl<'a> Sites<'a> {
    /// A PE whose host was not recorded counts as alone on one.
    pub fn of(report: &'a Report) -> Self {
        let mut sites = Self::of_run(&report.run);
        for point in &report.points {
            let flows = point.directions.iter().flat_map(|flow| [flow.origin, flow.target]);
            let ranks = flows.chain([point.key.origin, point.key.target]);
            ranks.for_each(|rank| sites.add(rank, None));
        }
        sites
    }

    pub fn of_run(run: &'a Run) -> Self {
        let mut sites = Self { by_rank: HashMap::new(), hosts: IndexMap::new() };
        run.pes.iter().for_each(|pe| sites.add(pe.rank, Some(pe)));
        sites
    }

    fn add(&mut self, rank: u32, pe: Option<&'a Pe>) {
        self.by_rank.entry(rank).or_insert_with(|| {
            let name = pe.map_or_else(|| format!("the host of PE {rank}"), |pe| pe.host.clone());
            let entry = self.hosts.entry(name);
            let host = entry.index() as u32;
            let count = entry.or_default();
            *count += 1;
            Site { host, local_rank: *count - 1, pe }
        });
    }

    pub fn has(&self, rank: u32) -> bool {
        self.by_rank.contains_key(&rank)
    }

    pub fn host(&self, rank: u32) -> u32 {
        self.by_rank[&rank].host
    }

    pub fn local_rank(&self, rank: u32) -> usize {
        self.by_rank[&rank].local_rank
    }

    pub fn pe(&self, rank: u32) -> Option<&'a Pe> {
        self.by_rank[&rank].pe
    }

    pub fn gpu(&self, rank: u32) -> Option<&'a Gpu> {
        self.pe(rank)?.gpu.as_ref()
    }

    pub fn pe_count(&self) -> u32 {
        self.by_rank.len() as u32
    }

    pub fn host_count(&self) -> u32 {
        self.hosts.len() as u32
    }

    pub fn host_name(&self, host: u32) -> &str {
        self.hosts.get_index(host as usize).map_or("", |(name, _)| name)
    }

    /// `node2` if `ranks` are all of that host's PEs, or else `PE 4, 5 on node2`; and so for each host.
    pub fn name(&self, ranks: &[u32]) -> String {
        let hosts = crate::group_by(ranks, |&&rank| self.host(rank));
        let names = hosts.iter().map(|(host, ranks)| match self.host_name(*host) {
            name if ranks.len() == self.hosts[*host as usize] => name.to_owned(),
            name => format!("PE {} on {name}", text::some_of(ranks, 8)),
        });
        text::some_of(names, 8)
    }

    /// The PEs of each host, in order.
    pub fn ranks_by_host(&self) -> Vec<Vec<u32>> {
        let mut ranks = vec![Vec::new(); self.hosts.len()];
        self.by_rank.iter().for_each(|(&rank, site)| ranks[site.host as usize].push(rank));
        ranks.iter_mut().for_each(|ranks| ranks.sort_unstable());
        ranks
    }

    /// A finding about `ranks`, as yet without evidence. They are culprits if `certain`, and else
    /// suspects. Suspects that are all on one host still show which host it is.
    pub fn finding(
        &self,
        kind: FindingKind,
        ranks: &[u32],
        certain: bool,
        text: String,
    ) -> Finding {
        let hosts: BTreeSet<u32> = ranks.iter().map(|&rank| self.host(rank)).collect();
        let on_hosts: usize = hosts.iter().map(|&host| self.hosts[host as usize]).sum();
        let pes = if ranks.len() == on_hosts { Vec::new() } else { ranks.to_vec() };
        let names = hosts.iter().map(|&host| self.host_name(host).to_owned()).sorted().collect();
        let known = certain || hosts.len() == 1;
        let (hosts, suspects) = if known { (names, Vec::new()) } else { (Vec::new(), names) };
        Finding { hosts, suspects, pes, ..Finding::new(kind, text) }
    }
}
