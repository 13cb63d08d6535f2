//! What UCX says about the transports behind an endpoint.

use bench_defs::Capability;
use results::Path;

use crate::transport::api::KnownPath;

const SHARED_MEMORY: [&str; 6] = ["posix", "sysv", "xpmem", "cma", "knem", "self"];

/// Each lane's `transport/device`, with what it is used for: `amo`, `am` and so on.
pub struct Lanes(Vec<(String, Vec<String>)>);

fn is_shared_memory(lane: &str) -> bool {
    lane.split('/').next().is_some_and(|transport| SHARED_MEMORY.contains(&transport))
}

impl Lanes {
    /// From lines like `# lane[0]: 1:posix/memory.0 md[1] -> md[1]/posix/sysdev[255] amo#0 am`.
    pub fn read(description: &str) -> Self {
        let lane = |line: &str| {
            let (near, far) = line.split_once("lane[")?.1.split_once("]:")?.1.split_once("->")?;
            let (_, name) = near.split_whitespace().next()?.split_once(':')?;
            let name = name.rsplit_once('.').map_or(name, |(name, _path)| name);
            let uses = far.split_whitespace().skip(1).filter_map(|word| word.split('#').next());
            Some((name.to_owned(), uses.map(str::to_owned).collect()))
        };
        Self(description.lines().filter_map(lane).collect())
    }

    fn used_for(&self, purpose: &str) -> Vec<&str> {
        let serves = |uses: &[String]| uses.iter().any(|known| known == purpose);
        self.0.iter().filter(|(_, uses)| serves(uses)).map(|(name, _)| name.as_str()).collect()
    }

    pub fn has_nic_atomics(&self) -> bool {
        self.used_for("amo").iter().any(|lane| !is_shared_memory(lane))
    }

    /// Whether only one of them can carry data.
    pub fn is_single(&self) -> bool {
        let is_chore = |purpose: &String| ["wireup", "keepalive"].contains(&purpose.as_str());
        let may_carry = |uses: &[String]| uses.is_empty() || !uses.iter().all(is_chore);
        self.0.iter().filter(|(_, uses)| may_carry(uses)).count() == 1
    }

    /// UCX picks among the lanes by size and memory, so they settle the path only where they agree.
    pub fn path(&self, capability: Capability, on_gpu: bool) -> KnownPath {
        let direct = match capability {
            Capability::Atomics => self.used_for("amo"),
            // UCX does not say which lanes serve small transfers, so any may.
            _ => self.0.iter().map(|(name, _)| name.as_str()).collect(),
        };
        let emulated = direct.is_empty();
        let mut lanes = if emulated { self.used_for("am") } else { direct };
        lanes.sort_unstable();
        lanes.dedup();
        let path = match lanes.iter().filter(|lane| is_shared_memory(lane)).count() {
            _ if on_gpu || lanes.is_empty() => Path::Unknown,
            0 => Path::Network,
            local if local == lanes.len() => Path::SharedMemory,
            _ => Path::Unknown,
        };
        let mut known = KnownPath::new(path, "UCX");
        known.route.lanes = lanes.into_iter().map(str::to_owned).collect();
        known.route.emulated = emulated;
        known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD: Capability = Capability::Atomics;

    #[test]
    fn atomics_and_transfers_can_take_different_lanes() {
        let lanes = Lanes::read(
            "#  lane[0]:  1:posix/memory.0 md[1]  -> md[1]/posix/sysdev[255] amo#0 am am_bw#0\n\
             #  lane[1]: 12:rc_mlx5/mlx5_0:1.0 md[4]  -> md[4]/ib/sysdev[2] rma_bw#0 wireup\n",
        );
        let (atomics, transfers) = (lanes.path(ADD, false), lanes.path(Capability::Rma, false));
        assert_eq!(
            (atomics.path, &*atomics.route.to_string()),
            (Path::SharedMemory, "UCX posix/memory")
        );
        assert_eq!(
            (transfers.path, &*transfers.route.to_string()),
            (Path::Unknown, "UCX posix/memory or rc_mlx5/mlx5_0:1")
        );
        assert!(!lanes.has_nic_atomics() && !lanes.is_single());
        assert!(
            Lanes::read("lane[1]: 12:rc_mlx5/mlx5_0:1.0 md[4] -> md[4]/ib amo#0").has_nic_atomics()
        );
    }

    #[test]
    fn without_a_lane_of_their_own_atomics_are_emulated() {
        let lanes = Lanes::read(
            "#  lane[0]:  0:tcp/eth0.0 md[0]  -> md[0]/tcp/sysdev[255] rma_bw#0 am am_bw#0\n",
        );
        assert_eq!(lanes.path(ADD, false).route.to_string(), "UCX tcp/eth0, emulated by messages");
        assert_eq!(lanes.path(ADD, false).path, Path::Network);
        assert!(!lanes.has_nic_atomics() && lanes.is_single());
        assert_eq!(Lanes::read("something else").path(ADD, false).path, Path::Unknown);
    }
}
