//! Exit codes, and the one place where an error becomes a message.
//!
//! A subcommand returns `anyhow::Result<Exit>`. An error exits 1, unless it is a [`Usage`].

use std::process::ExitCode;

use results::qualification::Verdict;
use results::{Report, Status};
use serde::{Deserialize, Serialize};

use crate::output::say;
use crate::rank_env;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    /// Nothing that was asked for can run here.
    Waived = 2,
    /// `--fail-if-slower` found a regression, or the hosts fail `qualify`.
    Slower = 3,
    /// `--fail-if-slower` found none, but could not rule one out; or `qualify` could not tell.
    Undecided = 4,
    /// `EX_USAGE`. clap's own 2 would read as "waived".
    Usage = 64,
}

impl Exit {
    /// That of the run which made `report`.
    pub fn of(report: &Report) -> Self {
        let judged = report.qualification.as_ref().filter(|_| report.complete);
        judged.map_or_else(|| report.status().into(), |judged| judged.verdict.into())
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Success,
            Status::Waived => Self::Waived,
            Status::Failed => Self::Failed,
        }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Success,
            Verdict::Unknown => Self::Undecided,
            Verdict::Fail => Self::Slower,
        }
    }
}

/// Bad arguments: `bail!(Usage(format!(...)))`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Prints the error, if there is one, and gives the exit code.
pub fn conclude(result: anyhow::Result<Exit>) -> Exit {
    let error = match result {
        Ok(exit) => return exit,
        Err(error) => error,
    };
    let parsing = error.downcast_ref::<clap::Error>();
    let usage = parsing.is_some() || error.is::<Usage>();
    // Every rank of a job finds the same fault in its arguments, and one of them says so. Its exit
    // code does for all: on an earlier one, mpirun would kill it before it had spoken.
    if usage && !rank_env::speaks() {
        return Exit::Success;
    }
    match parsing {
        Some(error) => say(error.to_string().trim_end()),
        None => say(format_args!("error: {error:#}")),
    }
    if usage { Exit::Usage } else { Exit::Failed }
}
