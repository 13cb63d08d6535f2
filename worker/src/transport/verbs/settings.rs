//! The options of `--param`.

use anyhow::{Result, ensure};
use bench_defs::catalogue::{Param, ParamKind};

use crate::session::Session;

pub fn declared() -> Vec<Param> {
    let device = "NAME or NAME:PORT, or a list of them by rank on the host; the nearest by default";
    let gid = "index in the port's GID table; by default the one that best matches the peer's";
    let mtu = "bytes in a packet; by default the most that both ports take";
    let class = "of the global route header: on RoCE, DSCP times 4";
    vec![
        Param::new("device", device, ParamKind::Text, None),
        Param::new("gid", gid, ParamKind::Count(0, 255), None),
        Param::new("mtu", mtu, ParamKind::Size(256, 4096), None),
        Param::new("traffic-class", class, ParamKind::Count(0, 255), None),
        Param::new(
            "queue-pairs",
            "from each origin to its target",
            ParamKind::Count(1, 64),
            Some("1"),
        ),
    ]
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// This PE's entry of the list.
    pub device: Option<String>,
    pub gid: Option<u8>,
    pub mtu: Option<u32>,
    pub traffic_class: Option<u8>,
    pub queue_pairs: u32,
}

impl Settings {
    pub fn read(session: &Session) -> Result<Self> {
        let rank_on_host = session.on_this_host().filter(|other| other.pe.rank < session.rank());
        let own_entry =
            |list: &str| list.split(',').cycle().nth(rank_on_host.count()).map(String::from);
        let mtu = session.number("mtu").map(|bytes| bytes as u32);
        ensure!(
            mtu.is_none_or(u32::is_power_of_two),
            "--param mtu must be 256, 512, 1024, 2048 or 4096"
        );
        Ok(Self {
            device: session.param("device").and_then(own_entry),
            gid: session.number("gid").map(|index| index as u8),
            mtu,
            traffic_class: session.number("traffic-class").map(|class| class as u8),
            queue_pairs: session.number("queue-pairs").unwrap_or(1) as u32,
        })
    }
}
