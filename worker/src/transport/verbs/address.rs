//! What PEs tell each other of their ports, and the way between two of them.

use std::cmp::Reverse;
use std::net::Ipv6Addr;

use anyhow::{Context as _, Result, ensure};
use bincode::{Decode, Encode};

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Address {
    /// Such as `mlx5_0:1`.
    pub port: String,
    pub is_ethernet: bool,
    pub needs_global_route: bool,
    pub lid: u16,
    /// Those that may be used.
    pub gids: Vec<Gid>,
    pub mtu: u32,
    pub max_message: u32,
    pub reads_served: u8,
    pub has_atomics: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Gid {
    pub index: u8,
    /// On RoCE, an IP address of the port's interface.
    pub address: Ipv6Addr,
    pub is_roce_v2: bool,
}

impl Gid {
    fn is_ipv4(&self) -> bool {
        self.address.to_ipv4_mapped().is_some()
    }

    /// Whether a router would pass its packets on.
    pub fn is_routable(&self) -> bool {
        let is_link_local = self.address.is_unicast_link_local()
            || self.address.to_ipv4_mapped().is_some_and(|address| address.is_link_local());
        self.is_roce_v2 && !is_link_local
    }

    /// The leading bits that their addresses share. Of several, those of one subnet share the most.
    fn bits_in_common(&self, other: &Self) -> u32 {
        (self.address.to_bits() ^ other.address.to_bits()).leading_zeros()
    }
}

impl Address {
    pub fn protocol(&self) -> &'static str {
        if self.is_ethernet { "RoCE" } else { "InfiniBand" }
    }
}

/// The way from an origin's port to its target's. Both come to the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    /// The origin's and the target's. Within an InfiniBand subnet, LIDs are enough.
    pub gids: Option<[Gid; 2]>,
    pub mtu: u32,
    pub max_message: u32,
}

impl Way {
    pub fn between(origin: &Address, target: &Address) -> Result<Self> {
        ensure!(
            origin.is_ethernet == target.is_ethernet,
            "one is {} and the other {}",
            origin.protocol(),
            target.protocol()
        );
        let gids = matching_gids(origin, target).context("they have no GIDs of one kind")?;
        let is_one_subnet = !origin.is_ethernet && gids[0].bits_in_common(&gids[1]) >= 64;
        let is_global = origin.needs_global_route || target.needs_global_route || !is_one_subnet;
        Ok(Self {
            gids: is_global.then_some(gids),
            mtu: origin.mtu.min(target.mtu),
            max_message: origin.max_message.min(target.max_message),
        })
    }
}

fn matching_gids(origin: &Address, target: &Address) -> Option<[Gid; 2]> {
    let pairs = origin.gids.iter().flat_map(|&own| target.gids.iter().map(move |&far| [own, far]));
    let is_one_kind =
        |[own, far]: &[Gid; 2]| own.is_roce_v2 == far.is_roce_v2 && own.is_ipv4() == far.is_ipv4();
    let merit = |[own, far]: &[Gid; 2]| {
        let is_routable = own.is_routable() && far.is_routable();
        let nearness = if origin.is_ethernet { own.bits_in_common(far) } else { 0 };
        (is_routable, own.is_roce_v2, nearness, own.is_ipv4(), Reverse([own.index, far.index]))
    };
    pairs.filter(is_one_kind).max_by_key(merit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As Linux fills the table: each address for RoCE v1, then for v2.
    fn roce(addresses: &[&str]) -> Address {
        let twice = addresses.iter().flat_map(|text| [text.parse().unwrap(); 2]).zip(0..);
        let gids = twice.map(|(address, index)| Gid { index, address, is_roce_v2: index % 2 == 1 });
        Address { is_ethernet: true, gids: gids.collect(), ..Address::default() }
    }

    fn infiniband(gid: &str) -> Address {
        let gid = Gid { index: 0, address: gid.parse().unwrap(), is_roce_v2: false };
        Address { gids: vec![gid], ..Address::default() }
    }

    fn indices(origin: &Address, target: &Address) -> Option<[u8; 2]> {
        Way::between(origin, target).unwrap().gids.map(|gids| gids.map(|gid| gid.index))
    }

    #[test]
    fn roce_takes_version_2_and_the_peer_s_family_and_subnet() {
        let origin = roce(&["fe80::1", "::ffff:172.17.0.1", "::ffff:10.1.0.1", "fd00::1"]);
        assert_eq!(indices(&origin, &roce(&["fe80::2", "::ffff:10.1.0.2"])), Some([5, 3]));
        assert_eq!(indices(&origin, &roce(&["fe80::2", "fd00::2"])), Some([7, 3]));
        assert_eq!(indices(&origin, &roce(&["fe80::2"])), Some([1, 1]));
        let unlike = Way::between(&roce(&["fd00::1"]), &roce(&["::ffff:10.1.0.2"]));
        assert_eq!(unlike.unwrap_err().to_string(), "they have no GIDs of one kind");
    }

    #[test]
    fn infiniband_needs_gids_only_between_subnets_or_where_a_port_says_so() {
        let origin = infiniband("fe80::1");
        assert_eq!(indices(&origin, &infiniband("fe80::2")), None);
        assert_eq!(indices(&origin, &infiniband("fec0::2")), Some([0, 0]));
        let virtual_function = Address { needs_global_route: true, ..infiniband("fe80::2") };
        assert_eq!(indices(&origin, &virtual_function), Some([0, 0]));
        assert!(Way::between(&origin, &roce(&["fe80::2"])).is_err());
    }
}
