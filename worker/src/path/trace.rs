//! Finds the devices that carry some work, from the bytes that it moves.
//!
//! TCP is counted on this process's own sockets, so other traffic does not show in it. An RDMA port
//! counts for the whole host, so what it moves in a pause of the same length is taken off.

use std::time::{Duration, Instant};

use anyhow::Result;
use bench_defs::size::KIB;
use results::DeviceShare;

use super::counters::{self, Bytes, Device, PACKETS, TCP, beneath};
use super::ports::Ports;
use super::sockets::Sockets;
use crate::heartbeat;

/// A control message from another PE could be taken for work that is smaller than this.
const SMALL_WORK: u64 = 256 * KIB;
/// It would have to come during each of so many repeats.
const REPEATS: usize = 3;
/// A device with less of the bytes than this carried only such messages.
const LEAST_SHARE: f64 = 0.02;
/// Counters that take longer than this to change are read again only for a much larger size.
const SLOW_COUNTERS: Duration = Duration::from_millis(100);
const MUCH_LARGER: u64 = 256;

#[derive(Clone)]
pub struct Seen {
    /// Those that carried the work.
    pub devices: Vec<DeviceShare>,
    /// No RDMA port can have: each would have counted it, and none moved that much.
    pub ports_were_idle: bool,
}

/// Traces the work of one flow, point after point.
#[derive(Default)]
pub struct Tracer(Option<Trace>);

/// The last trace that had to wait for counters. It spares the next ones some of that.
struct Trace {
    seen: Seen,
    size: u64,
    wait: Duration,
    ended: Instant,
}

impl Tracer {
    /// Does `work`, whose operations have `size` bytes each, and which says how many it moved in all.
    pub fn trace(
        &mut self,
        size: u64,
        within_host: bool,
        mut work: impl FnMut() -> Result<u64>,
    ) -> Result<Seen> {
        if let Some(last) = self.0.as_ref().filter(|last| last.holds_for(size)) {
            return Ok(last.seen.clone());
        }
        let ports = Ports::in_use(within_host.then_some(size));
        ports.wait_past(self.0.as_ref().map_or_else(Instant::now, |last| last.ended));
        let first = Observation::of(&ports, &mut work)?;
        let wait = first.wait;
        let devices = shares(&first.with_others(first.others.clone(), &ports), first.payload);
        let is_as_before =
            |last: &Trace| !devices.is_empty() && names(&last.seen.devices).eq(names(&devices));
        let seen = match self.0.as_ref().is_some_and(is_as_before) {
            true => Seen { devices, ports_were_idle: false },
            false => confirm(first, &ports, &mut work)?,
        };
        if !wait.is_zero() {
            self.0 = Some(Trace { seen: seen.clone(), size, wait, ended: Instant::now() });
        }
        Ok(seen)
    }
}

impl Trace {
    fn holds_for(&self, size: u64) -> bool {
        let is_near = (self.size..self.size.saturating_mul(MUCH_LARGER)).contains(&size);
        size == self.size || (self.wait > SLOW_COUNTERS && is_near)
    }
}

fn names(devices: &[DeviceShare]) -> impl Iterator<Item = (&String, &String)> {
    devices.iter().map(|device| (&device.protocol, &device.name))
}

/// Tells the work of the `first` observation from other traffic, by pauses and repeats.
fn confirm(
    first: Observation,
    ports: &Ports,
    work: &mut impl FnMut() -> Result<u64>,
) -> Result<Seen> {
    let payload = first.payload;
    let mut on_ports = first.on_ports();
    let mut least = first.less_idle(ports);
    for _ in 1..REPEATS {
        let is_exact = payload >= SMALL_WORK && least.keys().all(|device| device.protocol == TCP);
        let is_nowhere = shares(&least, payload).is_empty() && !could_hold(on_ports, payload);
        if is_exact || is_nowhere {
            break;
        }
        let again = Observation::of(ports, work)?;
        on_ports = on_ports.min(again.on_ports());
        let again = again.less_idle(ports);
        for (device, bytes) in &mut least {
            *bytes = again.get(device).copied().unwrap_or(0).min(*bytes);
        }
    }
    let ports_were_idle = ports.all_count() && !could_hold(on_ports, payload);
    Ok(Seen { devices: shares(&least, payload), ports_were_idle })
}

fn could_hold(moved: u64, payload: u64) -> bool {
    moved >= payload.div_ceil(2)
}

/// What the devices moved during one run of some work.
struct Observation {
    payload: u64,
    /// By this process's TCP connections.
    own: Bytes,
    /// By the whole host, where that could be this process's doing.
    others: Bytes,
    /// The counters at its end.
    after: Bytes,
    lasted: Duration,
    /// The part of that which went by until the counters had caught up.
    wait: Duration,
}

fn read(ports: &Ports) -> Bytes {
    counters::interfaces().into_iter().chain(ports.read()).collect()
}

impl Observation {
    fn of(ports: &Ports, work: &mut impl FnMut() -> Result<u64>) -> Result<Self> {
        let start = Instant::now();
        let before = read(ports);
        let sockets_before = Sockets::read();
        let payload = work()?;
        let sockets = Sockets::read();
        let wait = ports.wait_past(Instant::now());
        let after = read(ports);
        let lasted = start.elapsed();
        let mut others = counters::less(after.clone(), &before);
        let own = spread_downwards(sockets.moved_since(&sockets_before), &others);

        let could_be_ours = |device: &Device| {
            let is_lowest = || beneath(&device.name) == [device.name.as_str()];
            let is_counted = own.keys().any(|tcp| tcp.name == device.name);
            device.protocol != PACKETS || (sockets.has_uncounted && !is_counted && is_lowest())
        };
        others.retain(|device, bytes| *bytes > 0 && could_be_ours(device));
        Ok(Self { payload, own, others, after, lasted, wait })
    }

    fn on_ports(&self) -> u64 {
        self.others
            .iter()
            .filter(|(device, _)| device.protocol != PACKETS)
            .map(|(_, bytes)| bytes)
            .sum()
    }

    /// The bytes of each device, without what it moves in a pause as long as the work.
    fn less_idle(&self, ports: &Ports) -> Bytes {
        let mut others = self.others.clone();
        if !others.is_empty() {
            heartbeat::expecting(self.lasted.as_secs_f64(), || std::thread::sleep(self.lasted));
            let idle = counters::less(read(ports), &self.after);
            // Twice over, since other traffic is not steady.
            others = counters::less(counters::less(others, &idle), &idle);
        }
        self.with_others(others, ports)
    }

    /// Its own bytes and `others`, each only once: Soft-RoCE's also pass an interface, and those of
    /// TCP over InfiniBand also pass a port.
    fn with_others(&self, mut others: Bytes, ports: &Ports) -> Bytes {
        for (port, bytes) in others.clone() {
            let is_on_link = |device: &Device| ports.interfaces(&port).contains(&device.name);
            let tcp =
                self.own.iter().filter(|(device, _)| is_on_link(device)).map(|(_, bytes)| bytes);
            if could_hold(tcp.sum(), bytes) {
                others.remove(&port);
            } else {
                others.retain(|device, _| device.protocol != PACKETS || !is_on_link(device));
            }
        }
        others.extend(self.own.clone());
        others
    }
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
    if !could_hold(all, payload) {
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
