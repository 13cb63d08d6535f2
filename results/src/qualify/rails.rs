//! Which network devices of the hosts belong together.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::cluster::Rail;
use crate::group_by;
use crate::health::Health;
use crate::setup::Nic;

/// The rails of the devices that are up and can be driven. `wanted` names some, or else all are.
pub fn find(healths: &BTreeMap<u32, Health>, wanted: &[String]) -> Vec<Rail> {
    let drivable = healths.iter().flat_map(|(&host, health)| {
        let nics = health.setup.nics.iter().filter(|nic| is_drivable(nic, health));
        nics.map(move |nic| (host, nic))
    });
    let by_kind = group_by(drivable, |(_, nic)| nic.kind.clone());
    let mut rails = by_kind.into_iter().flat_map(|(_, nics)| of_one_kind(nics)).collect_vec();
    rails.retain(|rail| wanted.is_empty() || wanted.iter().any(|name| is_called(rail, name)));

    let has_rdma = rails.iter().any(|rail| rail.is_rdma && rail.devices.len() > 1);
    let is_candidate = |rail: &Rail| rail.is_rdma == has_rdma && rail.devices.len() > 1;
    let rates = rails.iter().filter(|rail| is_candidate(rail)).map(|r| r.link_gbit_per_second);
    let fastest = rates.flatten().fold(0.0, f64::max);
    for rail in &mut rails {
        // A far slower one is for management or storage.
        let is_fast = rail.link_gbit_per_second.is_none_or(|rate| 2.0 * rate > fastest);
        rail.is_main = is_candidate(rail) && is_fast;
    }
    rails
}

/// `mlx5_0` stands for each of its ports.
pub fn is_called(rail: &Rail, name: &str) -> bool {
    rail.name == name || rail.name.split(':').next() == Some(name)
}

/// IPoIB would only measure the kernel, on a port that is a rail already.
fn is_drivable(nic: &Nic, health: &Health) -> bool {
    let has_verbs = || health.setup.nics.iter().any(|nic| nic.has_verbs() && nic.is_up());
    let is_twin = nic.kind == Nic::IPOIB && has_verbs();
    nic.is_up() && (nic.has_verbs() || (health.interfaces.contains(&nic.name) && !is_twin))
}

/// Names can follow a slot or a MAC address. A host's devices with unusual names take the places
/// of the usual ones that it lacks.
fn of_one_kind(nics: Vec<(u32, &Nic)>) -> Vec<Rail> {
    let by_host = group_by(nics, |&(host, _)| host);
    let names = |own: &[(u32, &Nic)]| own.iter().map(|(_, nic)| nic.device().name).collect_vec();
    let lists = group_by(&by_host, |(_, own)| names(own));
    let usual = lists.iter().rev().max_by_key(|(_, holders)| holders.len());
    let usual = &usual.expect("a kind has a device").0;

    let mut members: IndexMap<String, Vec<(u32, &Nic)>> = IndexMap::new();
    for (_, own) in &by_host {
        let own_names = names(own);
        let mut lacking = usual.iter().filter(|name| !own_names.contains(name));
        for (&member, name) in own.iter().zip(&own_names) {
            let place = if usual.contains(name) { name } else { lacking.next().unwrap_or(name) };
            members.entry(place.clone()).or_default().push(member);
        }
    }
    members.into_iter().map(|(name, members)| rail(name, &members)).collect()
}

fn rail(name: String, members: &[(u32, &Nic)]) -> Rail {
    // An emulated RDMA device has no driver, and its rate is made up.
    let real = members.iter().filter(|(_, nic)| !nic.is_virtual && nic.driver.is_some());
    let rates = real.filter_map(|(_, nic)| nic.gbit_per_second).sorted_by(f64::total_cmp);
    let rates = rates.collect_vec();
    Rail {
        name,
        is_rdma: members[0].1.has_verbs(),
        devices: members.iter().map(|&(host, nic)| (host, nic.device().name)).collect(),
        link_gbit_per_second: rates.get(rates.len() / 2).copied(),
        is_main: false,
    }
}
