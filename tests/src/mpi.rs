//! The two MPIs that everything must work on, and a worker built with each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::programs::{build, cargo_build, target};
use crate::{Execute, command, launcher_path, linkgauge, need_program, repository, worker_path};

/// Defines the tests `NAME::open_mpi` and `NAME::mpich`.
///
/// ```no_run
/// linkgauge_tests::on_both_mpis! {
///     fn a_put_arrives(mpi) {
///         use linkgauge_tests::Execute;
///         mpi.mpirun("-np 2", "run put-bw -e 64").finish().exits(0);
///     }
/// }
/// ```
#[macro_export]
macro_rules! on_both_mpis {
    ($($(#[$meta:meta])* fn $name:ident($mpi:ident) $body:block)*) => {$(
        fn $name($mpi: &$crate::Mpi) $body

        mod $name {
            #[test]
            $(#[$meta])*
            fn open_mpi() {
                $crate::Mpi::open_mpi().map(super::$name);
            }

            #[test]
            $(#[$meta])*
            fn mpich() {
                $crate::Mpi::mpich().map(super::$name);
            }
        }
    )*};
}

pub struct Mpi {
    /// `openmpi` or `mpich`, as Debian suffixes their programs.
    pub name: &'static str,
    pub worker: PathBuf,
    pub mpirun: PathBuf,
    mpicc: PathBuf,
}

impl Mpi {
    pub fn open_mpi() -> Option<&'static Self> {
        static BUILT: OnceLock<Mpi> = OnceLock::new();
        Self::find(&BUILT, "openmpi", "OpenMpi")
    }

    pub fn mpich() -> Option<&'static Self> {
        static BUILT: OnceLock<Mpi> = OnceLock::new();
        Self::find(&BUILT, "mpich", "Mpich")
    }

    fn find(
        built: &'static OnceLock<Self>,
        name: &'static str,
        family: &str,
    ) -> Option<&'static Self> {
        let mpicc = need_program(&format!("mpicc.{name}"))?;
        let mpirun = need_program(&format!("mpirun.{name}"))?;
        Some(built.get_or_init(|| {
            let mut worker = worker_path();
            let described = command(&worker, "--describe mpi").output().unwrap().stdout;
            if serde_json::from_slice::<Value>(&described).unwrap()["mpi"]["family"] != family {
                // A folder of its own, since rsmpi does not notice a changed MPICC.
                let folder = build(&target().join(name), |cargo| {
                    cargo.args(["--package", "linkgauge-worker"]).env("MPICC", &mpicc);
                });
                worker = folder.join("linkgauge-worker");
            }
            Self { name, worker, mpirun, mpicc }
        }))
    }

    /// `cargo build` of the worker with the `mpicc` of `other`, in the folder that this one's worker
    /// has to itself. `None` for the machine's default MPI, which has no such folder.
    pub fn rebuild_with(&self, other: &Self) -> Option<Command> {
        let folder = target().join(self.name);
        self.worker.starts_with(&folder).then(|| {
            let mut cargo = cargo_build(&folder);
            cargo.args(["--package", "linkgauge-worker"]).env("MPICC", &other.mpicc);
            cargo
        })
    }

    pub fn is_open_mpi(&self) -> bool {
        self.name == "openmpi"
    }

    /// `linkgauge ARGUMENTS` with this MPI's worker, started alone.
    pub fn alone(&self, arguments: &str) -> Command {
        let mut command = linkgauge(arguments);
        command.arg("--worker").arg(&self.worker);
        command
    }

    /// `mpirun FLAGS linkgauge ARGUMENTS` with this MPI's worker.
    pub fn mpirun(&self, flags: &str, arguments: &str) -> Command {
        let mut mpirun = self.bare_mpirun(flags);
        mpirun.arg(launcher_path()).args(self.alone(arguments).get_args());
        mpirun
    }

    /// `mpirun FLAGS`, allowed to run as root and on few cores.
    pub fn bare_mpirun(&self, flags: &str) -> Command {
        let leave = "--allow-run-as-root --oversubscribe";
        command(&self.mpirun, &format!("{} {flags}", if self.is_open_mpi() { leave } else { "" }))
    }

    /// Compiles `tests/SOURCE` with this MPI's `mpicc` into a library for `LD_PRELOAD`.
    pub fn shim(&self, source: &str) -> PathBuf {
        let folder = target().join("shims").join(self.name);
        std::fs::create_dir_all(&folder).unwrap();
        // Renamed into place, because another test may have the library loaded.
        let fresh = tempfile::NamedTempFile::new_in(&folder).unwrap().into_temp_path();
        let mut mpicc = command(&self.mpicc, "-shared -fPIC -O1 -Wall -Werror -o");
        mpicc.arg(&fresh).arg(repository().join("tests").join(source)).finish().exits(0);
        let library = folder.join(Path::new(source).with_extension("so").file_name().unwrap());
        fresh.persist(&library).unwrap();
        library
    }
}
