//! Rates between hosts in the unit of a network, and as a share of the links' own rate.

use bench_defs::size;

use super::section::Section;
use crate::render::page::{Block, Page};
use crate::setup::HostSetup;
use crate::text::{self, bit_rate};
use crate::{Path, Point, Run, Unit, group_by};

/// One line, with each pair's highest rate.
pub fn describe(page: &mut Page, section: &Section, run: &Run) {
    let hosts = run.hosts();
    let links = section.points.iter().filter(|point| {
        point.unit == Unit::GigabytesPerSecond
            && point.path == Path::Network
            && !point.key.is_group()
            && hosts.get(&point.key.origin) != hosts.get(&point.key.target)
    });
    let rated = links.filter_map(|&point| Some((point, text::value(point)?)));
    let by_pair = group_by(rated, |(point, _)| point.key.ends()).into_iter();
    let peaks = by_pair.filter_map(|(_, all)| all.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)));
    let peaks = Vec::from_iter(peaks);
    let Some((first, _)) = peaks.first() else { return };

    let setups = run.setups_by_host();
    let share = |&(point, rate): &(&Point, f64)| {
        let link = link_rate(point, setups.get(hosts.get(&point.key.origin)?)?)?;
        let directions = if point.key.bidir { 2.0 } else { 1.0 };
        Some(100.0 * 8.0 * rate / (directions * link))
    };
    let shares: Option<Vec<f64>> = peaks.iter().map(share).collect();
    let percent = |share| format!("{}%", text::significant(share, 2));
    let of_link =
        shares.map(|all| format!(", or {} of the link's rate", text::range(all, percent)));
    page.push(Block::Text(format!(
        "Between hosts, the peak{} is {} at {}{}.",
        if first.key.bidir { " of both directions" } else { "" },
        text::range(peaks.iter().map(|&(_, rate)| rate), bit_rate),
        text::range(peaks.iter().map(|(point, _)| point.key.size_bytes), size::format),
        of_link.unwrap_or_default(),
    )));
}

/// In Gbit/s, of the devices that carried `point` together. What a virtual one claims means nothing.
fn link_rate(point: &Point, setup: &HostSetup) -> Option<f64> {
    let devices = &point.route.as_ref()?.devices;
    let rate = |name: &String| {
        let nic = setup.nics.iter().find(|nic| nic.device().name == *name && !nic.is_virtual)?;
        nic.gbit_per_second
    };
    let sum: Option<f64> = devices.iter().map(|device| rate(&device.name)).sum();
    sum.filter(|&sum| sum > 0.0)
}
