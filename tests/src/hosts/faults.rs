//! What can be wrong with a host or its network.

use std::time::Duration;

use super::Hosts;

impl Hosts {
    /// Limits one cable of one host to `rate`, each way.
    pub fn shape_cable(&self, number: usize, rail: usize, rate: &str) {
        self.hosts[number - 1].limit(&format!("eth{rail}"), rate);
        self.switch.limit(&format!("port{rail}-{number}"), rate);
    }

    /// Has the switch port of one host's `eth0` drop large packets, and tell nobody.
    pub fn swallow_large_packets(&self, number: usize) {
        self.switch.ip(&format!("link set port0-{number} mtu 1400"));
    }

    /// Has the cable of one host's `eth0` lose one full-sized packet in 50.
    pub fn lose_packets(&mut self, number: usize) {
        self.splice(number, Duration::ZERO, |_, count| count % 50 != 0);
    }

    /// Has that cable swap two words of one full-sized packet in 200, which TCP's checksum misses.
    pub fn corrupt_packets(&mut self, number: usize) {
        self.splice(number, Duration::ZERO, |frame, count| {
            if count % 200 == 0 {
                frame[1000..1004].rotate_left(2);
            }
            true
        });
    }

    /// Has what `from` sends to `to` on `rail` go nowhere.
    pub fn cut_between(&self, from: usize, to: usize, rail: usize) {
        let nobody = "lladdr 02:00:00:00:00:01";
        self.hosts[from - 1].ip(&format!("neigh replace 10.77.{rail}.{to} {nobody} dev eth{rail}"));
    }

    /// Moves the `eth0` of `numbers` to a second switch, with an uplink of `rate` each way.
    pub fn add_leaf(&self, numbers: &[usize], rate: &str) {
        self.switch.add_bridge("leaf");
        self.switch.ip("link add uplink type veth peer name downlink");
        let moved = numbers.iter().map(|number| (format!("port0-{number}"), "leaf"));
        let ends = [("uplink".into(), "leaf"), ("downlink".into(), "rail0")];
        let ports = Vec::from_iter(moved.chain(ends));
        for (port, bridge) in &ports {
            self.switch.ip(&format!("link set {port} master {bridge}"));
            self.switch.raise(port);
        }
        ports.iter().for_each(|(port, _)| self.wait_for_port(port));
        ["uplink", "downlink"].iter().for_each(|end| self.switch.limit(end, rate));
    }

    /// Kills whatever runs on one host.
    pub fn kill(&self, number: usize) {
        self.hosts[number - 1].power_off();
    }
}
