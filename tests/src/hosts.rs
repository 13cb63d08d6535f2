//! Several hosts on one machine: network namespaces, each with a cable to one switch.

mod faults;
mod namespace;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use self::namespace::Namespace;
use crate::delay::{DelayLine, Tamper};
use crate::{Mpi, command, launcher_path, need_program, wait_until};

/// Hosts `host1` (10.77.0.1), `host2` (10.77.0.2) and so on, each with `eth0`, its own `/dev/shm`, and
/// the others' names. Methods take a host by that number.
pub struct Hosts {
    /// The ranks that [`Self::launcher`] starts on each.
    pub ranks_each: usize,
    delay_lines: Vec<DelayLine>,
    hosts: Vec<Namespace>,
    switch: Namespace,
    rails: usize,
    folder: TempDir,
}

impl Hosts {
    pub fn new(count: usize) -> Option<Self> {
        need_program("tc")?;
        let folder = TempDir::with_prefix("linkgauge-").unwrap();
        let hosts = (1..=count).map(|number| Namespace::new(&folder, &number.to_string()));
        let hosts = hosts.collect::<Option<_>>()?;
        let switch = Namespace::new(&folder, "switch")?;
        let mut bed =
            Self { ranks_each: 1, delay_lines: Vec::new(), hosts, switch, rails: 0, folder };
        bed.add_rail();

        let stem = bed.hosts[0].0.strip_suffix('1').unwrap();
        let home = bed.folder.path();
        let script = include_str!("on-host.sh").replace("STEM", stem);
        bed.install("on-host", &script.replace("FOLDER", home.to_str().unwrap()));
        // Stands in for ssh: `remote-shell HOST WORDS...`, where the name or address ends in the number.
        let ssh = r#"n=${1##*[!0-9]}; shift; exec "${0%/*}/on-host" "$n" sh -c "$*""#;
        bed.install("remote-shell", &format!("#!/bin/sh\n{ssh}\n"));
        let mut names = String::from("127.0.0.1 localhost\n");
        for number in 1..=count {
            names += &format!("10.77.0.{number} host{number}\n");
            let boot_id = format!("{number:08}-0000-4000-8000-{number:012}\n");
            fs::write(home.join(format!("boot-id-{number}")), boot_id).unwrap();
        }
        fs::write(home.join("hosts"), names).unwrap();
        Some(bed)
    }

