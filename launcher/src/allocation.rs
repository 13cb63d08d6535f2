//! The hosts that a scheduler has given to this job, and how many PEs to start on them.

use std::fs;

use bench_defs::request::{Pairs, Traffic};
use bench_defs::{Catalogue, Request, Scope};

/// The fewest PEs that start unless the user gives their number.
const PAIR: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub scheduler: Scheduler,
    pub hosts: u32,
    /// The tasks that the user asked the scheduler for.
    tasks: Option<u32>,
    gpus_per_host: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheduler {
    /// With the CPUs of all its hosts together.
    Slurm { cpus: u32 },
    /// PBS or LSF, which name the hosts and leave the start to `mpirun`.
    HostList(Vec<String>),
}

/// How much of an allocation some work is meant to cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Pes(u32),
    /// The job's tasks, or else one PE on each host.
    EveryHost,
    /// The job's tasks, or else one PE on each GPU.
    EveryGpu,
}

/// The PEs to start. They are spread evenly over the first `hosts` hosts of the allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub pes: u32,
    pub hosts: u32,
}

impl Allocation {
    /// `None` outside a job of Slurm, PBS or LSF.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let listed =
            || fs::read_to_string(variable("PBS_NODEFILE").or(variable("LSB_DJOB_HOSTFILE"))?).ok();
        Self::slurm(variable).or_else(|| Self::host_list(&listed()?))
    }

    fn slurm(variable: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        variable("SLURM_JOB_ID")?;
        // A count of GPUs may follow their type, as in `h100:4`.
        let number = |name| variable(name)?.rsplit(':').next()?.parse::<u32>().ok();
        let (hosts, cpus) = count_cpus(&variable("SLURM_JOB_CPUS_PER_NODE")?)?;
        let by_host = || number("SLURM_NTASKS_PER_NODE")?.checked_mul(hosts);
        Some(Self {
            scheduler: Scheduler::Slurm { cpus },
            hosts,
            tasks: number("SLURM_NTASKS").or_else(by_host),
            gpus_per_host: number("SLURM_GPUS_PER_NODE").or(number("SLURM_GPUS_ON_NODE")),
        })
    }

    /// From a file that names a host once for each task.
    fn host_list(text: &str) -> Option<Self> {
        let slots: Vec<&str> = text.split_whitespace().collect();
        let mut seen = std::collections::HashSet::new();
        let names = slots.iter().filter(|&name| seen.insert(name));
        let names: Vec<String> = names.map(|&name| name.to_owned()).collect();
        (!names.is_empty()).then_some(Self {
            hosts: names.len() as u32,
            tasks: Some(slots.len() as u32),
            gpus_per_host: None,
            scheduler: Scheduler::HostList(names),
        })
    }
}

/// The hosts and the CPUs in a list such as `72(x2),36`.
fn count_cpus(per_host: &str) -> Option<(u32, u32)> {
    per_host.split(',').try_fold((0u32, 0u32), |(all_hosts, all_cpus), group| {
        let (cpus, hosts) = group.trim_end_matches(')').split_once("(x").unwrap_or((group, "1"));
        let hosts: u32 = hosts.parse().ok().filter(|&hosts| hosts > 0)?;
        let cpus = hosts.checked_mul(cpus.parse().ok()?)?;
        Some((all_hosts.checked_add(hosts)?, all_cpus.checked_add(cpus)?))
    })
}

impl Extent {
    /// What `request` covers when the user has not given a number of PEs.
    pub fn of(request: &Request, catalogue: &Catalogue) -> Self {
        let has =
            |wanted: fn(Scope) -> bool| request.specs(catalogue).any(|spec| wanted(spec.scope));
        let many_pairs = request.pairs != Pairs::First || request.traffic != Traffic::Alone;
        if !request.suites.is_empty() || has(|scope| matches!(scope, Scope::Group(_))) {
            Self::EveryGpu
        } else if many_pairs && has(|scope| matches!(scope, Scope::Pair(_))) {
            Self::EveryHost
        } else {
            Self::Pes(PAIR)
        }
    }

