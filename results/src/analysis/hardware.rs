//! Sets the facts of the hosts' set-ups side by side, device against like device.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::setup::{Device, HostSetup};
use crate::{Run, group_by};

/// The state of a device that a host lacks, or that has no address there.
const MISSING: &str = "missing";

/// For each fact, such as `eth0 MTU`, its value on each host where it is known.
pub fn facts(run: &Run) -> IndexMap<String, Vec<(&str, String)>> {
    let mut devices = Vec::from_iter(run.host_setups.iter().map(HostSetup::devices_in_use));
    let kinds = IndexSet::<_>::from_iter(devices.iter().flatten().map(|device| device.kind));
    kinds.into_iter().for_each(|kind| name_alike(&run.host_setups, &mut devices, kind));
    let expected = expected(&run.host_setups, &devices);

    let mut facts: IndexMap<String, Vec<(&str, String)>> = IndexMap::new();
    for (setup, own) in run.host_setups.iter().zip(&devices) {
        let mut add = |fact: String, value: &str| {
            let values = setup.hosts.iter().map(|host| (host.as_str(), value.to_owned()));
            facts.entry(fact).or_default().extend(values);
        };
        setup.facts().iter().for_each(|(what, value)| add(what.to_string(), value));
        for name in &expected {
            let Some(device) = own.iter().find(|device| device.name == *name) else {
                add(name.to_string(), MISSING);
                continue;
            };
            let fact = |wanted| device.facts.iter().find(|(what, _)| *what == wanted);
            add(name.to_string(), fact(Device::STATE).map_or("present", |(_, state)| state));
            // All else about a device that is down follows from that.
            let rest = device.facts.iter().filter(|(what, _)| *what != Device::STATE);
            for (what, value) in rest.filter(|_| device.is_up) {
                add(format!("{name} {what}"), value);
            }
        }
    }
    facts
}

/// Device names can follow a slot or a MAC address. A host that lacks some of the usual names, and
/// has as many others, is taken to have the same devices.
fn name_alike(setups: &[HostSetup], devices: &mut [Vec<Device>], kind: &str) {
    let names = |own: &[Device]| {
        let of_kind = own.iter().filter(|device| device.kind == kind);
        Vec::from_iter(of_kind.map(|device| device.name.clone()))
    };
    let lists = group_by(setups.iter().zip(&*devices), |(_, own)| names(own));
    let usual = lists.into_iter().rev().max_by_key(|(_, holders)| {
        holders.iter().map(|(setup, _)| setup.hosts.len()).sum::<usize>()
    });
    let Some((usual, _)) = usual else { return };
    for own in devices {
        let own_names = names(own);
        if own_names.len() == usual.len() {
            let lacking = usual.iter().filter(|name| !own_names.contains(name));
            let others =
                own.iter_mut().filter(|one| one.kind == kind && !usual.contains(&one.name));
            others.zip(lacking).for_each(|(device, name)| device.name.clone_from(name));
        }
    }
}

/// The names of all devices, less the virtual ones that most hosts do without.
fn expected<'a>(setups: &[HostSetup], devices: &'a [Vec<Device>]) -> IndexSet<&'a str> {
    let mut holders: HashMap<&str, usize> = HashMap::new();
    for (setup, own) in setups.iter().zip(devices) {
        own.iter().for_each(|one| *holders.entry(&one.name).or_default() += setup.hosts.len());
    }
    let hosts: usize = setups.iter().map(|setup| setup.hosts.len()).sum();
    let counts = |device: &&Device| !device.is_virtual || holders[&*device.name] * 2 > hosts;
    devices.iter().flatten().filter(counts).map(|device| &*device.name).collect()
}

/// What was compared, if there is more than one host's set-up.
pub fn coverage(run: &Run) -> Option<String> {
    let hosts = HashSet::<_>::from_iter(run.host_setups.iter().flat_map(|s| &s.hosts)).len();
    let recorded = run.host_setups.iter().flat_map(|setup| {
        let of_devices = setup.devices_in_use().into_iter().flat_map(|device| device.facts);
        setup.facts().into_iter().chain(of_devices).map(|(what, _)| what)
    });
    let recorded = Vec::from_iter(IndexSet::<_>::from_iter(recorded)).join(", ");
    (hosts > 1).then(|| format!("The set-ups of {hosts} hosts, device by device: {recorded}."))
}
