//! What this site's `srun` offers: a plug-in through which an MPI finds its ranks, and binding.

use std::process::Command;

use results::protocol::{Mpi, Pmi};

/// The plug-ins that can serve `mpi`, the best first. `pmix` stands for `pmix_v4` and its like too.
pub fn suitable_plugins(mpi: &Mpi) -> &'static [&'static str] {
    match mpi.pmi {
        Pmi::Pmix => &["pmix"],
        Pmi::Pmi2 => &["pmi2"],
        Pmi::Cray => &["cray_shasta", "pmi2"],
    }
}

pub fn suits(plugin: &str, mpi: &Mpi) -> bool {
    suitable_plugins(mpi).iter().any(|stem| plugin.starts_with(stem))
}

pub struct Site {
    plugins: String,
    config: String,
}

impl Site {
    /// It offers nothing where there is no `srun`.
    pub fn ask() -> Self {
        Self {
            plugins: output("srun", &["--mpi=list"]),
            config: output("scontrol", &["show", "config"]),
        }
    }

    fn setting(&self, name: &str) -> Option<&str> {
        let mut settings = self.config.lines().filter_map(|line| line.split_once('='));
        settings.find(|setting| setting.0.trim() == name).map(|(_, value)| value.trim())
    }

    /// The default if it suits `mpi`, or else the best that is offered.
    pub fn plugin(&self, mpi: &Mpi) -> Option<&str> {
        let offered = || self.plugins.split([' ', '\t', '\n', ',']);
        let best = |stem: &&str| {
            // Plain `pmix` is the site's choice among the versions.
            let newest = offered().filter(|plugin| plugin.starts_with(stem)).max();
            offered().find(|plugin| plugin == stem).or(newest)
        };
        let default = self.setting("MpiDefault").filter(|default| suits(default, mpi));
        default.or_else(|| suitable_plugins(mpi).iter().find_map(best))
    }

    /// Where it cannot, `srun` complains of `--cpu-bind`.
    pub fn can_bind(&self) -> bool {
        self.setting("TaskPlugin")
            .is_none_or(|plugins| plugins.contains("affinity") || plugins.contains("cgroup"))
    }
}

/// The names in a variable such as `node[1-4]`. There are none where there is no `scontrol`.
pub fn hosts_in(variable: &str) -> Vec<String> {
    let Ok(list) = std::env::var(variable) else { return Vec::new() };
    output("scontrol", &["show", "hostnames", &list]).lines().map(String::from).collect()
}

/// Both streams, since which of them has the list of plug-ins depends on the version.
fn output(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().ok();
    let text = output
        .filter(|output| output.status.success())
        .map(|output| [output.stdout, output.stderr].concat());
    String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up;

    const DEBIAN: &str = "MPI plugin types are...\n\tnone\n\tcray_shasta\n\tpmix\n\tpmi2\n\
                          specific pmix plugin versions available: pmix_v3,pmix_v4\n";

    #[test]
    fn the_sites_default_is_taken_only_if_it_suits() {
        for (pmi, offered, default, expected) in [
            (Pmi::Pmix, DEBIAN, "none", Some("pmix")),
            (Pmi::Pmix, DEBIAN, "pmix_v3", Some("pmix_v3")),
            (Pmi::Pmix, DEBIAN, "cray_shasta", Some("pmix")),
            (Pmi::Pmix, "srun: pmix_v2\nsrun: pmix_v3\nsrun: pmi2\n", "pmi2", Some("pmix_v3")),
            (Pmi::Pmix, "srun: none\nsrun: pmi2\n", "pmi2", None),
            (Pmi::Pmi2, DEBIAN, "cray_shasta", Some("pmi2")),
            (Pmi::Pmi2, DEBIAN, "pmix", Some("pmi2")),
            (Pmi::Cray, DEBIAN, "(null)", Some("cray_shasta")),
            (Pmi::Cray, DEBIAN, "pmi2", Some("pmi2")),
        ] {
            let mpi = Mpi { pmi, ..made_up::inventory().mpi };
            let config = format!("MinJobAge = 300 sec\nMpiDefault              = {default}\n");
            let site = Site { plugins: offered.into(), config };
            assert_eq!(site.plugin(&mpi), expected, "{pmi:?} {default}");
        }
    }
}
