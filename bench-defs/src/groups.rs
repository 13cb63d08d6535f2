//! Which PEs make each group, and which groups are measured at the same time.

use std::collections::BTreeMap;

use crate::request::Groups;

/// The sets of groups, given each PE's host. Groups within hosts share nothing, and run together.
/// A PE that would be alone in its group is in none.
pub fn sets(groups: Groups, hosts: &[u32]) -> Vec<Vec<Vec<u32>>> {
    let mut on_host: BTreeMap<u32, u32> = BTreeMap::new();
    let mut by_key: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for (rank, &host) in (0..).zip(hosts) {
        let earlier = on_host.entry(host).or_default();
        let key = match groups {
            Groups::All => 0,
            Groups::Host => host,
            Groups::Rail => *earlier,
        };
        *earlier += 1;
        by_key.entry(key).or_default().push(rank);
    }
    let all: Vec<Vec<u32>> = by_key.into_values().filter(|group| group.len() > 1).collect();
    match groups {
        Groups::Host if !all.is_empty() => vec![all],
        _ => all.into_iter().map(|group| vec![group]).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_run_together_and_rails_in_turn() {
        let hosts = [0, 1, 0, 1, 4, 0];
        assert_eq!(sets(Groups::All, &hosts), [[[0, 1, 2, 3, 4, 5]]]);
        assert_eq!(sets(Groups::Host, &hosts), [[vec![0, 2, 5], vec![1, 3]]]);
        assert_eq!(sets(Groups::Rail, &hosts), [[vec![0, 1, 4]], [vec![2, 3]]]);
        assert!(sets(Groups::Host, &[0, 1]).is_empty());
    }
}
