//! Made-up hardware: a tree of files that is laid out as the kernel's `sys` and `proc` are.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{need_program, need_root};

const ROOT_PORT: &str = "sys/devices/pci0000:10/0000:10:01.0";

pub struct Sysfs(TempDir);

impl Default for Sysfs {
    fn default() -> Self {
        Self(TempDir::with_prefix("linkgauge-").unwrap())
    }
}

impl Sysfs {
    pub const SWITCH: &str = "sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0";
    pub const GPU: &str =
        "sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:00.0/0000:13:00.0";
    pub const NIC: &str =
        "sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:01.0/0000:14:00.0";

    /// A sound host: an idle GPU and an InfiniBand card, `mlx5_0`, behind one PCIe switch.
    pub fn gpu_host() -> Self {
        let tree = Self::default();
        for device in [Self::GPU, Self::NIC] {
            let path = Path::new(device).ancestors().map(|folder| folder.to_str().unwrap());
            path.filter(|at| at.starts_with(ROOT_PORT)).for_each(|at| tree.add_function(at));
        }
        let idle = ("current_link_speed", "2.5 GT/s PCIe");
        tree.set(Self::GPU, &[("vendor", "0x10de"), ("class", "0x030200"), idle]);
        tree.set("sys/bus/pci/drivers/nvidia", &[("module/version", "580.65")]);
        tree.link(&format!("{}/driver", Self::GPU), "sys/bus/pci/drivers/nvidia");
        tree.link("sys/bus/pci/devices/0000:13:00.0", Self::GPU);
        let information = "Model: \t\t NVIDIA H100\nIRQ:   \t\t 16\nVideo BIOS: \t 96.00.74";
        tree.set("proc/driver/nvidia/gpus/0000:13:00.0", &[("information", information)]);
        tree.set("sys/module/nvidia_peermem", &[("version", "580.65")]);

        tree.link(&format!("{}/driver", Self::NIC), "sys/bus/pci/drivers/mlx5_core");
        tree.link("sys/bus/pci/devices/0000:14:00.0", Self::NIC);
        tree.add_rdma("mlx5_0", Self::NIC);
        tree
    }

    fn add_function(&self, folder: &str) {
        self.set(folder, &[("vendor", "0x1000"), ("class", "0x060400"), ("numa_node", "-1")]);
        for end in ["current", "max"] {
            self.set(folder, &[(&format!("{end}_link_speed"), "32.0 GT/s PCIe")]);
            self.set(folder, &[(&format!("{end}_link_width"), "16")]);
        }
        fs::write(self.path(folder).join("config"), Self::config(Some(0))).unwrap();
    }

    pub fn add_rdma(&self, name: &str, device: &str) {
        let folder = format!("sys/class/infiniband/{name}");
        let port = [
            ("ports/1/state", "4: ACTIVE"),
            ("ports/1/rate", "400 Gb/sec (4X NDR)"),
            ("ports/1/link_layer", "InfiniBand"),
            ("fw_ver", "28.39.1002"),
        ];
        self.set(&folder, &port);
        self.link(&format!("{folder}/device"), device);
        self.link(&format!("{device}/infiniband/{name}"), &folder);
    }

    /// A configuration space with error reporting, and then ACS if it has that control register.
    pub fn config(acs: Option<u16>) -> Vec<u8> {
        let mut space = vec![0; 4096];
        let mut put =
            |at: usize, value: u32| space[at..][..4].copy_from_slice(&value.to_le_bytes());
        put(0x100, 0x0001_0001 | acs.map_or(0, |_| 0x148 << 20));
        put(0x148, 0x0001_000d);
        put(0x14c, u32::from(acs.unwrap_or(0)) << 16 | 0x5f);
        space
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes files below `folder`.
    pub fn set(&self, folder: &str, files: &[(&str, &str)]) {
        for (name, text) in files {
            let file = self.path(folder).join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{text}\n")).unwrap();
        }
    }

    pub fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(name)).unwrap();
    }

    /// `command` in a mount namespace whose `/sys` is this tree, with the real CPUs and interfaces.
    /// The shell command `before` runs there first.
    pub fn around(
        &self,
        before: &str,
        command: &std::process::Command,
    ) -> Option<std::process::Command> {
        need_root()?;
        let mut unshare = std::process::Command::new(need_program("unshare")?);
        for part in ["class/net", "devices/system", "fs"] {
            if !self.path("sys").join(part).is_symlink() {
                self.link(&format!("sys/{part}"), &format!("real/{part}"));
            }
        }
        let script = format!(
            "set -e; mkdir -p \"$0/real\"; mount --rbind /sys \"$0/real\"; \
             mount --bind \"$0/sys\" /sys; {before}; exec \"$@\""
        );
        unshare.args(["--mount", "sh", "-c", &script]).arg(self.0.path());
        unshare.arg(command.get_program()).args(command.get_args());
        Some(unshare)
    }
}
