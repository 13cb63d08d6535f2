//! The counters of this host's RDMA and Slingshot ports. Some give an old value, and must be waited for.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use procfs::process::{FDTarget, Process};

use super::counters::{Bytes, Device, beneath};
use crate::heartbeat;
use crate::setup::host::{attribute, entries};
use crate::setup::nics::rdma_kind;

const CLASSES: &str = "/sys/class";
/// A process reaches such a port only through one of these.
const DEVICE_FILES: [&str; 3] = ["/dev/infiniband/", "/dev/cxi", "/dev/hfi1"];
/// The most that a packet holds.
const PACKET: u64 = 4096;
/// What a port sent and received, and the bytes in their unit. The first that it has is read: the
/// standard ones, EFA's and Broadcom's, or Soft-RoCE's.
const TRAFFIC: [([&str; 2], u64); 3] = [
    (["counters/port_xmit_data", "counters/port_rcv_data"], 4),
    (["hw_counters/tx_bytes", "hw_counters/rx_bytes"], 1),
    (["hw_counters/sent_pkts", "hw_counters/rcvd_pkts"], PACKET),
];
/// What an mlx5 port has served. Between two PEs of a host, that may never have been on its link.
const REQUESTS: [&str; 3] = ["rx_write_requests", "rx_read_requests", "rx_atomic_requests"];
const SLINGSHOT: [&str; 2] = ["hni_sts_tx_ok_octets", "hni_sts_rx_ok_octets"];
/// The longest tick of the clock by which Linux ages `hw_counters`.
const JIFFY: Duration = Duration::from_millis(10);
/// Older Slingshot drivers sample their counters at intervals, and the wait for one ends after this.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

struct Port {
    device: Device,
    /// The network interfaces on the same link.
    interfaces: Vec<String>,
    /// Each file, and the most bytes that its unit stands for.
    counters: Vec<(PathBuf, u64)>,
    /// For how long a reading of them may be given again.
    lifespan: Duration,
}

/// The active ports that this process may be using.
#[derive(Default)]
pub struct Ports(Vec<Port>);

/// All the RDMA ports, as `DEVICE:PORT`.
pub fn names() -> impl Iterator<Item = String> {
    folders(Path::new(CLASSES)).map(|(name, _)| name)
}

fn folders(classes: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    entries(classes.join("infiniband")).into_iter().flat_map(|(device, folder)| {
        let ports = entries(folder.join("ports")).into_iter();
        ports.map(move |(number, port)| (format!("{device}:{number}"), port))
    })
}

fn has_device_open() -> bool {
    let Ok(files) = Process::myself().and_then(|me| me.fd()) else { return true };
    files.flatten().any(|file| match file.target {
        FDTarget::Path(path) => {
            DEVICE_FILES.iter().any(|start| path.to_string_lossy().starts_with(start))
        }
        _ => false,
    })
}

impl Ports {
    /// `looped_back` is the size of the operations, if they are between two PEs of this host.
    pub fn in_use(looped_back: Option<u64>) -> Self {
        if has_device_open() {
            Self::under(Path::new(CLASSES), looped_back)
        } else {
            Self::default()
        }
    }

    fn under(classes: &Path, looped_back: Option<u64>) -> Self {
        let is_active = |(_, port): &(String, PathBuf)| {
            attribute(port.join("state")).is_none_or(|state| state.ends_with("ACTIVE"))
        };
        let rdma = folders(classes).filter(is_active);
        let rdma = rdma.map(|(name, folder)| Port::rdma(name, &folder, looped_back));
        let slingshot = entries(classes.join("cxi")).into_iter();
        Self(rdma.chain(slingshot.map(|(name, folder)| Port::slingshot(name, &folder))).collect())
    }

    pub fn all_count(&self) -> bool {
        self.0.iter().all(|port| !port.counters.is_empty())
    }

    /// The network interfaces on the link of `port`.
    pub fn interfaces(&self, port: &Device) -> &[String] {
        self.0.iter().find(|known| known.device == *port).map_or(&[], |known| &known.interfaces)
    }

    /// Waits until no counter can give a value that it had at `moment`, and says for how long.
    pub fn wait_past(&self, moment: Instant) -> Duration {
        let start = Instant::now();
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let lifespan = self.0.iter().map(|port| port.lifespan).max().unwrap_or_default();
        let pause = (lifespan + lifespan.min(JIFFY)).saturating_sub(moment.elapsed());
        let is_old = |(file, _): &(PathBuf, u64)| {
            sample(file).and_then(|(_, taken)| taken).is_some_and(|taken| taken < now)
        };
        let sampled = || self.0.iter().filter(|port| port.device.protocol == "Slingshot");
        let mut waited = pause;
        heartbeat::expecting((pause + LONGEST_INTERVAL).as_secs_f64(), || {
            std::thread::sleep(pause);
            while waited < LONGEST_INTERVAL && sampled().flat_map(|port| &port.counters).any(is_old)
            {
                std::thread::sleep(JIFFY);
                waited = start.elapsed();
            }
        });
        waited
    }

    pub fn read(&self) -> Bytes {
        let bytes = |(file, unit): &(PathBuf, u64)| Some(sample(file)?.0.wrapping_mul(*unit));
        let sum = |port: &Port| port.counters.iter().filter_map(bytes).fold(0, u64::wrapping_add);
        self.0.iter().map(|port| (port.device.clone(), sum(port))).collect()
    }
}