    fn install(&self, name: &str, script: &str) {
        let file = self.folder.path().join(name);
        fs::write(&file, script).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Takes the place of `ssh`.
    pub fn remote_shell(&self) -> PathBuf {
        self.folder.path().join("remote-shell")
    }

    pub fn count(&self) -> usize {
        self.hosts.len()
    }

    /// A command line on one host, with `linkgauge` on its path.
    pub fn command(&self, number: usize, words: &str) -> Command {
        let mut command = command(self.folder.path().join("on-host"), &format!("{number} {words}"));
        let programs = launcher_path().parent().unwrap().display().to_string();
        command.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command.envs(self.are_crowded().then_some(("OMPI_MCA_mpi_yield_when_idle", "1")));
        command
    }

    /// The hosts do not know that they share this machine's cores.
    fn are_crowded(&self) -> bool {
        self.count() * self.ranks_each > std::thread::available_parallelism().unwrap().get()
    }

    /// Kills whatever runs on them.
    pub(crate) fn power_off(&self) {
        self.hosts.iter().for_each(Namespace::power_off);
    }

    fn numbered(&self) -> impl Iterator<Item = (usize, &Namespace)> {
        (1..).zip(&self.hosts)
    }

    /// Gives every host one more interface, on a network of its own: `eth1` has 10.77.1.N.
    pub fn add_rail(&mut self) {
        let rail = self.rails;
        self.rails += 1;
        self.switch.add_bridge(&format!("rail{rail}"));
        for (number, host) in self.numbered() {
            let port = format!("port{rail}-{number}");
            host.ip(&format!(
                "link add eth{rail} type veth peer name {port} netns {}",
                self.switch
            ));
            host.ip(&format!("address add 10.77.{rail}.{number}/24 dev eth{rail}"));
            host.raise(&format!("eth{rail}"));
            self.switch.ip(&format!("link set {port} master rail{rail}"));
            self.switch.raise(&port);
        }
        for (number, host) in self.numbered() {
            self.wait_for_port(&format!("port{rail}-{number}"));
            let is_up = || host.ip(&format!("link show eth{rail}")).contains("state UP");
            wait_until("a link", || is_up().then_some(()));
        }
    }

    fn wait_for_port(&self, port: &str) {
        let forwards = || self.switch.ip(&format!("-d link show {port}")).contains("forwarding");
        wait_until("a switch port", || forwards().then_some(()));
    }

    /// Limits every cable to `rate`, such as `100mbit`, each way. TCP's payload is 1448/1514 of that.
    pub fn shape(&self, rate: &str) {
        self.numbered().for_each(|(number, _)| self.shape_host(number, rate, rate));
    }

    /// Limits what one host can send, and what it can receive.
    pub fn shape_host(&self, number: usize, sending: &str, receiving: &str) {
        for rail in 0..self.rails {
            self.hosts[number - 1].limit(&format!("eth{rail}"), sending);
            self.switch.limit(&format!("port{rail}-{number}"), receiving);
        }
    }

    /// Makes the cable of one host's `eth0` take `one_way` longer in each direction.
    pub fn delay(&mut self, number: usize, one_way: Duration) {
        self.splice(number, one_way, |_, _| true);
    }

    fn splice(&mut self, number: usize, one_way: Duration, tamper: Tamper) {
        let ends = ["near", "far"].map(|end| format!("{end}{number}"));
        self.delay_lines.push(DelayLine::new(&self.switch.0, &ends, one_way, tamper));
        let stub = format!("stub{number}");
        self.switch.add_bridge(&stub);
        let ports = [(&*format!("port0-{number}"), &*stub), (&ends[0], &stub), (&ends[1], "rail0")];
        for (port, bridge) in ports {
            self.switch.ip(&format!("link set {port} master {bridge}"));
            self.switch.raise(port);
            self.wait_for_port(port);
        }
    }

    /// Moves one host's address from `eth0` to a bridge `br0` on top of it.
    pub fn put_behind_bridge(&self, number: usize) {
        let host = &self.hosts[number - 1];
        host.add_bridge("br0");
        host.ip("address flush dev eth0");
        host.ip("link set eth0 master br0");
        host.ip(&format!("address add 10.77.0.{number}/24 dev br0"));
        wait_until("the bridge", || host.ip("link show br0").contains("state UP").then_some(()));
    }

    /// `ip link set SETTINGS` on one host, such as `eth0 mtu 1400`.
    pub fn set_link(&self, number: usize, settings: &str) {
        self.hosts[number - 1].ip(&format!("link set {settings}"));
    }

    /// Drops every packet from now on, and tells no host.
    pub fn cut(&self) {
        self.cut_rail(0);
    }

    /// As [`Self::cut`], for one rail.
    pub fn cut_rail(&self, rail: usize) {
        self.switch.ip(&format!("link set rail{rail} down"));
    }

    /// The words of an `mpirun` that starts ranks on each host, with MPI's traffic on TCP.
    /// `flags` are added to it.
    pub fn launcher(&self, mpi: &Mpi, flags: &str) -> Vec<String> {
        let shell = self.remote_shell().display().to_string();
        let within_a_host = if self.ranks_each > 1 { "vader," } else { "" };
        let own = if mpi.is_open_mpi() {
            format!(
                "--mca plm_rsh_agent {shell} --mca plm_rsh_no_tree_spawn 1 --bind-to none \
                 --mca pml ob1 --mca btl self,{within_a_host}tcp"
            )
        } else {
            format!("-launcher rsh -launcher-exec {shell} -iface eth0")
        };
        let yields = self.are_crowded() && mpi.is_open_mpi();
        let yielding = if yields { "--mca mpi_yield_when_idle 1" } else { "" };
        let addresses: Vec<_> = self.numbered().map(|(n, _)| format!("10.77.0.{n}")).collect();
        let slots = addresses.iter().flat_map(|address| vec![address.as_str(); self.ranks_each]);
        let slots: Vec<&str> = slots.collect();
        let placement = format!("-np {} -host {}", slots.len(), slots.join(","));
        let mpirun = mpi.bare_mpirun(&format!("{placement} {own} {yielding} {flags}"));
        let on_host = self.folder.path().join("on-host").display().to_string();
        let mut words = [&on_host, "1", "env", "UCX_TLS=tcp,self"].map(String::from).to_vec();
        words.push(mpi.mpirun.display().to_string());
        words.extend(mpirun.get_args().map(|word| word.display().to_string()));
        if mpi.is_open_mpi() {
            words.extend(["-x".into(), "UCX_TLS".into()]);
        }
        words
    }

    /// `linkgauge ARGUMENTS` under [`Self::launcher`].
    pub fn mpirun(&self, mpi: &Mpi, flags: &str, arguments: &str) -> Command {
        let words = self.launcher(mpi, flags);
        let mut mpirun = Command::new(&words[0]);
        mpirun.args(&words[1..]).arg(launcher_path()).args(mpi.alone(arguments).get_args());
        mpirun
    }

    /// `linkgauge ARGUMENTS` on `host1`, which starts a rank on each host of its PBS allocation.
    pub fn alone(&self, mpi: &Mpi, arguments: &str) -> Command {
        let listed = self.folder.path().join("allocation");
        let names = self.numbered().map(|(number, _)| format!("host{number}\n"));
        fs::write(&listed, String::from_iter(names)).unwrap();
        let mut command = self.login("linkgauge");
        command.args(mpi.alone(arguments).get_args()).env("PBS_NODEFILE", listed);
        command
    }

    /// `mpirun FLAGS linkgauge ARGUMENTS` on `host1`, with the system's own settings of MPI and UCX.
    pub fn stock_mpirun(&self, mpi: &Mpi, flags: &str, arguments: &str) -> Command {
        let mut mpirun = self.login(mpi.mpirun.to_str().unwrap());
        mpirun
            .args(shell_words::split(flags).unwrap())
            .arg(launcher_path())
            .args(mpi.alone(arguments).get_args());
        mpirun
    }

    /// A command line on `host1`, from where either MPI's `mpirun` reaches the others.
    pub fn login(&self, words: &str) -> Command {
        let mut command = self.command(1, words);
        command.env("OMPI_MCA_plm_rsh_agent", self.remote_shell());
        command.env("HYDRA_LAUNCHER", "rsh").env("HYDRA_LAUNCHER_EXEC", self.remote_shell());
        command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        // Otherwise the first rank of every host would get the same core of this machine.
        command.env("OMPI_MCA_hwloc_base_binding_policy", "none");
        command
    }
}
