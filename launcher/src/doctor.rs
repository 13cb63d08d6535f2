//! `linkgauge doctor`: what each host has, what is wrong with it, and how to mend that.
//!
//! The workers of one small job describe their hosts and try the transports. The modules here turn
//! that into checks, and lay those out.

mod check;
mod devices;
mod diagnosis;
mod memory;
mod pcie;
mod software;
#[cfg(test)]
mod tests;
mod text;
mod trial;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use bench_defs::Request;
use results::protocol::Inventory;

use self::check::Section;
use self::diagnosis::Diagnosis;
use crate::allocation::Extent;
use crate::exit::{Exit, Usage};
use crate::job::{Launch, Outcome};
use crate::output;
use crate::rank_env::{self, RankEnv};
use crate::worker::{self, Detail, PATIENCE};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How to print the report
    #[arg(long, default_value = "table")]
    format: Format,
    /// Examine this worker, not the one beside linkgauge
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut launch = Launch {
        request: Request { benchmarks: Vec::new(), doctor: true, ..Request::default() },
        extent: Some(Extent::EveryHost),
        timeout: PATIENCE,
        worker: args.worker.clone(),
        ..Launch::default()
    };
    let Some(rank_env) = RankEnv::here() else {
        let outcome = launch.ask_worker().and_then(|()| launch.run());
        return args.report(outcome, launch.layout().hosts > 1);
    };
    rank_env.can_join().map_err(Usage)?;
    match launch.join(rank_env, |outcome| args.report(Ok(outcome), !rank_env.one_host)) {
        Err(error) if rank_env::speaks() => args.report(Err(error), !rank_env.one_host),
        exit => exit,
    }
}

impl Args {
    fn report(&self, outcome: Result<Outcome>, may_span_hosts: bool) -> Result<Exit> {
        let diagnosis = self.diagnose(outcome, may_span_hosts);
        output::print(&match self.format {
            Format::Table => text::lay_out(&diagnosis),
            Format::Json => serde_json::to_string_pretty(&diagnosis)? + "\n",
        })?;
        Ok(if diagnosis.problems == 0 { Exit::Success } else { Exit::Failed })
    }

    fn diagnose(&self, mut outcome: Result<Outcome>, may_span_hosts: bool) -> Diagnosis {
        let examined = outcome.as_mut().map(|outcome| std::mem::take(&mut outcome.examined));
        let examined = examined.unwrap_or_default();
        let has_missed_hosts = examined.is_empty() && may_span_hosts;
        let (path, hosts) = match self.at_least_this_host(examined) {
            Ok(found) => found,
            Err(error) => {
                let check = Section::Worker.problem("worker", format!("{error:#}"), None);
                return Diagnosis::new(&[], vec![check]);
            }
        };
        let worker = Section::Worker.ok(&hosts[0].version, path.display().to_string());
        let mut of_job = vec![worker];
        of_job.extend(software::launchers(&hosts[0].mpi));
        if has_missed_hosts {
            let text = "the job did not get going, so only this host was examined";
            of_job.push(Section::Trial.unchecked("hosts", text, None));
        }
        match &outcome {
            Ok(outcome) => of_job.extend(trial::checks(&outcome.report, &hosts)),
            Err(error) => of_job.push(trial::no_job(&format!("{error:#}"))),
        }
        Diagnosis::new(&hosts, of_job)
    }

    /// The worker's path and the hosts. Where MPI does not start, the cause is often on this one.
    fn at_least_this_host(&self, mut hosts: Vec<Inventory>) -> Result<(PathBuf, Vec<Inventory>)> {
        let path = worker::find(self.worker.as_deref())?;
        if hosts.is_empty() {
            hosts.push(worker::describe(Command::new(&path), Detail::All, PATIENCE)?);
        }
        Ok((path, hosts))
    }
}
