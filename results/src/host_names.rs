//! The hosts of the PEs in one launch or several, for naming a pair by more than its ranks.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::{Key, Run, multi_pair, text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostNames {
    /// `None` for a rank that was on different hosts in different launches.
    by_rank: BTreeMap<u32, Option<String>>,
    /// The PEs of each host, among those that stayed there.
    counts: BTreeMap<String, u32>,
}

impl HostNames {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut names = Self::default();
        runs.into_iter().for_each(|run| names.add(run));
        names
    }

    pub fn add(&mut self, run: &Run) {
        for pe in &run.pes {
            self.note(pe.rank, Some(&pe.host).filter(|host| !host.is_empty()));
        }
    }

    /// What all of these agree on.
    pub fn common<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut names = Self::default();
        for (&rank, host) in all.into_iter().flat_map(|one| &one.by_rank) {
            names.note(rank, host.as_ref());
        }
        names
    }

    fn note(&mut self, rank: u32, host: Option<&String>) {
        let known = self.by_rank.entry(rank).or_insert_with(|| {
            *self.counts.entry(host?.clone()).or_default() += 1;
            host.cloned()
        });
        if let Some(left) = known.take_if(|known| Some(&*known) != host) {
            self.counts.entry(left).and_modify(|count| *count -= 1);
        }
    }

    pub fn host(&self, rank: u32) -> Option<&str> {
        self.by_rank.get(&rank)?.as_deref()
    }

    /// The same, unless all PEs have one host, whose name would then only be repeated.
    pub fn telling(&self, rank: u32) -> Option<&str> {
        self.host(rank).filter(|_| self.counts.len() > 1)
    }

    /// `node1 -> node2`, or one name for work within a host. Empty if that would not tell anything.
    pub fn ends(&self, key: &Key) -> String {
        match (self.telling(key.origin), self.telling(key.target)) {
            _ if multi_pair::is_total(key) => String::new(),
            // A key does not say which PEs between its ends are in a group.
            (Some(first), Some(last)) if key.is_group() => {
                let is_whole_host = first == last && key.ranks == Some(self.counts[first]);
                if is_whole_host { first.into() } else { String::new() }
            }
            (Some(origin), Some(target)) if origin == target => origin.into(),
            (Some(origin), Some(target)) if key.bidir => format!("{origin} <-> {target}"),
            (Some(origin), Some(target)) => format!("{origin} -> {target}"),
            _ => String::new(),
        }
    }

    /// `PE 0 -> 8 (node1 -> node2)`.
    pub fn place(&self, key: &Key) -> String {
        text::with_remark(text::place(key), self.ends(key))
    }

    /// [`text::series`] with the hosts.
    pub fn series(&self, key: &Key) -> String {
        text::with_remark(text::series(key), self.ends(key))
    }

    /// [`text::key`] with the hosts.
    pub fn key(&self, key: &Key) -> String {
        text::with_remark(text::key(key), self.ends(key))
    }

    /// The first `most` hosts of `ranks`.
    pub fn some_of(&self, ranks: impl IntoIterator<Item = u32>, most: usize) -> String {
        text::some_of(ranks.into_iter().filter_map(|rank| self.telling(rank)).unique(), most)
    }

    /// A sentence that names the one host which all of `some` have at an end, if not `all` have.
    pub fn shared_end<'a>(
        &self,
        some: impl IntoIterator<Item = &'a Key>,
        all: impl IntoIterator<Item = &'a Key>,
    ) -> Option<String> {
        let ends = |key: &Key| {
            let both = [self.telling(key.origin)?, self.telling(key.target)?];
            (!key.is_group()).then_some(both)
        };
        let some: Vec<[&str; 2]> = some.into_iter().map(ends).collect::<Option<_>>()?;
        let is_in_each = |host: &&str| some.iter().all(|both| both.contains(host));
        let host = some.first()?.iter().copied().dedup().filter(is_in_each).exactly_one().ok()?;
        let has_others = all.into_iter().filter_map(ends).any(|both| !both.contains(&host));
        has_others.then(|| format!("All of them involve {host}."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pe;

    fn on(hosts: &str) -> Run {
        let pe = |(rank, host): (u32, &str)| Pe { rank, host: host.into(), ..Pe::default() };
        Run { pes: (0..).zip(hosts.split(' ')).map(pe).collect(), ..Run::default() }
    }

    fn pair(origin: u32, target: u32) -> Key {
        Key { origin, target, ..Key::default() }
    }

    #[test]
    fn a_host_is_named_only_if_every_launch_had_the_pe_there() {
        let names = HostNames::of(&[on("a b c"), on("a b d"), on("a b c")]);
        assert_eq!(names.place(&pair(0, 1)), "PE 0 -> 1 (a -> b)");
        assert_eq!(names.place(&pair(0, 2)), "PE 0 -> 2");
        let other = HostNames::of(&[on("a e c")]);
        let common = HostNames::common([&other, &names]);
        assert_eq!([0, 1, 2].map(|rank| common.host(rank)), [Some("a"), None, None]);
        assert_eq!(HostNames::of(&[on("a a")]).place(&pair(0, 1)), "PE 0 -> 1");
    }

    #[test]
    fn a_group_is_named_only_if_it_is_a_hosts_pes() {
        let names = HostNames::of(&[on("a b a")]);
        let group = |ranks| names.ends(&Key { ranks: Some(ranks), ..pair(0, 2) });
        assert_eq!([2, 3].map(group), ["a", ""]);
    }

    #[test]
    fn a_shared_end_is_one_that_sets_some_pairs_apart() {
        let names = HostNames::of(&[on("a b c")]);
        let all = [pair(0, 1), pair(2, 0), pair(1, 2)];
        let shared = |some, of| names.shared_end(&all[..some], &all[..of]);
        assert_eq!(shared(2, 3).as_deref(), Some("All of them involve a."));
        assert_eq!([shared(1, 3), shared(3, 3), shared(2, 2)], [None, None, None]);
    }
}
