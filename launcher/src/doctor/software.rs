//! Checks of what is installed.

use std::path::Path;

use results::Library;
use results::protocol::{Host, Inventory, Mpi};

use super::check::Check;
use super::check::Section::{Launchers, Libraries, Network, System};
use crate::srun::{Site, suitable_plugins};

pub fn system(host: &Host) -> Check {
    System.ok("host", host.setup.system())
}

pub fn libraries(inventory: &Inventory) -> Vec<Check> {
    let found = |name: &str, library: &Library| {
        Libraries.ok(name, format!("{}, {}", library.version, library.path))
    };
    let optional = inventory.libraries.iter().map(|(name, library)| match library {
        Ok(library) => found(name, library),
        Err(why) => Libraries.absent(name, why),
    });
    std::iter::once(found("MPI", &inventory.mpi.library)).chain(optional).collect()
}

pub fn ucx_module(host: &Host) -> Option<Check> {
    let name = "UCX module";
    let remedy = "put a UCX that was built with verbs first on LD_LIBRARY_PATH, install \
                  libibverbs, and keep ib in UCX_MODULES";
    Some(match host.ucx_has_ib.as_ref()? {
        Ok(true) => Network.ok(name, "UCX loads its InfiniBand module"),
        Ok(false) => {
            let text = "UCX loads no InfiniBand module, so it would use TCP between hosts";
            Network.problem(name, text, Some(remedy))
        }
        Err(why) => Network.unchecked(name, why, None),
    })
}

/// Of the host that linkgauge was started on.
pub fn launchers(mpi: &Mpi) -> [Check; 2] {
    let family = mpi.family;
    let same_file = |a: &Path, b: &Path| a.canonicalize().ok() == b.canonicalize().ok();
    let mpirun = match (&mpi.mpirun, which::which("mpirun")) {
        (None, _) => Launchers
            .absent("mpirun", format!("none belongs to this {family}; install it, or use srun")),
        (Some(own), Ok(other)) if !same_file(own, &other) => Launchers.problem(
            "mpirun",
            format!("{} is not this {family}'s", other.display()),
            Some(&format!("type {}, or let `linkgauge run` start the job", own.display())),
        ),
        (Some(own), _) => Launchers.ok("mpirun", own.display().to_string()),
    };
    let site = Site::ask();
    let srun = match (which::which("srun"), site.plugin(mpi)) {
        (Err(_), _) => Launchers.absent("srun", "no Slurm here, so jobs start with mpirun"),
        (Ok(srun), Some(plugin)) => {
            Launchers.ok("srun", format!("{} --mpi={plugin}", srun.display()))
        }
        (Ok(_), None) => {
            let plugin = suitable_plugins(mpi).join(" or ");
            let text = format!("`srun --mpi=list` fails or lacks {plugin}, which {family} needs");
            Launchers.absent("srun", text + "; use mpirun in batch jobs")
        }
    };
    [mpirun, srun]
}
