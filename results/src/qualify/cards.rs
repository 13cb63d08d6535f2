//! The GPUs that a host has, and that the job cannot use.

use std::collections::BTreeMap;

use super::cluster::Host;
use super::judged::Judged;
use crate::health::Health;
use crate::setup::Card;
use crate::{Finding, FindingKind};

/// By host, why GPUs that it should show the job are not there. A job that has as many of every
/// host's was given no more.
pub fn unseen(healths: &BTreeMap<u32, Health>, judged: &mut Judged) -> Vec<(u32, String)> {
    let seen = |health: &Health| health.gpus.as_ref().map_or(0, Vec::len);
    let most = healths.values().map(seen).max().unwrap_or(0);
    let installed = healths.values().map(|health| health.setup.gpus.len()).max().unwrap_or(0);
    if (1..installed).contains(&most) {
        judged
            .limits
            .push(format!("All but {most} of a host's {installed} GPUs: the job has no more."));
    }
    let why = |health: &Health| match &health.gpus {
        Err(why) if !health.setup.gpus.is_empty() => Some(format!("the GPUs: {why}")),
        Ok(own) if own.len() < most.min(health.setup.gpus.len()) => {
            Some(format!("some GPUs: the job sees {}, and on other hosts {most}", own.len()))
        }
        _ => None,
    };
    healths.iter().filter_map(|(&host, health)| Some((host, why(health)?))).collect()
}

/// Fails the hosts with a card that is off the bus, which needs no other host to compare with. Gives,
/// by host, the cards that are out of use for another reason.
pub fn out_of_order(
    hosts: &[Host],
    healths: &BTreeMap<u32, Health>,
    judged: &mut Judged,
) -> Vec<(u32, String)> {
    let mut gaps = Vec::new();
    for (&host, health) in healths {
        let name = &hosts[host as usize].name;
        for card in health.setup.gpus.iter().filter(|card| card.state != Card::UP) {
            let Card { pci_bus_id, state, .. } = card;
            if state == Card::OFF_THE_BUS {
                let text = format!(
                    "On {name}, GPU {pci_bus_id} is {state}. Look for Xid 79 in its kernel's log."
                );
                let finding = Finding::new(FindingKind::SlowGpu, text);
                judged.fail(Finding { hosts: vec![name.clone()], ..finding });
            } else {
                gaps.push((host, format!("GPU {pci_bus_id}, which is {state}")));
            }
        }
    }
    gaps
}
