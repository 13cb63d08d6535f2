//! Two hosts on one machine: network namespaces joined by a veth pair.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{fmt, fs};

use tempfile::TempDir;

use crate::{Mpi, command, launcher_path, need_program, need_root, skip, wait_until};

/// A network namespace with its loopback device up. It is displayed as its name.
pub(crate) struct Namespace(String);

impl Namespace {
    /// The folder lends it a name that nothing else has.
    pub(crate) fn new(folder: &TempDir, suffix: &str) -> Option<Self> {
        need_root()?;
        need_program("ip")?;
        let name = format!("{}-{suffix}", folder.path().file_name().unwrap().display());
        if !command("ip", &format!("netns add {name}")).status().unwrap().success() {
            return skip("network namespaces cannot be made here");
        }
        run("ip", &format!("-n {name} link set lo up"));
        Some(Self(name))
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

/// Hosts `host1` (10.77.0.1) and `host2` (10.77.0.2), each with `eth0` and its own `/dev/shm`.
pub struct TwoHosts {
    namespaces: [Namespace; 2],
    folder: TempDir,
}

impl TwoHosts {
    pub fn new() -> Option<Self> {
        need_program("tc")?;
        let folder = TempDir::with_prefix("linkgauge-").unwrap();
        let namespaces = [Namespace::new(&folder, "1")?, Namespace::new(&folder, "2")?];
        let hosts = Self { namespaces, folder };
        let [first, second] = &hosts.namespaces;
        run("ip", &format!("-n {first} link add eth0 type veth peer name eth0 netns {second}"));
        for (number, namespace) in [(1, first), (2, second)] {
            run("ip", &format!("-n {namespace} link set eth0 addrgenmode none"));
            run("ip", &format!("-n {namespace} address add 10.77.0.{number}/24 dev eth0"));
            run("ip", &format!("-n {namespace} link set eth0 up"));
        }
        for namespace in [first, second] {
            let state = || run("ip", &format!("-n {namespace} link show eth0"));
            wait_until("the link", || state().contains("state UP").then_some(()));
        }
        // Stands in for ssh: `remote-shell ADDRESS WORDS...`.
        let stem = first.0.strip_suffix('1').unwrap();
        let script = format!(
            "#!/bin/sh\nn=${{1##*.}}\nshift\nexec ip netns exec {stem}$n unshare --uts \
             sh -c \"hostname host$n && mount -t tmpfs tmpfs /dev/shm || exit; $*\"\n"
        );
        fs::write(hosts.remote_shell(), script).unwrap();
        fs::set_permissions(hosts.remote_shell(), fs::Permissions::from_mode(0o755)).unwrap();
        Some(hosts)
    }

    fn remote_shell(&self) -> PathBuf {
        self.folder.path().join("remote-shell")
    }

    /// Limits each direction to `rate`, such as `100mbit`. TCP's payload is 1448/1514 of that.
    pub fn shape(&self, rate: &str) {
        for namespace in &self.namespaces {
            let limit = format!("tbf rate {rate} burst 64kb latency 100ms");
            run("tc", &format!("-n {namespace} qdisc replace dev eth0 root {limit}"));
        }
    }

    /// Drops every packet from now on, and tells neither host.
    pub fn cut(&self) {
        // A queue that drops them would tell TCP, which then gives up within seconds.
        for (namespace, other) in self.namespaces.iter().zip([2, 1]) {
            let nobody = "lladdr 02:00:00:00:00:99 nud permanent dev eth0";
            run("ip", &format!("-n {namespace} neighbour replace 10.77.0.{other} {nobody}"));
        }
    }

    /// The words of an `mpirun` that starts one rank on each host, with MPI's traffic on TCP.
    /// `flags` are added to it. Open MPI's windows need `--mca osc pt2pt` there.
    pub fn launcher(&self, mpi: &Mpi, flags: &str) -> Vec<String> {
        let shell = self.remote_shell().display().to_string();
        let own = if mpi.is_open_mpi() {
            format!("--mca plm_rsh_agent {shell} --bind-to none --mca pml ob1 --mca btl self,tcp")
        } else {
            format!("-launcher rsh -launcher-exec {shell} -iface eth0")
        };
        let mpirun = mpi.bare_mpirun(&format!("-np 2 -host 10.77.0.1,10.77.0.2 {own} {flags}"));
        // UCX sees through the namespaces, and would use shared memory between them.
        let enter = format!(
            "ip netns exec {} unshare --uts sh -c \
             'hostname host1 && mount -t tmpfs tmpfs /dev/shm && exec \"$@\"' sh env UCX_TLS=tcp,self",
            self.namespaces[0]
        );
        let mut words = shell_words::split(&enter).unwrap();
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
}

pub(crate) fn run(program: &str, arguments: &str) -> String {
    let output = command(program, arguments).output().unwrap();
    assert!(output.status.success(), "{program} {arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
