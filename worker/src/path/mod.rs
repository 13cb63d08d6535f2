//! Finds the devices that carry some work, from the bytes that it moves.
//!
//! TCP is counted on this process's own sockets, so other traffic does not show in it. An RDMA port
//! counts for the whole host, so what it moves in a pause of the same length is taken off.

mod counters;
mod sockets;

use std::time::Instant;

use anyhow::Result;
use bench_defs::size::KIB;
use results::DeviceShare;

pub use self::counters::beneath;
use self::counters::{Bytes, Device, PACKETS};
use self::sockets::Sockets;
use crate::heartbeat;

/// A control message from another PE could be taken for work that is smaller than this.
const SMALL_WORK: u64 = 256 * KIB;
/// It would have to come during each of so many repeats.
const REPEATS: usize = 3;
/// A device with less of the bytes than this carried only such messages.
const LEAST_SHARE: f64 = 0.02;

/// The names of this host's interfaces, and of its RDMA ports as `DEVICE:PORT`.
pub fn devices() -> Vec<String> {
    counters::names()
}

/// Does `work`, which says how many bytes it moved, and gives the devices that carried them. If there are
/// none, the bytes stayed on this host, or left by a device that has no counters.
pub fn trace(mut work: impl FnMut() -> Result<u64>) -> Result<Vec<DeviceShare>> {
    let mut payload = 0;
    let mut least = observe(&mut || work().map(|bytes| payload = bytes))?;
    for _ in 1..REPEATS {
        let is_exact = payload >= SMALL_WORK && least.keys().all(|device| device.protocol == TCP);
        if is_exact || shares(&least, payload).is_empty() {
            break;
        }
        let again = observe(&mut || work().map(drop))?;
        for (device, bytes) in &mut least {
            *bytes = again.get(device).copied().unwrap_or(0).min(*bytes);
        }
    }
    Ok(shares(&least, payload))
}

const TCP: &str = "TCP";

/// The bytes that each device moved for one run of `work`.
fn observe(work: &mut impl FnMut() -> Result<()>) -> Result<Bytes> {
    let start = Instant::now();
    let host_before = counters::read();
    let sockets_before = Sockets::read();
    work()?;
    let sockets = Sockets::read();
    let host_after = counters::read();
    let lasted = start.elapsed();
    let on_host = counters::less(host_after.clone(), &host_before);
    let own = spread_downwards(sockets.moved_since(&sockets_before), &on_host);

    let could_be_ours = |device: &Device| {
        let is_lowest = || beneath(&device.name) == [device.name.as_str()];
        let is_counted = own.keys().any(|tcp| tcp.name == device.name);
        device.protocol != PACKETS || (sockets.has_uncounted && !is_counted && is_lowest())
    };
    let mut others = on_host;
    others.retain(|device, bytes| *bytes > 0 && could_be_ours(device));
    if !others.is_empty() {
        heartbeat::expecting(lasted.as_secs_f64(), || std::thread::sleep(lasted));
        let idle = counters::less(counters::read(), &host_after);
        // Twice over, since other traffic is not steady.
        others = counters::less(counters::less(others, &idle), &idle);
    }
    others.extend(own);
    Ok(others)
}

/// Gives each interface's TCP bytes to the devices beneath it, in proportion to what those moved.
fn spread_downwards(tcp: impl IntoIterator<Item = (String, u64)>, on_host: &Bytes) -> Bytes {
    let moved = |name: &String| {
        let device = Device { protocol: PACKETS, name: name.clone() };
        on_host.get(&device).copied().unwrap_or(0).max(1) as f64
    };
    let mut spread = Bytes::new();
    for (interface, bytes) in tcp {
        let lowest = beneath(&interface);
        let all: f64 = lowest.iter().map(moved).sum();
        for name in lowest {
            let part = (bytes as f64 * moved(&name) / all) as u64;
            *spread.entry(Device { protocol: TCP, name }).or_default() += part;
        }
    }
    spread
}

fn shares(moved: &Bytes, payload: u64) -> Vec<DeviceShare> {
    let all: u64 = moved.values().sum();
    if all < payload.div_ceil(2) {
        return Vec::new();
    }
    let carriers = moved.iter().filter(|&(_, &bytes)| bytes as f64 >= LEAST_SHARE * all as f64);
    let carried: u64 = carriers.clone().map(|(_, bytes)| bytes).sum();
    let share = |(device, &bytes): (&Device, &u64)| DeviceShare {
        name: device.name.clone(),
        protocol: device.protocol.into(),
        share: (bytes as f64 / carried as f64 * 1e3).round() / 1e3,
    };
    carriers.map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(moved: &[(&str, u64)], payload: u64) -> Vec<(String, f64)> {
        let device =
            |&(name, bytes): &(&str, u64)| (Device { protocol: TCP, name: name.into() }, bytes);
        let shares = shares(&moved.iter().map(device).collect(), payload);
        shares.into_iter().map(|device| (device.name, device.share)).collect()
    }

    #[test]
    fn every_device_that_carried_the_work_is_named_with_its_share() {
        let moved = [("eth0", 7500), ("eth1", 2500), ("mgmt", 90)];
        assert_eq!(named(&moved, 9000), [("eth0".into(), 0.75), ("eth1".into(), 0.25)]);
    }

    #[test]
    fn fewer_bytes_than_the_work_moved_are_not_its_path() {
        assert_eq!(named(&[("eth0", 90)], 9000), []);
        assert_eq!(named(&[], 1), []);
    }
}
