//! Checks of the memory that transports lock and share.

use bench_defs::size::{self, GIB, MIB};
use results::protocol::Host;
use results::setup::Nic;

use super::check::Check;
use super::check::Section::System;

/// A PE registers its buffers whole, and MPI and UCX register pools of their own.
const LEAST_LOCKABLE: u64 = GIB;
/// MPI keeps the windows of all of a host's PEs there.
const LEAST_SHM: u64 = 256 * MIB;

pub fn locked(host: &Host) -> Check {
    let name = "ulimit -l";
    let Some(bytes) = host.lockable_bytes else { return System.ok(name, "unlimited") };
    let limit = size::approximate(bytes);
    let remedy = "set memlock to unlimited in /etc/security/limits.conf, as LimitMEMLOCK=infinity \
                  for slurmd, or with Docker's --ulimit memlock=-1";
    if bytes >= LEAST_LOCKABLE {
        System.ok(name, limit)
    } else if host.setup.nics.iter().any(Nic::is_rdma) {
        System.problem(
            name,
            format!("{limit} is too little to register buffers for RDMA"),
            Some(remedy),
        )
    } else {
        System.note(
            name,
            format!("{limit} would be too little for RDMA, but no device has that"),
            None,
        )
    }
}

pub fn shared(host: &Host) -> Check {
    let name = "/dev/shm";
    let remedy = "enlarge it (Docker's --shm-size=1g), or remove what dead jobs have left there";
    match host.shm_bytes {
        None => System.problem(name, "it is missing", Some("mount a tmpfs there")),
        Some((0, _)) => System.ok(name, "it has no limit"),
        Some((_, LEAST_SHM..)) => {
            System.ok(name, format!("at least {} is free", size::format(LEAST_SHM)))
        }
        Some((all, free)) => {
            let [all, free] = [all, free].map(size::approximate);
            let text = format!("{free} of {all} is free, so MPI's larger windows will not fit");
            System.problem(name, text, Some(remedy))
        }
    }
}
