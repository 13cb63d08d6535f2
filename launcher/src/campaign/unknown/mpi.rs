//! Variables that are meant for the MPI library, and that its own tool does not list.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use results::protocol::{Mpi, MpiFamily};

use crate::job::Launch;

/// What each tool has listed. `None` if it is not installed, or failed.
#[derive(Default)]
pub struct Listings(HashMap<PathBuf, Option<HashSet<String>>>);

struct Tool {
    program: &'static str,
    arguments: &'static [&'static str],
    prefix: &'static str,
    /// The name, less the prefix, that a line of its output has.
    name: fn(&str) -> Option<&str>,
}

const OMPI_INFO: Tool = Tool {
    program: "ompi_info",
    arguments: &["--all", "--parsable"],
    prefix: "OMPI_MCA_",
    name: |line| line.split_once(":param:")?.1.split(':').next(),
};

const MPIVARS: Tool = Tool {
    program: "mpivars",
    arguments: &[],
    prefix: "MPIR_CVAR_",
    name: |line| line.trim_start().strip_prefix("MPIR_CVAR_")?.split([' ', '\t', '=']).next(),
};

impl Listings {
    /// A warning for each such variable of `launch`.
    pub fn warnings(&mut self, launch: &Launch) -> Vec<String> {
        let Some(inventory) = &launch.inventory else { return Vec::new() };
        let Mpi { family, mpirun, .. } = &inventory.mpi;
        let (tool, other) = match family {
            MpiFamily::OpenMpi => (OMPI_INFO, MPIVARS),
            MpiFamily::Mpich => (MPIVARS, OMPI_INFO),
        };
        let mut warnings = Vec::new();
        for variable in launch.env.keys() {
            if variable.starts_with(other.prefix) {
                warnings
                    .push(format!("{variable} is for another MPI, and the worker has {family}"));
            }
            let Some((name, mpirun)) = variable.strip_prefix(tool.prefix).zip(mpirun.as_ref())
            else {
                continue;
            };
            let program = mpirun.with_file_name(tool.program);
            let known = self.0.entry(program).or_insert_with_key(|program| tool.list(program));
            if known.as_ref().is_some_and(|known| !known.contains(name)) {
                let program = tool.program;
                warnings
                    .push(format!("{family} may not know {variable}: {program} does not list it"));
            }
        }
        warnings
    }
}

impl Tool {
    fn list(&self, program: &Path) -> Option<HashSet<String>> {
        let output =
            Command::new(program).args(self.arguments).stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let names: HashSet<String> = text.lines().filter_map(self.name).map(String::from).collect();
        (output.status.success() && !names.is_empty()).then_some(names)
    }
}
