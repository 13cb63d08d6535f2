//! Warnings about a set-up that gives a true number for something other than what the user meant.

use std::collections::HashSet;

use bench_defs::Capability;
use bench_defs::catalogue::Param;
use bincode::{Decode, Encode};
use results::protocol::Event;
use results::{Path, Point};

use crate::pair_set::PairSet;
use crate::path;
use crate::session::Session;
use crate::setup::{self, Placement};
use crate::transport::choose::Open;
use crate::transport::provider::Provider;

/// What one PE's variables ask of the path.
#[derive(Default, Encode, Decode)]
struct Wishes {
    /// The warnings to give if its data goes through shared memory.
    against_shared_memory: Vec<String>,
    device_lists: Vec<DeviceList>,
    /// What keeps it from its host's RDMA ports, where that can be told.
    why_tcp: Option<String>,
}

#[derive(Debug, PartialEq, Encode, Decode)]
struct DeviceList {
    /// As `NAME=value`.
    setting: String,
    /// The entries that match no device of the PE's host.
    missing: Vec<String>,
    /// The devices that the others stand for.
    devices: Vec<String>,
}

/// Only rank 0's has anything in it.
pub struct Cautions {
    on_gpu: bool,
    /// By rank.
    wishes: Vec<Wishes>,
    /// What bears on every point of the set in hand.
    of_set: Vec<String>,
    told: HashSet<String>,
}

impl Cautions {
    /// Collective. It also tells of the flags that mean nothing to the transport.
    pub fn gather(session: &Session, providers: &[Box<dyn Provider>], open: &Open) -> Self {
        idle_flags(session, open).into_iter().for_each(|note| session.tell(Event::Note(note)));
        let variable = |name: &str| session.run.environment.get(name);
        let mut mine = Wishes::default();
        for (index, other) in providers.iter().enumerate() {
            let Some(list) = other.path_list() else { continue };
            let name = list.variable;
            let remedy = if index == open.provider { list.remedy } else { list.steers };
            let value = variable(name).filter(|value| list.rules_out_shared_memory(value));
            mine.against_shared_memory.extend(value.map(|value| {
                format!("{name}={value} had no effect on what was measured, which went through shared memory; {remedy}")
            }));
        }
        for name in providers[open.provider].device_lists() {
            let list = |value: &String| DeviceList::read(name, value, &path::devices());
            mine.device_lists.extend(variable(name).and_then(list));
        }
        if session.here().has_rdma() && !session.on_one_host() {
            mine.why_tcp = path::why_tcp(&session.run.environment, open.spec.name == "mpi");
        }
        Self {
            on_gpu: open.spec.runs_on_gpu,
            wishes: session.world.gather(&mine),
            of_set: Vec::new(),
            told: HashSet::new(),
        }
    }

    pub fn enter(&mut self, session: &Session, set: &PairSet) {
        self.of_set.clear();
        if session.rank() != 0 {
            return;
        }
        let members: Vec<&Placement> =
            set.members.iter().map(|&rank| session.placement(rank)).collect();
        if let Some(short) = setup::short_of_cores(&members).filter(|_| !self.on_gpu) {
            self.of_set.push(format!(
                "PEs on {} share a core, so this measures the scheduler as much as the path; give each a core of its own",
                short.pe.host
            ));
        }
        if self.on_gpu && set.take_turns && set.groups.is_empty() {
            self.of_set.push("origins share a GPU and take turns on it, so the time until all are done is what counts".into());
        }
    }

    /// Gives `point` its warnings, and tells the launcher those that are new.
    pub fn add_to(&mut self, point: &mut Point, session: &Session) {
        for warning in self.of_point(point, session) {
            if self.told.insert(warning.clone()) {
                session.tell(Event::Warning(warning.clone()));
            }
            if !point.warnings.contains(&warning) {
                point.warnings.push(warning);
            }
        }
    }

    fn of_point(&self, point: &Point, session: &Session) -> Vec<String> {
        let mut warnings = self.of_set.clone();
        let origin = &self.wishes[point.key.origin as usize];
        let target = &self.wishes[point.key.target as usize];
        if point.path == Path::SharedMemory {
            warnings.extend_from_slice(&origin.against_shared_memory);
            warnings.extend_from_slice(&target.against_shared_memory);
        }
        let lists = origin.device_lists.iter().chain(&target.device_lists);
        warnings.extend(lists.filter_map(|list| self.missing_devices(list, session)));
        warnings.extend(origin.device_lists.iter().filter_map(|list| list.bypassed_by(point)));
        warnings.extend(self.tcp_beside_rdma(point, session));
        warnings
    }