/// A count, and when it was taken if the file reads `COUNT@SECONDS`, as Slingshot's do.
fn sample(file: &Path) -> Option<(u64, Option<Duration>)> {
    let text = attribute(file)?;
    let (count, taken) = text.split_once('@').unwrap_or((&text, ""));
    let taken = taken.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Some((count.parse().ok()?, taken))
}

fn names_in(folder: PathBuf) -> Vec<String> {
    entries(folder).into_iter().map(|(name, _)| name).collect()
}

impl Port {
    fn rdma(name: String, folder: &Path, looped_back: Option<u64>) -> Self {
        let cached = folder.join("hw_counters");
        // Reading a cached one would start its lifespan. A standard one may hold words, and no number.
        let is_there = |file: &PathBuf| {
            if file.starts_with(&cached) { file.exists() } else { sample(file).is_some() }
        };
        let traffic = TRAFFIC.map(|(files, unit)| files.map(|file| (folder.join(file), unit)));
        let traffic = traffic.into_iter().find(|both| both.iter().all(|(file, _)| is_there(file)));
        let mut counters = Vec::from_iter(traffic.into_iter().flatten());
        if let Some(size) = looped_back {
            let requests = REQUESTS.iter().map(|file| cached.join(file)).filter(is_there);
            counters.extend(requests.map(|file| (file, size.max(PACKET))));
        }
        let is_cached = counters.iter().any(|(file, _)| file.starts_with(&cached));
        let lifespan = sample(&cached.join("lifespan")).filter(|_| is_cached);

        let mut interfaces = names_in(folder.join("../../device/net"));
        interfaces.extend(
            attribute(folder.join("gid_attrs/ndevs/0")).iter().flat_map(|name| beneath(name)),
        );
        Self {
            device: Device { protocol: rdma_kind(folder), name },
            interfaces,
            counters,
            lifespan: Duration::from_millis(lifespan.map_or(0, |(milliseconds, _)| milliseconds)),
        }
    }

    fn slingshot(name: String, folder: &Path) -> Self {
        let files = SLINGSHOT.iter().map(|file| folder.join("device/telemetry").join(file));
        Self {
            device: Device { protocol: "Slingshot", name },
            interfaces: names_in(folder.join("device/net")),
            counters: files.filter(|file| sample(file).is_some()).map(|file| (file, 1)).collect(),
            lifespan: Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(classes: &Path, files: &[(&str, &str)]) {
        for (name, text) in files {
            let file = classes.join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(classes.join("next"), format!("{text}\n")).unwrap();
            std::fs::rename(classes.join("next"), file).unwrap();
        }
    }

    fn counts(ports: &Ports) -> Vec<String> {
        let text =
            |(device, bytes): (Device, u64)| format!("{} {} {bytes}", device.protocol, device.name);
        ports.read().into_iter().map(text).collect()
    }

    #[test]
    fn standard_counters_are_not_waited_for_but_requests_within_a_host_are() {
        let classes = tempfile::tempdir().unwrap();
        let files = [
            ("mlx5_3/ports/1/link_layer", "InfiniBand"),
            ("mlx5_3/ports/1/counters/port_xmit_data", "1000"),
            ("mlx5_3/ports/1/counters/port_rcv_data", "25"),
            ("mlx5_3/ports/1/hw_counters/rx_read_requests", "2"),
            ("mlx5_3/ports/1/hw_counters/lifespan", "12"),
            ("mlx5_4/ports/1/state", "1: DOWN"),
        ];
        write(&classes.path().join("infiniband"), &files);
        let between_hosts = Ports::under(classes.path(), None);
        assert_eq!(counts(&between_hosts), ["InfiniBand mlx5_3:1 4100"]);
        assert!(between_hosts.all_count() && between_hosts.wait_past(Instant::now()).is_zero());
        let within_one = Ports::under(classes.path(), Some(50_000));
        assert_eq!(counts(&within_one), ["InfiniBand mlx5_3:1 104100"]);
        let start = Instant::now();
        within_one.wait_past(start);
        assert!(start.elapsed() > Duration::from_millis(12));
    }

    #[test]
    fn a_port_has_the_driver_s_own_counters_or_none() {
        let classes = tempfile::tempdir().unwrap();
        let files = [
            ("efa_0/ports/1/counters/port_xmit_data", "N/A (no PMA)"),
            ("efa_0/ports/1/counters/port_rcv_data", "N/A (no PMA)"),
            ("efa_0/ports/1/hw_counters/tx_bytes", "70"),
            ("efa_0/ports/1/hw_counters/rx_bytes", "7"),
            ("other/ports/1/state", "4: ACTIVE"),
        ];
        write(&classes.path().join("infiniband"), &files);
        let ports = Ports::under(classes.path(), None);
        assert_eq!(counts(&ports), ["RDMA efa_0:1 77", "RDMA other:1 0"]);
        assert!(!ports.all_count());
    }

    #[test]
    fn slingshot_is_waited_for_until_it_has_a_new_sample() {
        let classes = tempfile::tempdir().unwrap();
        let telemetry = classes.path().join("cxi/cxi0/device/telemetry");
        write(&telemetry, &SLINGSHOT.map(|name| (name, "10@1700000000.000000001")));
        let ports = Ports::under(classes.path(), None);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                write(&telemetry, &SLINGSHOT.map(|name| (name, "500@9700000000.000000001")));
            });
            ports.wait_past(Instant::now());
            assert_eq!(counts(&ports), ["Slingshot cxi0 1000"]);
        });
    }
}
