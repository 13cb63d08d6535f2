//! Emulated hosts that have a real verbs stack, from `tests/rdma-guest.sh`. Booting them and
//! starting a job in them take seconds each, so a test should check many things with few jobs.
//!
//! ```no_run
//! use linkgauge_tests::{Execute, Guest};
//!
//! let Some(guest) = Guest::boot(1) else { return };
//! guest.shell("ip link set eth0 down; $LINKGAUGE doctor").finish().exits(1).prints("rxe0");
//! ```

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::programs::target;
use crate::{Execute, Mpi, Running, launcher_path, repository, skip, wait_until};

/// Open MPI would spend most of its start in a guest on components that it then does not use.
const QUICK_MPI: &str = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=sm,pt2pt \
                         OMPI_MCA_mtl=^ofi,psm,psm2 HWLOC_PLUGINS_PATH=/none";

/// One guest with two cores, `node1`, or that and `node2` with one each. Each has the Soft-RoCE
/// device `rxe0` on `eth0`, and sees this machine's files read-only. Dropping it ends them.
pub struct Guest {
    _running: Running,
    folder: TempDir,
    launcher: PathBuf,
    worker: PathBuf,
}

fn script() -> Command {
    Command::new(repository().join("tests/rdma-guest.sh"))
}

impl Guest {
    /// The guests keep the machine's cores for this thread's commands.
    pub fn boot(nodes: u32) -> Option<Self> {
        let cache = target().join("rdma-guest");
        if !cache.join("initrd").exists() {
            return skip("there is no RDMA guest; on Debian for x86-64, `./dev test` makes it");
        }
        // A guest would not see files that change later.
        let launcher = launcher_path();
        let worker = Mpi::open_mpi()?.worker.clone();
        let folder = TempDir::new().unwrap();
        let running =
            script().arg("boot").arg(cache).arg(folder.path()).arg(nodes.to_string()).start();
        wait_until("the guest to boot", || {
            let is_gone = folder.path().join(".gone").exists();
            assert!(!is_gone, "the guest has ended: {}", running.stderr());
            folder.path().join(".ready").exists().then_some(())
        });
        Some(Self { _running: running, folder, launcher, worker })
    }

    /// A shell command for root on `node1`. In it, `$LINKGAUGE` is the launcher, and `$WORKER` a worker
    /// for Open MPI, whose `mpirun.openmpi` reaches `node2`. So does `guest-rsh node2 WORDS`.
    pub fn shell(&self, command: &str) -> Command {
        let [launcher, worker] =
            [&self.launcher, &self.worker].map(|path| shell_words::quote(path.to_str().unwrap()));
        let mut run = script();
        run.arg("run").arg(self.folder.path());
        run.arg(format!("export LINKGAUGE={launcher} WORKER={worker} {QUICK_MPI}\n{command}"));
        run
    }

    /// `PREFIX linkgauge ARGUMENTS`, where the prefix may set variables or name a launcher.
    pub fn linkgauge(&self, prefix: &str, arguments: &str) -> Command {
        self.shell(&format!("{prefix} \"$LINKGAUGE\" {arguments} --worker \"$WORKER\""))
    }
}
