//! Random mixtures of faults, in clusters of many sizes.

use linkgauge_results::qualification::Verdict;
use linkgauge_results::qualify::FaultKind;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};

use crate::simulated::{Node, Simulated, name};

const MIXTURES: u64 = 3000;
const SIZES: [usize; 10] = [3, 4, 5, 6, 7, 8, 12, 17, 24, 60];
const MOST_BAD_HOSTS: usize = 6;

fn spoiled(random: &mut StdRng) -> Node {
    let sound = Node::default();
    let share = random.random_range(0.25..0.9);
    match random.random_range(0..9) {
        0 => Node { slow_out: share, ..sound },
        1 => Node { slow_in: share, ..sound },
        2 => Node { slow_out: share, slow_in: share, ..sound },
        3 => Node { delay: 200.0, ..sound },
        4 => Node { is_lossy: true, ..sound },
        5 => Node { fault: Some((FaultKind::WrongData, 1.0)), ..sound },
        6 => Node { fault: Some((FaultKind::BlackHole, 1.0)), ..sound },
        7 => Node { fault: Some((FaultKind::Unreachable, 1.0)), ..sound },
        _ => Node { dies: Some(random.random_range(1..4)), ..sound },
    }
}

/// At least two hosts stay sound. With the sorted names of the others.
fn mixture(seed: u64) -> (Simulated, Vec<String>) {
    let mut random = StdRng::seed_from_u64(seed);
    let hosts = *SIZES.choose(&mut random).unwrap();
    let mut cluster = Simulated::new(hosts, seed);
    cluster.is_rdma = random.random();
    let count = random.random_range(1..=MOST_BAD_HOSTS.min(hosts - 2));
    let mut bad = index::sample(&mut random, hosts, count).into_vec();
    bad.sort_unstable();
    bad.iter().for_each(|&host| cluster.nodes[host] = spoiled(&mut random));
    (cluster, bad.into_iter().map(name).collect())
}

#[test]
fn no_bad_host_passes_behind_other_faults() {
    let mut inexact = Vec::new();
    for seed in 0..MIXTURES {
        let (mut cluster, bad) = mixture(seed);
        let judged = cluster.qualify();
        for host in &bad {
            assert_ne!(judged.verdict_of(host), Verdict::Pass, "{host} with seed {seed}");
        }
        if judged.bad_hosts != bad {
            inexact.push(seed);
        }
    }
    assert!(inexact.len() as u64 <= MIXTURES / 500, "the culprits are not exact for {inexact:?}");
}
