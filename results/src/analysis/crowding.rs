//! Under `--concurrent`, the PEs of a host may share its port, and more of them in some stages.

use bench_defs::pairs;
use bench_defs::request::Traffic;
use itertools::Itertools;

use super::links::{Link, Series};
use super::sites::Sites;
use crate::Unit;

#[derive(Clone, Copy)]
pub struct Crowd {
    /// The flows that left the link's host or entered its peer at once, whichever were more.
    pub flows: u32,
    /// The link's speed, but no more than most of its crowd reached: a flow gains when others stall.
    pub fair_speed: f64,
}

/// The crowd of each of the series' links, in their order.
pub fn crowds(series: &Series, sites: &Sites) -> Vec<Crowd> {
    let alone = |link: &Link| Crowd { flows: 1, fair_speed: link.speed };
    let together = series.first.key.traffic == Traffic::Concurrent;
    let is_rate = series.first.unit == Unit::GigabytesPerSecond;
    if !together || !is_rate || sites.pe_count() == sites.host_count() {
        return series.links.iter().map(alone).collect();
    }
    let measured = series.links.iter().map(|link| link.point.key.pair()).collect_vec();
    let stages = pairs::stages(&measured, sites.pe_count(), series.first.key.bidir);
    let ports = |link: &Link| {
        let stage = *stages.get(&link.point.key.pair())?;
        let [from, to] = [link.from, link.to].map(|rank| sites.host(rank));
        (from != to).then_some([(stage, from, true), (stage, to, false)])
    };
    let loads = series.links.iter().filter_map(|link| Some(ports(link)?.map(|p| (p, link.speed))));
    let mut speeds = loads.flatten().into_group_map();
    speeds.values_mut().for_each(|speeds| speeds.sort_by(f64::total_cmp));
    let crowd = |link: &Link| {
        let at_ports = ports(link).into_iter().flatten().map(|port| &speeds[&port]);
        at_ports.fold(alone(link), |crowd, speeds| Crowd {
            flows: crowd.flows.max(speeds.len() as u32),
            fair_speed: crowd.fair_speed.min(speeds[(speeds.len() - 1) / 2]),
        })
    };
    series.links.iter().map(crowd).collect()
}
