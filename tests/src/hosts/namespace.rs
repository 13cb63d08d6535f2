//! One host, or the switch.

use std::fmt;

use tempfile::TempDir;

use crate::process::run;
use crate::{command, need_program, need_root, skip};

/// A network namespace with its loopback device up. It is displayed as its name.
pub struct Namespace(pub String);

impl Namespace {
    /// The folder lends it a name that nothing else has.
    pub fn new(folder: &TempDir, suffix: &str) -> Option<Self> {
        need_root()?;
        need_program("ip")?;
        let name = format!("{}-{suffix}", folder.path().file_name().unwrap().display());
        if !command("ip", &format!("netns add {name}")).status().unwrap().success() {
            return skip("network namespaces cannot be made here");
        }
        run("ip", &format!("-n {name} link set lo up"));
        Some(Self(name))
    }

    /// Runs `ip ARGUMENTS` in it.
    pub fn ip(&self, arguments: &str) -> String {
        run("ip", &format!("-n {self} {arguments}"))
    }

    /// Brings `device` up without IPv6, whose chatter would count as traffic.
    pub fn raise(&self, device: &str) {
        self.ip(&format!("link set {device} addrgenmode none"));
        self.ip(&format!("link set {device} up"));
    }

    pub fn add_bridge(&self, name: &str) {
        self.ip(&format!("link add {name} type bridge"));
        self.raise(name);
    }

    /// Kills whatever runs in it.
    pub fn power_off(&self) {
        let left = command("ip", &format!("netns pids {self}")).output();
        let left = String::from_utf8(left.map(|out| out.stdout).unwrap_or_default());
        for pid in left.unwrap_or_default().lines().flat_map(str::parse) {
            // SAFETY: kill touches no memory.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    }

    pub fn limit(&self, device: &str, rate: &str) {
        let limit = format!("tbf rate {rate} burst 64kb latency 100ms");
        run("tc", &format!("-n {self} qdisc replace dev {device} root {limit}"));
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = command("ip", &format!("netns delete {self}")).output();
    }
}
