//! What `run` and `check` share: the flags of a job, and printing what came of it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bench_defs::Request;
use results::render::{self, Format, Options};
use results::{Report, Status};

use crate::allocation::Extent;
use crate::exit::{Exit, Usage};
use crate::job::{Launch, Outcome};
use crate::output::{self, say};
use crate::rank_env::RankEnv;
use crate::values::seconds;

const JOB: &str = "Job";
pub const RESULT: &str = "Result";

/// The most reasons that are repeated on stderr. The result holds them all.
const REASONS_SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
#[group(id = "session")]
pub struct Flags {
    /// The PEs to start, unless mpirun or srun has started them [default: 2, or for work on many PEs the whole allocation]
    #[arg(long, value_name = "N", help_heading = JOB)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=65_536))]
    np: Option<u32>,
    /// The GPU of each PE on a host, with commas between [default: by rank on the host]
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = JOB)]
    #[arg(action = clap::ArgAction::Set)]
    gpus: Option<Vec<u32>>,
    /// Give up after this long without progress
    #[arg(long, value_name = "SECONDS", default_value = "60", help_heading = JOB)]
    #[arg(value_parser = seconds(1.0..=1e6))]
    timeout: Duration,
    /// Use this worker, such as one built with another MPI, not the one beside linkgauge
    #[arg(long, value_name = "PATH", help_heading = JOB)]
    worker: Option<PathBuf>,

    /// Fail if anything is waived
    #[arg(long, help_heading = RESULT)]
    strict: bool,
    /// A name for this run, kept in the result
    #[arg(long, value_name = "TEXT", help_heading = RESULT)]
    label: Option<String>,
    /// Save each result to this JSON Lines file as it comes
    #[arg(long, value_name = "FILE", help_heading = RESULT)]
    output: Option<PathBuf>,
    /// Overwrite the --output file
    #[arg(long, help_heading = RESULT)]
    force: bool,
    /// Print a row for every result, in place of grids and summaries
    #[arg(long, help_heading = RESULT)]
    all_rows: bool,
}

impl Flags {
    /// Refuses what no worker could do. The rest needs [`Launch::ask_worker`].
    pub fn launch(&self, request: Request) -> Result<Launch> {
        RankEnv::here().map_or(Ok(()), |rank_env| self.fits(rank_env)).map_err(Usage)?;
        request.validate_numbers().map_err(|invalid| Usage(invalid.to_string()))?;
        Ok(Launch {
            request: Request { gpus: self.gpus.clone(), ..request },
            extent: self.np.map(Extent::Pes),
            timeout: self.timeout,
            strict: self.strict,
            label: self.label.clone().unwrap_or_default(),
            arguments: std::env::args_os().skip(1).map(|word| word.display().to_string()).collect(),
            output: self.output.clone(),
            force: self.force,
            worker: self.worker.clone(),
            progress: true,
            ..Launch::default()
        })
    }

    fn fits(&self, rank_env: RankEnv) -> Result<(), String> {
        rank_env.can_join()?;
        match (self.np, rank_env.ranks) {
            (Some(asked), Some(started)) if asked != started => {
                Err(format!("--np asks for {asked} PEs, but this job was started with {started}"))
            }
            (Some(_), None) => {
                Err(format!("leave out --np: {} has started this job's PEs", rank_env.starter))
            }
            _ => Ok(()),
        }
    }

    pub fn options(&self) -> Options {
        Options { all_rows: self.all_rows, ..Options::from_env() }
    }

    /// Joins the job that this process is part of, or starts one, and prints the result.
    pub fn conduct(&self, launch: &Launch, format: Option<Format>) -> Result<Exit> {
        let options = self.options();
        let format = format.unwrap_or(options.usual_format());
        let print = |outcome: Outcome| print(&outcome.report, outcome.exit, format, &options);
        match RankEnv::here() {
            Some(rank_env) => launch.join(rank_env, print),
            None => print(launch.run()?),
        }
    }
}

pub fn print(report: &Report, exit: Exit, format: Format, options: &Options) -> Result<Exit> {
    let mut text = Vec::new();
    render::render(report, format, options, &mut text)?;
    let printed = output::print(&String::from_utf8(text)?);
    remark(report, exit, format);
    printed.map(|()| exit)
}

/// Says on stderr what standard output does not show.
pub fn remark(report: &Report, exit: Exit, format: Format) {
    // These formats have no room for remarks.
    if format.is_another_tools()
        || matches!(format, Format::Csv | Format::Junit | Format::Prometheus)
    {
        report.notes.iter().for_each(|text| say(format_args!("note: {text}")));
        report.warnings.iter().for_each(|text| say(format_args!("warning: {text}")));
    }
    if format.is_another_tools() || format == Format::Csv {
        render::findings(report).iter().for_each(|text| say(format_args!("finding: {text}")));
    }
    // A verdict gives its own reasons.
    if exit != Exit::Success && report.qualification.is_none() {
        explain(report);
    }
}

/// Says on stderr why the exit code is not 0, since stdout may be going to a file.
fn explain(report: &Report) {
    let reasons = |wanted: Status| -> BTreeSet<&str> {
        let points = report.points.iter().map(|point| (point.status, &point.reason));
        let all = points.chain(report.cases.iter().map(|case| (case.status, &case.reason)));
        all.filter(|&(status, _)| status == wanted).filter_map(|(_, why)| why.as_deref()).collect()
    };
    report.errors.iter().for_each(|text| say(format_args!("error: {text}")));
    let mut failures = reasons(Status::Failed);
    let (status, reasons) = if failures.is_empty() && report.errors.is_empty() {
        (Status::Waived, reasons(Status::Waived))
    } else {
        failures.retain(|reason| !report.errors.iter().any(|error| error.contains(reason)));
        (Status::Failed, failures)
    };
    reasons.iter().take(REASONS_SHOWN).for_each(|reason| say(format_args!("{status}: {reason}")));
    if reasons.len() > REASONS_SHOWN {
        say(format_args!("{status}: and {} more", reasons.len() - REASONS_SHOWN));
    }
}
