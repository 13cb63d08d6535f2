//! The devices that carried the points' bytes, summed up over sizes and pairs.

use itertools::Itertools;

use crate::group::groups;
use crate::{Point, Route, group_by, stats, text};

const MOST_LINES: usize = 4;
/// Shares that differ by more than this are given as a range.
const STEADY: f64 = 0.1;

/// A line for each set of devices, such as `TCP over eth0 (52%) and eth1 (48%)`.
pub fn lines(points: &[Point]) -> Vec<String> {
    let routed = points.iter().filter_map(|point| Some((point, point.route.as_deref()?)));
    let routed = routed.filter(|(_, route)| !route.devices.is_empty());
    let sets = groups(routed, |&(_, route)| {
        route.devices.iter().map(|device| (&device.protocol, &device.name)).sorted().collect_vec()
    });
    let line = |members: &Vec<(&Point, &Route)>| {
        let devices = words(members.iter().map(|&(_, route)| route));
        if sets.len() == 1 {
            return devices;
        }
        let sizes = text::sizes(members.iter().map(|(point, _)| point.key.size_bytes));
        let origins = text::some_of(members.iter().map(|(point, _)| point.key.origin).unique(), 4);
        format!("{devices} from PE {origins} at {sizes}")
    };
    text::some_lines(sets.iter().map(line), MOST_LINES, "--format csv")
}

/// The devices of `routes` by protocol, each with its median share or the range of its shares.
pub fn words<'a>(routes: impl IntoIterator<Item = &'a Route>) -> String {
    let all = routes.into_iter().flat_map(|route| &route.devices);
    let protocols = group_by(all, |&device| &device.protocol).into_iter().map(|(protocol, all)| {
        let mut devices = group_by(all, |&device| &device.name).into_iter().map(|(name, uses)| {
            let shares: Vec<f64> = uses.iter().map(|device| device.share).collect();
            format!("{name} ({}%)", percent(&stats::sorted(&shares)))
        });
        format!("{protocol} over {}", devices.join(" and "))
    });
    text::words(protocols)
}

fn percent(sorted: &[f64]) -> String {
    match sorted {
        [least, .., most] if most - least > STEADY => {
            format!("{:.0} to {:.0}", least * 100.0, most * 100.0)
        }
        _ => format!("{:.0}", stats::median(sorted).unwrap_or_default() * 100.0),
    }
}
