//! `linkgauge campaign`: launches several configurations in shuffled blocks, then compares them.

mod file;
mod folder;
mod progress;

use std::path::PathBuf;

use anyhow::{Result, bail};
use results::compare::{MIN_LAUNCHES, join};
use results::{Report, Run, Status};

use self::file::{Campaign, Configuration};
pub use self::folder::Folder;
use self::progress::Progress;
use crate::exit::{Exit, Usage};
use crate::job::Launch;
use crate::output::say;
use crate::rank_env::RankEnv;
use crate::{signals, verdicts};

const EXAMPLES: &str = r#"A campaign file:
  launches = 10
  run = ["atomic-bw -a add,fetch_add -e 64K", "atomic-lat -a fetch_add"]

  [[config]]
  name = "shared memory"
  args = "--transport ucx"
  env = { UCX_TLS = "sm" }

  [[config]]
  name = "tcp"
  args = "--transport ucx"
  env = { UCX_TLS = "tcp" }
  # launcher = "mpirun -np 2 --host a,b"
  # worker = "mpich/linkgauge-worker"

The first configuration is the baseline. The same command resumes a campaign that was stopped."#;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The campaign, in TOML
    file: PathBuf,
    /// The folder for each launch's result and for report.html
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// What the order of launches is shuffled from [default: random, and recorded]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    flags: verdicts::Flags,
}

pub fn execute(args: &Args) -> Result<Exit> {
    if RankEnv::here().is_some() {
        bail!(Usage(
            "a campaign starts its own jobs: run it without mpirun or srun, also in a batch script. \
             To choose the command, set `launcher` in its file"
                .into()
        ));
    }
    let campaign = Campaign::read(&args.file)?;
    if campaign.launches < MIN_LAUNCHES {
        say(format_args!("warning: under {MIN_LAUNCHES} launches give ratios, but no verdicts"));
    }
    let folder = Folder::claim(&args.output, &campaign, args.seed)?;
    let due = folder.due();
    let mut progress = Progress::new(&campaign, &due, folder.seed());
    signals::catch();
    for (block, index) in due {
        let configuration = &campaign.configurations[index];
        progress.begin(&configuration.name);
        let Some(report) = launch(configuration) else {
            drop(progress);
            bail!("stopped; the same command resumes the campaign in {}", args.output.display());
        };
        folder.save(block, index, &report)?;
        progress.end(index, &report);
    }
    drop(progress);
    let comparison = args.flags.judge(folder.gather()?);
    // The verdict is printed even if the page cannot be written.
    let page = folder.write_report(&comparison);
    let exit = args.flags.conclude(&comparison)?;
    say(format_args!("The report is {}", page?.display()));
    Ok(exit)
}

/// Runs each of the configuration's commands. `None` if a signal cut that short.
fn launch(configuration: &Configuration) -> Option<Report> {
    let run = |command: &Launch| {
        if signals::received().is_some() {
            return None;
        }
        match command.run() {
            // The signal may reach the job first, and look like a crash.
            _ if signals::received().is_some() => None,
            Ok(outcome) => (!outcome.interrupted).then(|| strictly(command, outcome.report)),
            Err(error) => Some(Report {
                run: Run { label: command.label.clone(), ..Run::default() },
                errors: vec![format!("{error:#}")],
                ..Report::default()
            }),
        }
    };
    let parts: Option<Vec<Report>> = configuration.commands.iter().map(run).collect();
    Some(join(parts?).without_secrets())
}

/// A launch has no exit code of its own, so what `--strict` finds must go into its result.
fn strictly(command: &Launch, mut report: Report) -> Report {
    if command.strict && report.has(Status::Waived) {
        report.errors.push("points were waived, which --strict forbids".into());
    }
    report
}
