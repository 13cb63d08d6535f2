//! Trials that failed although the same hosts did well before or after, as over a link that flaps.
//!
//! One lapse cannot be confirmed, so it blames no host. It still rules out a pass.

use std::collections::{BTreeMap, BTreeSet};

use super::words::NAMED;
use crate::{Finding, FindingKind, text};

/// Lapses with fewer peers may share a host by chance.
const PEERS_OF_A_CULPRIT: usize = 3;
/// The most peers that are kept for a host.
const MOST_PEERS: usize = 64;

/// By host, the peers with which it has had a lapse.
#[derive(Default)]
pub struct Lapses(BTreeMap<String, BTreeSet<String>>);

impl Lapses {
    pub fn add(&mut self, [one, other]: [String; 2]) {
        for (host, peer) in [(one.clone(), other.clone()), (other, one)] {
            let peers = self.0.entry(host).or_default();
            if peers.len() < MOST_PEERS {
                peers.insert(peer);
            }
        }
    }

    /// For each host whose peers have had lapses with no other.
    pub fn culprits(&self) -> impl Iterator<Item = Finding> {
        let is_culprit = |(_, peers): &(_, &BTreeSet<String>)| {
            let only_with_it = peers.iter().filter(|&peer| self.0[peer].len() == 1);
            only_with_it.count() >= PEERS_OF_A_CULPRIT
        };
        self.0.iter().filter(is_culprit).map(|(host, peers)| {
            let text = format!(
                "{host} fails now and then, with {}. Look at its cable and its switch port.",
                text::some_of(peers, NAMED)
            );
            Finding {
                hosts: vec![host.clone()],
                ..Finding::new(FindingKind::UnreachableHost, text)
            }
        })
    }
}
