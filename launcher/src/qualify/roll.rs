//! Who has joined, and who has not.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use results::qualify::{Host, Judged};
use results::{Finding, FindingKind, text};

use crate::allocation::{Allocation, Scheduler};
use crate::srun;
use crate::trials::Roster;

const CAUSES: &str = "it is down or cut off, or a firewall blocks linkgauge's own TCP port";
const CAUSES_WITHOUT_MPI: &str =
    "it is down, it hangs while the job starts, or it does not share rank 0's home folder";

/// What the job's launcher or scheduler says of its hosts. It may be nothing.
pub enum Expected {
    ByRank(Vec<String>),
    InAll(Vec<String>),
}

#[derive(Default)]
pub struct Roll {
    pub hosts: Vec<Host>,
    /// Those of which no rank has joined, if their names are known.
    pub absent_hosts: Vec<String>,
    absent_ranks: Vec<u32>,
    /// What kept the job from starting.
    fault: Option<String>,
    has_met_without_mpi: bool,
    /// Why MPI did not start, if it should have.
    mpi_fault: Option<String>,
    /// Those that had to join without MPI, although that had started.
    unreached_by_mpi: Vec<String>,
}

impl Roll {
    /// Of the `ranks`, as far as they have joined by now.
    pub fn take(roster: &mut Roster, ranks: u32, expected: &Expected) -> Result<Self> {
        let hosts = roster.call_the_roll()?;
        let absent_ranks = roster.absent(ranks);
        let absent_hosts = expected.absent(&hosts, &absent_ranks);
        let fault = match roster.is_stopped() {
            true => Some("the run was ended before all hosts had joined".into()),
            false => hosts.is_empty().then(|| "no host joined".into()),
        };
        Ok(Self { hosts, absent_hosts, absent_ranks, fault, ..Self::default() })
    }

    pub fn of_no_job(fault: Option<String>) -> Self {
        Self { fault, ..Self::default() }
    }

    pub fn without_mpi(self, mpi_fault: Option<String>) -> Self {
        Self { has_met_without_mpi: true, mpi_fault, ..self }
    }

    pub fn unreached_by_mpi(self, unreached_by_mpi: Vec<String>) -> Self {
        Self { unreached_by_mpi, ..self }
    }

    /// Every rank has joined through MPI.
    pub fn is_whole(&self) -> bool {
        let has_a_fault = self.fault.is_some() || self.mpi_fault.is_some();
        !has_a_fault && !self.lacks_ranks() && self.unreached_by_mpi.is_empty()
    }

    pub fn lacks_ranks(&self) -> bool {
        !self.absent_ranks.is_empty()
    }

    pub fn judge(&self, judged: &mut Judged) {
        if !self.unreached_by_mpi.is_empty() {
            let names = text::some_of(&self.unreached_by_mpi, 8);
            let text = format!("Why MPI's messages did not reach {names}.");
            judged.gap(text, self.unreached_by_mpi.clone());
        }
        let absent = self.absent_hosts.clone();
        let who = match absent[..] {
            [] => format!("The host of rank {}", text::some_of(&self.absent_ranks, 8)),
            _ => text::some_of(&absent, 8),
        };
        let causes = if self.has_met_without_mpi { CAUSES_WITHOUT_MPI } else { CAUSES };
        let finding = |who: &str| {
            Finding::new(FindingKind::UnreachableHost, format!("{who} never joined: {causes}."))
        };
        match &self.fault {
            Some(fault) => judged.gap(format!("Anything, since {fault}."), absent),
            None if self.absent_ranks.is_empty() => {
                let gap = |fault| format!("Why MPI did not start, with every host there: {fault}.");
                self.mpi_fault.iter().for_each(|fault| judged.gap(gap(fault), []));
            }
            // With no second host to go by, the way to this one may be at fault.
            None if self.hosts.len() < 2 => {
                judged.gap(format!("{who}, which never joined: {causes}."), absent);
            }
            None if absent.is_empty() => judged.fail(finding(&who)),
            None => {
                let named = |name: String| Finding { hosts: vec![name.clone()], ..finding(&name) };
                absent.into_iter().for_each(|name| judged.fail(named(name)));
            }
        }
    }
}

impl Expected {
    pub fn of(allocation: Allocation) -> Self {
        Self::InAll(match allocation.scheduler {
            Scheduler::Slurm { .. } => srun::hosts_in("SLURM_JOB_NODELIST"),
            Scheduler::HostList(names) => names,
        })
    }

    fn absent(&self, joined: &[Host], absent_ranks: &[u32]) -> Vec<String> {
        match self {
            _ if absent_ranks.is_empty() => Vec::new(),
            Self::ByRank(names) => {
                let is_absent = |(rank, _): &(u32, _)| absent_ranks.binary_search(rank).is_ok();
                let (absent, present): (Vec<_>, Vec<_>) = (0..).zip(names).partition(is_absent);
                let present: HashSet<_> = present.into_iter().map(|(_, name)| name).collect();
                let absent = absent.into_iter().map(|(_, name)| name);
                absent.filter(|name| !present.contains(name)).unique().cloned().collect()
            }
            Self::InAll(names) => {
                let short = |name: &str| name.split('.').next().map(String::from);
                let known: HashSet<_> = joined.iter().map(|host| short(&host.name)).collect();
                let (present, absent): (Vec<_>, Vec<_>) =
                    names.iter().cloned().partition(|name| known.contains(&short(name)));
                // The scheduler may have other names for the hosts than they have for themselves.
                if present.len() == joined.len() { absent } else { Vec::new() }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_absent_only_if_the_names_leave_no_doubt() {
        let names = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
        let joined = ["a.site", "c"].map(|name| Host { name: name.into(), switch: None });
        assert_eq!(Expected::InAll(names("a b c")).absent(&joined, &[1]), ["b"]);
        assert!(Expected::InAll(names("n1 n2 n3")).absent(&joined, &[1]).is_empty());
        assert!(Expected::InAll(names("a b c")).absent(&joined, &[]).is_empty());
        assert_eq!(Expected::ByRank(names("a a b b c")).absent(&joined, &[1, 2, 3]), ["b"]);
    }
}