    pub fn lay_out(self, allocation: Option<&Allocation>) -> Layout {
        let hosts = allocation.map_or(1, |given| given.hosts);
        let whole = |per_host: u32| {
            let tasks = allocation.and_then(|given| given.tasks);
            tasks.unwrap_or(hosts.saturating_mul(per_host)).max(hosts).max(PAIR)
        };
        let pes = match self {
            Self::Pes(pes) => pes,
            Self::EveryHost => whole(1),
            Self::EveryGpu => whole(allocation.and_then(|given| given.gpus_per_host).unwrap_or(1)),
        };
        Layout { pes, hosts: hosts.min(pes) }
    }
}

impl Default for Extent {
    fn default() -> Self {
        Self::Pes(PAIR)
    }
}

impl Layout {
    /// How many PEs each of its hosts gets.
    pub fn shares(self) -> impl Iterator<Item = u32> {
        let Self { pes, hosts } = self;
        (0..hosts).map(move |host| pes / hosts + u32::from(host < pes % hosts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up;

    const FOUR_NODES: &str = "SLURM_JOB_ID=7 SLURM_JOB_CPUS_PER_NODE=72(x3),36";

    fn shares(extent: Extent, variables: &str) -> Vec<u32> {
        let allocation = Allocation::read(&made_up::environment(variables));
        extent.lay_out(allocation.as_ref()).shares().collect()
    }

    #[test]
    fn slurms_cpu_lists_add_up() {
        assert_eq!(["72(x2),36", "4", ""].map(count_cpus), [Some((3, 180)), Some((1, 4)), None]);
    }

    #[test]
    fn work_on_many_pes_takes_the_tasks_or_else_every_host_or_gpu() {
        let with = |extent, more| shares(extent, &format!("{FOUR_NODES} {more}"));
        assert_eq!(with(Extent::default(), "SLURM_NTASKS=8"), [1, 1]);
        assert_eq!(with(Extent::Pes(6), ""), [2, 2, 1, 1]);
        assert_eq!(with(Extent::EveryHost, "SLURM_GPUS_ON_NODE=8"), [1; 4]);
        assert_eq!(with(Extent::EveryHost, "SLURM_NTASKS_PER_NODE=3"), [3; 4]);
        assert_eq!(with(Extent::EveryHost, "SLURM_NTASKS=1"), [1; 4]);
        assert_eq!(with(Extent::EveryGpu, "SLURM_GPUS_PER_NODE=h100:4"), [4; 4]);
        assert_eq!(with(Extent::EveryGpu, "SLURM_GPUS_ON_NODE=8 SLURM_NTASKS=8"), [2; 4]);
        assert_eq!(shares(Extent::EveryGpu, ""), [2]);
    }

    #[test]
    fn a_host_file_names_a_host_for_each_task() {
        let allocation = Allocation::host_list("b\nb\na\na\n").unwrap();
        assert_eq!(allocation.scheduler, Scheduler::HostList(vec!["b".into(), "a".into()]));
        assert_eq!(Extent::EveryHost.lay_out(Some(&allocation)), Layout { pes: 4, hosts: 2 });
        assert_eq!(Allocation::host_list("\n"), None);
    }

    #[test]
    fn the_extent_follows_from_the_work() {
        let extent = |benchmark: &str, pairs, traffic| {
            let request = Request {
                benchmarks: vec![benchmark.into()],
                pairs,
                traffic,
                ..Request::default()
            };
            Extent::of(&request, &made_up::inventory().catalogue)
        };
        assert_eq!(extent("put-bw", Pairs::First, Traffic::Alone), Extent::Pes(2));
        assert_eq!(extent("put-bw", Pairs::Ring, Traffic::Alone), Extent::EveryHost);
        assert_eq!(extent("put-bw", Pairs::First, Traffic::Incast), Extent::EveryHost);
        assert_eq!(extent("prefetch", Pairs::All, Traffic::Alone), Extent::Pes(2));
        assert_eq!(extent("allreduce", Pairs::First, Traffic::Alone), Extent::EveryGpu);
    }
}
