//! A real Slurm of two nodes, confined to a network namespace and a temporary folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::hosts::Namespace;
use crate::process::run;
use crate::{command, launcher_path, need_program, wait_until};

/// Nodes `node1` and `node2`, each said to have four CPUs. Both are this machine.
pub struct Slurm {
    daemons: Vec<Child>,
    namespace: Namespace,
    folder: TempDir,
}

impl Slurm {
    pub fn new() -> Option<Self> {
        for program in ["munged", "mungekey", "slurmctld", "slurmd", "sbatch"] {
            need_program(program)?;
        }
        let folder = TempDir::with_prefix("linkgauge-").unwrap();
        let namespace = Namespace::new(&folder, "slurm")?;
        // With only loopback, the resolver holds that there is no IPv4, and Open MPI no network.
        for step in ["link add eth0 type veth peer name eth1", "address add 10.77.1.1/24 dev eth0"]
        {
            run("ip", &format!("-n {namespace} {step}"));
        }
        for device in ["eth0", "eth1"] {
            run("ip", &format!("-n {namespace} link set {device} addrgenmode none up"));
        }
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let home = folder.path().display().to_string();
        let settings = include_str!("slurm.conf").replace("HOME", &home);
        fs::write(folder.path().join("slurm.conf"), settings).unwrap();
        fs::write(folder.path().join("cgroup.conf"), "CgroupPlugin=cgroup/v1\n").unwrap();
        run("mungekey", &format!("--create --keyfile={home}/key"));

        let mut slurm = Self { daemons: Vec::new(), namespace, folder };
        let files = ["key", "pid", "seed"].map(|file| format!("--{file}-file={home}/{file}"));
        slurm.serve(&format!(
            "munged --foreground --force --socket={home}/munge {}",
            files.join(" ")
        ));
        wait_until("munged", || slurm.folder().join("munge").exists().then_some(()));
        slurm.serve("slurmctld -D");
        // MPI names its files there after the job's id, and every one of these clusters has a job 1.
        let own_shm = "mount -t tmpfs tmpfs /dev/shm";
        for node in ["node1", "node2"] {
            slurm.serve(&format!("sh -c '{own_shm} && exec slurmd -D -N {node}'"));
        }
        wait_until("idle nodes", || {
            for daemon in &mut slurm.daemons {
                let log = || fs::read_to_string(slurm.folder.path().join("log")).unwrap();
                assert!(daemon.try_wait().unwrap().is_none(), "a daemon has exited:\n{}", log());
            }
            (slurm.ask("sinfo --noheader --format=%T,%D") == "idle,2").then_some(())
        });
        Some(slurm)
    }

    fn serve(&mut self, words: &str) {
        let log = fs::File::options().create(true).append(true).open(self.folder().join("log"));
        let mut daemon = self.command(words);
        daemon.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.unwrap());
        self.daemons.push(daemon.spawn().unwrap());
    }

    /// Where commands run, and so where jobs leave their files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A command line on the cluster's login node, with `linkgauge` on its path.
    pub fn command(&self, words: &str) -> Command {
        let mut command = command("ip", &format!("netns exec {} {words}", self.namespace));
        let programs = launcher_path().parent().unwrap().display().to_string();
        command.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command.env("SLURM_CONF", self.folder().join("slurm.conf")).current_dir(self.folder());
        command
    }

    /// The output of a quick command.
    pub fn ask(&self, words: &str) -> String {
        String::from_utf8(self.command(words).output().unwrap().stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
        // A step's daemon would go on trying to report to the controller.
        let left = command("ip", &format!("netns pids {}", self.namespace)).output();
        let left = String::from_utf8(left.map(|out| out.stdout).unwrap_or_default());
        for pid in left.unwrap_or_default().lines().flat_map(str::parse) {
            // SAFETY: kill touches no memory.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    }
}
