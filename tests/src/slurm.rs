//! A real Slurm on [`Hosts`], confined to them and to a temporary folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::process::run;
use crate::{Hosts, need_program, wait_until};

/// Each host is a node with a `slurmd` of its own, and is said to have four CPUs. `host1` is also the
/// controller and the login node.
pub struct Slurm {
    daemons: Vec<Child>,
    /// Their cables can be shaped or cut while Slurm runs. Its own messages take `eth0`.
    pub hosts: Hosts,
    folder: TempDir,
}

impl Slurm {
    /// Two nodes.
    pub fn new() -> Option<Self> {
        Self::on(Hosts::new(2)?, "")
    }

    /// `settings` are further lines of `slurm.conf`.
    pub fn on(hosts: Hosts, settings: &str) -> Option<Self> {
        Self::start(hosts, settings, "")
    }

    /// `switches` are the lines of `topology.conf`.
    pub fn with_topology(hosts: Hosts, switches: &str) -> Option<Self> {
        Self::start(hosts, "TopologyPlugin=topology/tree", switches)
    }

    fn start(hosts: Hosts, settings: &str, switches: &str) -> Option<Self> {
        for program in ["munged", "mungekey", "slurmctld", "slurmd", "sbatch"] {
            need_program(program)?;
        }
        let folder = TempDir::with_prefix("linkgauge-").unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let home = folder.path().display().to_string();
        let count = hosts.count();
        let conf = include_str!("slurm.conf").replace("COUNT", &count.to_string());
        let conf = conf.replace("SETTINGS", settings).replace("HOME", &home);
        fs::write(folder.path().join("slurm.conf"), conf).unwrap();
        fs::write(folder.path().join("cgroup.conf"), "CgroupPlugin=cgroup/v1\n").unwrap();
        fs::write(folder.path().join("topology.conf"), switches).unwrap();
        run("mungekey", &format!("--create --keyfile={home}/key"));

        let mut slurm = Self { daemons: Vec::new(), hosts, folder };
        let files = ["key", "pid", "seed"].map(|file| format!("--{file}-file={home}/{file}"));
        let files = files.join(" ");
        slurm.serve(1, &format!("munged --foreground --force --socket={home}/munge {files}"));
        wait_until("munged", || slurm.folder().join("munge").exists().then_some(()));
        slurm.serve(1, "slurmctld -D");
        // A slurmd that finds no controller tries again only after a second or more.
        slurm.wait_for("scontrol ping", "is UP");
        (1..=count).for_each(|number| slurm.serve(number, &format!("slurmd -D -N host{number}")));
        slurm.wait_for("sinfo --noheader --format=%T,%D", &format!("idle,{count}"));
        Some(slurm)
    }

    fn serve(&mut self, host: usize, words: &str) {
        let log = fs::File::options().create(true).append(true).open(self.folder().join("log"));
        let mut daemon = self.command_on(host, words);
        daemon.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.unwrap());
        self.daemons.push(daemon.spawn().unwrap());
    }

    fn wait_for(&mut self, question: &str, answer: &str) {
        wait_until(answer, || {
            for daemon in &mut self.daemons {
                let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
                assert!(daemon.try_wait().unwrap().is_none(), "a daemon has exited:\n{}", log());
            }
            self.ask(question).contains(answer).then_some(())
        });
    }

    /// Where commands run, and so where jobs leave their files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A command line on the login node, with `linkgauge` on its path.
    pub fn command(&self, words: &str) -> Command {
        self.command_on(1, words)
    }

    fn command_on(&self, host: usize, words: &str) -> Command {
        let mut command = self.hosts.command(host, words);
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
        self.hosts.power_off();
    }
}
