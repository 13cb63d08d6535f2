//! Starts only the parts of NVSHMEM that a run needs. Each of the others can end the job, or slow it.

use bench_defs::size::{GIB, MIB};
use results::setup::Nic;

/// A variable, its value, and the reason.
pub type Setting = (&'static str, String, &'static str);

/// Besides the buffer, for NVSHMEM's own use.
const HEAP_SLACK: u64 = 64 * MIB;
const DEFAULT_HEAP: u64 = GIB;

/// What carries the operations that no mapping does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub enum Network {
    Verbs,
    Efa,
    Slingshot,
}

impl Network {
    /// By a host's ports that are up. A Slingshot or EFA host may have a RoCE port for storage.
    pub fn among(nics: &[Nic]) -> Option<Self> {
        let any = |test: &dyn Fn(&Nic) -> bool| nics.iter().any(|nic| nic.is_up() && test(nic));
        if any(&|nic| nic.kind == "Slingshot") {
            Some(Self::Slingshot)
        } else if any(&|nic| nic.driver.as_deref() == Some("efa")) {
            Some(Self::Efa)
        } else {
            any(&|nic| ["InfiniBand", "RoCE"].contains(&nic.kind.as_str())).then_some(Self::Verbs)
        }
    }
}

/// Those that hold whatever the path, for buffers of `bytes`.
pub fn general(bytes: u64, has_collectives: bool) -> Vec<Setting> {
    let mut settings = vec![
        ("NVSHMEM_DISABLE_NCCL", "1".into(), "kernels do not call it"),
        ("NVSHMEM_DISABLE_LOCAL_ONLY_PROXY", "1".into(), "without a network its thread only spins"),
    ];
    if !has_collectives {
        settings.push(("NVSHMEM_DISABLE_NVLS", "1".into(), "no collective is measured"));
    }
    let heap = bytes.saturating_add(HEAP_SLACK);
    settings.extend(
        (heap > DEFAULT_HEAP)
            .then(|| ("NVSHMEM_SYMMETRIC_SIZE", heap.to_string(), "the sweep needs it")),
    );
    settings
}

pub fn for_network(network: Option<Network>) -> Vec<Setting> {
    let transport = |name: &str, why| ("NVSHMEM_REMOTE_TRANSPORT", name.into(), why);
    let libfabric = |provider: &str, why| {
        vec![
            transport("libfabric", why),
            ("NVSHMEM_LIBFABRIC_PROVIDER", provider.into(), why),
            ("NVSHMEM_DISABLE_CUDA_VMM", "1".into(), "libfabric cannot register a growing heap"),
        ]
    };
    match network {
        None => vec![transport("none", "the GPUs need no network, or have none")],
        Some(Network::Verbs) => vec![transport("ibrc", "an InfiniBand or RoCE port is active")],
        Some(Network::Efa) => libfabric("efa", "an EFA device is active"),
        Some(Network::Slingshot) => libfabric("cxi", "the hosts have Slingshot"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_network_is_that_of_the_ports_that_are_up() {
        let nic = |kind: &str, state: &str, driver: &str| Nic {
            kind: kind.into(),
            state: Some(state.into()),
            driver: Some(driver.into()),
            ..Nic::default()
        };
        let roce = nic("RoCE", "ACTIVE", "mlx5_core");
        let down = nic("InfiniBand", "DOWN", "mlx5_core");
        assert_eq!(Network::among(&[down.clone(), nic("Ethernet", "up", "ena")]), None);
        assert_eq!(Network::among(&[down, roce.clone()]), Some(Network::Verbs));
        assert_eq!(Network::among(&[roce, nic("RDMA", "ACTIVE", "efa")]), Some(Network::Efa));
    }
}
