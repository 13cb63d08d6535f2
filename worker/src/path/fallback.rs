//! Why a library uses TCP on a host that has an active RDMA port.

use std::collections::BTreeMap;
use std::path::Path;

use bench_defs::size::{self, MIB};
use procfs::process::{MMapPath, Process};

use crate::setup::limits::Ulimit;

/// Less pinned memory than this does not hold a library's queues.
const LEAST_PINNED: u64 = 16 * MIB;

/// Variables that list what a library may use, and how the entries that allow RDMA start.
const LISTS: [(&str, &[&str]); 6] = [
    ("UCX_TLS", &["all", "ib", "rc", "ud", "dc", "srd"]),
    ("OMPI_MCA_btl", &["openib", "uct", "ofi"]),
    ("OMPI_MCA_pml", &["ucx", "cm"]),
    ("OMPI_MCA_osc", &["ucx", "rdma"]),
    ("FI_PROVIDER", &["verbs", "mlx", "ucx", "psm", "opx", "efa", "cxi"]),
    ("I_MPI_OFI_PROVIDER", &["verbs", "mlx", "psm", "efa"]),
];

/// The cause in this process, if it can be told. `is_mpi` says that MPI carries the data, and not UCX alone.
pub fn why_tcp(environment: &BTreeMap<String, String>, is_mpi: bool) -> Option<String> {
    let settings =
        settings_against_rdma(environment, is_mpi, &super::ports::names().collect::<Vec<_>>());
    if !settings.is_empty() {
        return Some(format!("RDMA is ruled out by {}", settings.join(" and ")));
    }
    if !Path::new("/dev/infiniband").exists() && Path::new("/sys/class/infiniband").exists() {
        return Some(
            "there is no /dev/infiniband; load ib_uverbs, or give it to the container".into(),
        );
    }
    if let Some(limit) = Ulimit::Locked.bytes().filter(|&limit| limit < LEAST_PINNED) {
        return Some(format!("{} is only {}", Ulimit::Locked, size::approximate(limit)));
    }
    (is_loaded("libuct.so") && !is_loaded("libuct_ib.so")).then(|| {
        "UCX has not loaded its InfiniBand module, libuct_ib.so; use a build that has it".into()
    })
}

/// Each as `NAME=value`.
fn settings_against_rdma(
    environment: &BTreeMap<String, String>,
    is_mpi: bool,
    ports: &[String],
) -> Vec<String> {
    let cards = ports.iter().filter_map(|port| port.split(':').next());
    let cards: Vec<&str> = cards.chain(["all"]).collect();
    let lists = LISTS.into_iter().chain([("UCX_NET_DEVICES", &cards[..])]);
    let against = |(name, allowing): (&str, &[&str])| {
        let value = environment.get(name).filter(|value| !value.is_empty())?;
        let mut entries = value.trim_start_matches('^').split(',');
        let names_one = entries.any(|entry| allowing.iter().any(|start| entry.starts_with(start)));
        (names_one == value.starts_with('^')).then(|| format!("{name}={value}"))
    };
    lists.filter(|(name, _)| is_mpi || name.starts_with("UCX_")).filter_map(against).collect()
}

fn is_loaded(library: &str) -> bool {
    let maps = Process::myself().and_then(|me| me.maps());
    maps.into_iter().flatten().any(|map| match map.pathname {
        MMapPath::Path(file) => {
            file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(library))
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_against(name: &str, value: &str, is_mpi: bool) -> bool {
        let environment = [(name.into(), value.into())].into();
        !settings_against_rdma(&environment, is_mpi, &["mlx5_0:1".into()]).is_empty()
    }

    #[test]
    fn only_a_setting_that_leaves_rdma_out_and_steers_the_transport_is_blamed() {
        let tls = ["tcp,self", "^ib", "rc_x,tcp", "^cuda", ""]
            .map(|value| is_against("UCX_TLS", value, false));
        assert_eq!(tls, [true, true, false, false, false]);
        let devices =
            ["eth0", "mlx5_0:1", "all"].map(|value| is_against("UCX_NET_DEVICES", value, false));
        assert_eq!(devices, [true, false, false]);
        assert_eq!(
            [true, false].map(|is_mpi| is_against("OMPI_MCA_btl", "self,tcp", is_mpi)),
            [true, false]
        );
    }
}
