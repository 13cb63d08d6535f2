//! Error counters that grew while the hosts were at work.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::cluster::Host;
use super::judged::Judged;
use super::words::NAMED;
use crate::health::{Counter, Health, Meaning};
use crate::setup::Card;
use crate::{Evidence, Finding, FindingKind, text};

/// The growth in one pass from which a counter shows a fault.
fn limit(meaning: Meaning) -> u64 {
    match meaning {
        Meaning::Error => 1,
        Meaning::Corrected => 100,
        Meaning::Throttled => 500,
        Meaning::Congestion => u64::MAX,
    }
}

pub fn judge(
    hosts: &[Host],
    before: &BTreeMap<u32, Health>,
    after: &BTreeMap<u32, Health>,
    judged: &mut Judged,
) {
    let mut harmless = Vec::new();
    for (host, now) in after {
        let name = &hosts[*host as usize].name;
        let earlier = before.get(host).into_iter().flat_map(|health| &health.counters);
        let earlier: HashMap<_, _> = earlier.map(|c| ((&c.device, &c.name), c.value)).collect();
        let grown = now.counters.iter().filter_map(|counter| {
            let start = earlier.get(&(&counter.device, &counter.name))?;
            Some((counter, counter.value.checked_sub(*start).filter(|&increase| increase > 0)?))
        });
        let (faults, rest): (Vec<_>, Vec<_>) =
            grown.partition(|(counter, increase)| *increase >= limit(counter.meaning));
        harmless.extend(rest.iter().map(|grown| format!("{} of {name}", phrase(grown))));
        let (of_gpus, of_nics) = faults.iter().partition(|(c, _)| c.device.starts_with(Card::KIND));
        for (kind, grown, advice) in [
            (FindingKind::LossyHost, of_nics, "Look at the cable, the switch port and the slot."),
            (FindingKind::SlowGpu, of_gpus, "Look at its cooling, its seat and `nvidia-smi -q`."),
        ] {
            finding(kind, name, grown, advice).into_iter().for_each(|one| judged.fail(one));
        }
    }
    note_saturated(hosts, after, judged);
    let read = after.values().flat_map(|health| &health.counters).map(|c| &c.name).unique();
    let read = read.collect_vec();
    if read.is_empty() {
        judged.limits.push("Error counters, of which no device has any.".into());
        return;
    }
    let mut text = format!("Error counters before and after: {}.", text::some_of(read, 4));
    if !harmless.is_empty() {
        text += &format!(" Load or chance explains {}.", text::some_of(harmless, 3));
    }
    judged.compared.push(text);
}

/// A counter that cannot grow vouches for nothing, and it is the worst links that fill theirs.
fn note_saturated(hosts: &[Host], healths: &BTreeMap<u32, Health>, judged: &mut Judged) {
    let saturated = healths.iter().flat_map(|(&host, health)| {
        let own = health.counters.iter().filter(|counter| counter.is_saturated);
        own.map(move |counter| (&hosts[host as usize].name, counter))
    });
    let saturated = saturated.collect_vec();
    if saturated.is_empty() {
        return;
    }
    let places = saturated.iter().map(|(host, c)| format!("{} on {} of {host}", c.name, c.device));
    let text = format!(
        "Error counters that are full and count no further: {}. Reset them with `perfquery -R`, and run again.",
        text::some_of(places, NAMED)
    );
    judged.gap(text, saturated.into_iter().map(|(host, _)| host.clone()));
}

fn phrase((counter, increase): &(&Counter, u64)) -> String {
    format!("{increase} {} on {}", counter.name, counter.device)
}

fn finding(
    kind: FindingKind,
    host: &str,
    grown: Vec<&(&Counter, u64)>,
    advice: &str,
) -> Option<Finding> {
    let evidence = |&&(counter, increase): &&(&Counter, u64)| Evidence::Count {
        device: counter.device.clone(),
        counter: counter.name.clone(),
        increase,
    };
    let counts = text::some_of(grown.iter().map(|grown| phrase(grown)), 4);
    (!grown.is_empty()).then(|| Finding {
        hosts: vec![host.into()],
        evidence: grown.iter().map(evidence).collect(),
        ..Finding::new(kind, format!("{host} counted {counts} during the run. {advice}"))
    })
}
