//! Warnings about a set-up that gives a true number for something other than what the user meant.

use std::cell::RefCell;
use std::collections::HashSet;

use bench_defs::{Request, Transport};
use results::protocol::Event;
use results::{Path, Point};
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use crate::path;
use crate::session::Session;
use crate::setup::{self, Place};
use crate::transport;

/// The variables that list transports, each with its test for leaving shared memory out.
const TRANSPORT_LISTS: [(&str, RulesOut); 2] = [
    ("OMPI_MCA_btl", |list| transport::leaves_out(list, &["vader", "sm", "smcuda"])),
    ("UCX_TLS", transport::ucx::rules_out_shared_memory),
];

type RulesOut = fn(&str) -> bool;

/// The variables that list network devices, each with the transports that it may steer.
const DEVICE_LISTS: [(&str, &[Transport]); 7] = [
    ("UCX_NET_DEVICES", &[Transport::Ucx, Transport::Mpi, Transport::Nvshmem]),
    ("OMPI_MCA_btl_tcp_if_include", &[Transport::Mpi]),
    ("OMPI_MCA_btl_openib_if_include", &[Transport::Mpi]),
    ("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", &[Transport::Mpi]),
    ("FI_TCP_IFACE", &[Transport::Mpi, Transport::Nvshmem]),
    ("FI_VERBS_IFACE", &[Transport::Mpi, Transport::Nvshmem]),
    ("NVSHMEM_HCA_LIST", &[Transport::Nvshmem]),
];

/// What one PE's variables ask of the path.
#[derive(Default, Serialize, Deserialize)]
struct Wishes {
    /// The warnings to give if its data goes through shared memory.
    against_shared_memory: Vec<String>,
    device_lists: Vec<DeviceList>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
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
    transport: Transport,
    /// By rank.
    wishes: Vec<Wishes>,
    /// What bears on every point of the stage in hand.
    of_stage: Vec<String>,
    told: RefCell<HashSet<String>>,
}

impl Cautions {
    /// Collective.
    pub fn gather(session: &Session, transport: Transport) -> Self {
        let variable = |name: &str| session.run.environment.get(name);
        let mut mine = Wishes::default();
        for (name, rules_out) in TRANSPORT_LISTS {
            let value = variable(name).filter(|value| rules_out(value));
            mine.against_shared_memory.extend(value.map(|value| no_effect(name, value, transport)));
        }
        for (name, _) in DEVICE_LISTS.iter().filter(|(_, steered)| steered.contains(&transport)) {
            let list = |value: &String| DeviceList::read(name, value, &path::devices());
            mine.device_lists.extend(variable(name).and_then(list));
        }
        let wishes = session.world.gather(&mine);
        Self { transport, wishes, of_stage: Vec::new(), told: RefCell::default() }
    }

    pub fn enter(&mut self, session: &Session, stage: &Stage) {
        self.of_stage.clear();
        if session.rank() != 0 {
            return;
        }
        let place = |&rank: &u32| &session.places[rank as usize];
        let members: Vec<&Place> = stage.members.iter().map(place).collect();
        if let Some(short) = setup::short_of_cores(&members).filter(|_| !self.transport.is_gpu()) {
            self.of_stage.push(format!(
                "PEs on {} share a core, so this measures the scheduler as much as the path; give each a core of its own",
                short.pe.host
            ));
        }
        if self.transport.is_gpu() && stage.origins_take_turns() {
            self.of_stage.push("origins share a GPU and take turns on it, so the time until all are done is what counts".into());
        }
    }

    /// Gives `point` its warnings, and tells the launcher those that are new.
    pub fn add_to(&self, point: &mut Point, session: &Session) {
        for warning in self.of_stage.iter().cloned().chain(self.of_point(point, session)) {
            if self.told.borrow_mut().insert(warning.clone()) {
                session.tell(Event::Warning(warning.clone()));
            }
            if !point.warnings.contains(&warning) {
                point.warnings.push(warning);
            }
        }
    }

    fn of_point(&self, point: &Point, session: &Session) -> Vec<String> {
        let mut warnings = Vec::new();
        let is_proxied = self.transport == Transport::Nvshmem
            && !matches!(point.path, Path::SameGpu | Path::GpuPeer)
            && point.route.is_some();
        if is_proxied && session.places[point.key.origin as usize].cores.len() == 1 {
            warnings.push(
                "a PE shares its only core with NVSHMEM's proxy thread; give each PE two cores \
                 (mpirun --map-by slot:PE=2, or srun --cpus-per-task=2)"
                    .into(),
            );
        }
        let origin = &self.wishes[point.key.origin as usize];
        let target = &self.wishes[point.key.target as usize];
        if point.path == Path::SharedMemory {
            warnings.extend_from_slice(&origin.against_shared_memory);
            warnings.extend_from_slice(&target.against_shared_memory);
        }
        let lists = origin.device_lists.iter().chain(&target.device_lists);
        warnings.extend(lists.filter_map(|list| self.missing_devices(list, session)));
        warnings.extend(origin.device_lists.iter().filter_map(|list| list.bypassed_by(point)));
        warnings
    }

    fn missing_devices(&self, list: &DeviceList, session: &Session) -> Option<String> {
        list.missing.first()?;
        let alike = self.wishes.iter().zip(&session.places);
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

fn no_effect(name: &str, value: &str, transport: Transport) -> String {
    let remedy = match transport {
        Transport::Mpi if name == "OMPI_MCA_btl" => {
            "for TCP, also set --mca pml ob1 --mca osc pt2pt"
        }
        _ if name == "OMPI_MCA_btl" => "it steers only --transport mpi",
        _ => "it steers only --transport ucx, and an MPI whose windows use UCX",
    };
    format!(
        "{name}={value} had no effect on what was measured, which went through shared memory; {remedy}"
    )
}

/// Notes on the flags that mean nothing to `transport`.
pub fn idle_flags(request: &Request, transport: Transport) -> Vec<String> {
    let grid = [
        ("--ctas", request.ctas.is_some()),
        ("--threads-per-cta", request.threads_per_cta.is_some()),
        ("--round-barrier", request.round_barrier),
    ];
    let given = grid.into_iter().filter(|&(_, given)| given && !transport.is_gpu());
    let mut notes: Vec<String> = given
        .map(|(flag, _)| format!("{flag} has no effect on {transport}, which runs no kernel"))
        .collect();
    let streams_atomics = request.benchmarks.contains(&bench_defs::Benchmark::AtomicBw);
    if request.window.is_some()
        && streams_atomics
        && !matches!(transport, Transport::Mpi | Transport::Ucx)
    {
        notes.push(format!("--window has no effect on the atomics of {transport}, which are single instructions or threads"));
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

    #[test]
    fn only_a_list_that_leaves_shared_memory_out_is_meant_to() {
        let lists = ["self,tcp", "^vader", "self,vader", "^openib", ""];
        assert_eq!(
            lists.map(|list| transport::leaves_out(list, &["vader"])),
            [true, true, false, false, false]
        );
    }
}
