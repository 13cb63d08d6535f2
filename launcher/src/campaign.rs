//! `linkgauge campaign`: launches several configurations in shuffled blocks, then compares them.

mod cost;
mod file;
mod folder;
mod manifest;
mod matrix;
mod recipe;
mod unknown;
mod written;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use results::compare::{MIN_LAUNCHES, join};
use results::{Report, Run};

use self::file::{Campaign, Configuration};
pub use self::folder::Folder;
use self::unknown::Lookup;
use crate::exit::{Exit, Usage};
use crate::job::Launch;
use crate::launches::{self, Progress};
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

In place of [[config]] or beside it, every combination of some values:
  [matrix]
  args = ["--window 16", "--window 256"]
  env.UCX_RNDV_THRESH = ["8k", "32k", "256k"]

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
    let mut lookup = Lookup::default();
    let unknown = |configuration: &Configuration| lookup.warnings(&configuration.commands[0]);
    let warnings = Vec::from_iter(campaign.configurations.iter().map(unknown));
    warnings.iter().flatten().unique().for_each(|text| say(format_args!("warning: {text}")));
    let mut folder = Folder::claim(&args.output, &campaign, args.seed)?;
    signals::catch();
    let slots = folder.slots();
    launches::say_if_resuming(slots.iter().filter(|slot| slot.file.exists()).count(), slots.len());
    loop {
        launch_what_is_due(&folder, &campaign, &warnings, &args.output)?;
        if !folder.advance(campaign.launches)? {
            break;
        }
    }
    let comparison = args.flags.judge(folder.gather()?);
    // The verdict is printed even if the page cannot be written.
    let page = folder.write_report(&comparison);
    let exit = args.flags.conclude(&comparison)?;
    say(format_args!("The report is {}", page?.display()));
    Ok(exit)
}

/// `warnings` has, for each configuration, those that go into its results.
fn launch_what_is_due(
    folder: &Folder,
    campaign: &Campaign,
    warnings: &[Vec<String>],
    output: &Path,
) -> Result<()> {
    let (done, due): (Vec<_>, Vec<_>) =
        folder.slots().into_iter().partition(|slot| slot.file.exists());
    if !due.is_empty() {
        say(folder.purpose());
    }
    let mut progress = Progress::new(due.iter().map(|slot| slot.configuration), done.len());
    for slot in due {
        let configuration = &campaign.configurations[slot.configuration];
        progress.begin(&configuration.name);
        let Some(mut report) = launch(configuration) else {
            bail!("stopped; the same command resumes the campaign in {}", output.display());
        };
        report.warnings.extend_from_slice(&warnings[slot.configuration]);
        launches::save(&slot.file, &report)?;
        progress.end(slot.configuration, &report);
    }
    Ok(())
}

/// Runs each of the configuration's commands. `None` if a signal cut that short.
fn launch(configuration: &Configuration) -> Option<Report> {
    let run = |command: &Launch| {
        launches::make(command).unwrap_or_else(|error| {
            let run = Run { label: command.label.clone(), ..Run::default() };
            Some(Report { run, errors: vec![format!("{error:#}")], ..Report::default() })
        })
    };
    let parts: Option<Vec<Report>> = configuration.commands.iter().map(run).collect();
    Some(join(parts?).without_secrets())
}