    fn tcp_beside_rdma(&self, point: &Point, session: &Session) -> Option<String> {
        let ranks = [point.key.origin, point.key.target];
        let [origin, target] = ranks.map(|rank| session.placement(rank));
        let is_tcp =
            point.route.as_ref()?.devices.iter().any(|device| device.protocol == path::TCP);
        if !is_tcp || origin.host == target.host || !origin.has_rdma() || !target.has_rdma() {
            return None;
        }
        let cause = ranks.iter().find_map(|&rank| self.wishes[rank as usize].why_tcp.as_deref());
        let cause = cause.unwrap_or("the library chose it, perhaps by a settings file or for want of a route between the ports");
        Some(format!(
            "TCP was measured between hosts that have an active RDMA port: {cause}; --transport verbs tries the ports themselves"
        ))
    }

    fn missing_devices(&self, list: &DeviceList, session: &Session) -> Option<String> {
        list.missing.first()?;
        let alike = self.wishes.iter().zip(&session.placements);
        let alike = alike.filter(|(wishes, _)| wishes.device_lists.contains(list));
        let mut hosts: Vec<&str> = alike.map(|(_, place)| place.pe.host.as_str()).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let hosts = match hosts[..] {
            [first, _, _, _, ..] => format!("{first} and {} other hosts", hosts.len() - 1),
            _ => hosts.join(" and "),
        };
        let extent = if list.devices.is_empty() { "" } else { "part of " };
        let missing = list.missing.join(" or ");
        Some(format!("{extent}{} had no effect: there is no {missing} on {hosts}", list.setting))
    }
}

impl DeviceList {
    /// `None` unless `value` names the devices to use, and not those to avoid or a subnet.
    fn read(name: &str, value: &str, present: &[String]) -> Option<Self> {
        if value.is_empty() || value == "all" || value.contains(['^', '/']) {
            return None;
        }
        let setting = format!("{name}={value}");
        let mut list = Self { setting, missing: Vec::new(), devices: Vec::new() };
        for entry in value.split(',').map(str::trim) {
            let is_meant = |device: &&String| {
                *device == entry || device.split_once(':').is_some_and(|(card, _)| card == entry)
            };
            let meant: Vec<&String> = present.iter().filter(is_meant).collect();
            list.missing.extend(meant.is_empty().then(|| entry.to_owned()));
            list.devices.extend(meant.into_iter().flat_map(|device| path::beneath(device)));
        }
        Some(list)
    }

    fn bypassed_by(&self, point: &Point) -> Option<String> {
        let carriers = &point.route.as_ref()?.devices;
        // The kernel takes every address of its own host through `lo`.
        let other = carriers.iter().find(|d| d.name != "lo" && !self.devices.contains(&d.name))?;
        (!self.devices.is_empty()).then(|| {
            format!(
                "{} had no effect on what was measured, which went over {}",
                self.setting, other.name
            )
        })
    }
}

fn idle_flags(session: &Session, open: &Open) -> Vec<String> {
    let request = &session.request;
    let name = &open.spec.name;
    let grid = [
        ("--ctas", request.ctas.is_some()),
        ("--threads-per-cta", request.threads_per_cta.is_some()),
        ("--round-barrier", request.round_barrier),
    ];
    let given = grid.into_iter().filter(|&(_, given)| given && !open.spec.runs_on_gpu);
    let mut notes: Vec<String> = given
        .map(|(flag, _)| format!("{flag} has no effect on {name}, which runs no kernel"))
        .collect();
    let is_its_own = |param: &Param| open.spec.params.iter().any(|own| own.name == param.name);
    let others = session.catalogue.transports.iter().flat_map(|transport| &transport.params);
    let idle = others.filter(|param| {
        request.params.contains_key(&param.name)
            && !is_its_own(param)
            && request.transport.is_none()
    });
    notes.extend(idle.map(|param| format!("--param {} has no effect on {name}", param.name)));
    let streams_atomics = session.needing(Capability::Atomics).any(|spec| !spec.latency);
    let window =
        open.transport.borrow_mut().atomics().map(|atomics| atomics.window(request.window));
    if request.window.is_some()
        && streams_atomics
        && window.is_some_and(|used| used != request.window)
    {
        notes.push(format!("--window has no effect on the atomics of {name}, which are single instructions or threads"));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_the_host_lacks_is_found() {
        let present = ["mlx5_0:1".to_owned(), "nic7".to_owned()];
        let missing = |value| DeviceList::read("X", value, &present).map(|list| list.missing);
        assert_eq!(missing("mlx5_0:1,mlx5_0,nic7"), Some(vec![]));
        assert_eq!(missing("mlx5_0:2,nic7,nic"), Some(vec!["mlx5_0:2".into(), "nic".into()]));
        assert_eq!(["all", "^nic9", "10.0.0.0/8"].map(missing), [None, None, None]);
    }
}
