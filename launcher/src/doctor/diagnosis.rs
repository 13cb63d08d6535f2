//! All the checks of all the hosts, with those that came out alike folded together.

use results::group_by;
use results::protocol::Inventory;
use serde::Serialize;

use super::check::{Check, Status};
use super::{devices, memory, pcie, software};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Those that were examined.
    pub hosts: Vec<String>,
    pub problems: usize,
    pub unchecked: usize,
    pub checks: Vec<Folded>,
}

#[derive(Debug, Serialize)]
pub struct Folded {
    #[serde(flatten)]
    pub check: Check,
    /// Where it came out so. Empty for a check of the job as a whole.
    pub hosts: Vec<String>,
}

impl Diagnosis {
    pub fn new(hosts: &[Inventory], of_job: Vec<Check>) -> Self {
        let name = |inventory: &Inventory| inventory.host.setup.hosts.concat();
        let of_hosts = hosts
            .iter()
            .flat_map(|host| of_host(host).into_iter().map(|check| (check, name(host))));
        let alike = group_by(of_hosts, |(check, _)| check.clone()).into_iter();
        let alike = alike.map(|(check, found)| Folded {
            check,
            hosts: found.into_iter().map(|(_, host)| host).collect(),
        });
        let of_job = of_job.into_iter().map(|check| Folded { check, hosts: Vec::new() });
        let by_name =
            group_by(alike.chain(of_job), |one| (one.check.section, one.check.name.clone()));
        let mut checks = Vec::from_iter(by_name.into_iter().flat_map(|(_, checks)| checks));
        checks.sort_by_key(|one| one.check.section);
        let count = |status| checks.iter().filter(|one| one.check.status == status).count();
        Self {
            hosts: hosts.iter().map(name).collect(),
            problems: count(Status::Problem),
            unchecked: count(Status::Unchecked),
            checks,
        }
    }
}

fn of_host(inventory: &Inventory) -> Vec<Check> {
    let host = &inventory.host;
    let parts = [
        vec![software::system(host), memory::locked(host), memory::shared(host)],
        software::libraries(inventory),
        devices::gpus(inventory),
        devices::nics(host),
        Vec::from_iter(software::ucx_module(host)),
        Vec::from_iter(devices::gpudirect(inventory)),
        pcie::checks(host),
    ];
    parts.concat()
}
