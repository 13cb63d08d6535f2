//! The subcommands. Each one's flags and work live in a module of its own.

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::exit::Exit;
use crate::{
    campaign, check, compare, doctor, history, list, manual, output, qualify, rank, rank_env, run,
    show,
};

const EXAMPLES: &str = "\
Examples:
  linkgauge run                     start two PEs and measure atomics and prefetch
  mpirun -np 2 linkgauge run        the same, in a job that you start; srun works too
  linkgauge list                    what can run on this host

Exit codes:
  0   everything that could run here ran and was right
  1   something failed: wrong data, a crash, a time-out, an unreadable file
  2   nothing that was asked for can run here
  3   --fail-if-slower found a regression, or the hosts fail qualify
  4   --fail-if-slower found none, but could not rule one out; qualify could not tell
  64  bad arguments";

#[derive(Debug, Parser)]
#[command(name = "linkgauge", version, about, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Measure: start a job, or join the one that mpirun or srun has started
    Run(Box<run::Args>),
    /// Run pass/fail cases on each PE's GPU
    Check(check::Args),
    /// Accept the job's hosts, or name the ones to drain
    Qualify(qualify::Args),
    #[command(name = qualify::AGENT_COMMAND, hide = true)]
    Agent(qualify::AgentArgs),
    #[command(name = rank::COMMAND, hide = true)]
    Rank(rank::Args),
    /// Launch several configurations in shuffled blocks, then compare them
    Campaign(campaign::Args),
    /// Say from saved results whether one configuration really beats another
    Compare(compare::Args),
    /// Follow saved results over time, and find the launches at which something changed
    History(history::Args),
    /// Print saved results, or other tools' logs
    Show(show::Args),
    /// Name the benchmarks and transports, and say which can run here
    List(list::Args),
    /// Report the libraries, GPUs and launchers found, what is wrong, and how to mend it
    Doctor(doctor::Args),
    /// Print the completion script for a shell
    Completions(manual::Completions),
    /// Write the manual pages
    Man(manual::Man),
}

/// The command line as it is shown to people.
fn definition() -> clap::Command {
    manual::with_workers_names(Cli::command())
}

/// Parses the command line and carries it out.
pub fn execute() -> Result<Exit> {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) if error.use_stderr() => return Err(error.into()),
        Err(help) => {
            if rank_env::speaks() {
                let named = (help.kind() == ErrorKind::DisplayHelp).then(definition);
                let fuller = named.and_then(|named| named.try_get_matches().err());
                output::print(&fuller.unwrap_or(help).to_string())?;
            }
            return Ok(Exit::Success);
        }
    };
    match command {
        Command::Run(args) => run::execute(&args),
        Command::Check(args) => check::execute(&args),
        Command::Qualify(args) => qualify::execute(&args),
        Command::Agent(args) => qualify::be_an_agent(&args),
        Command::Rank(args) => rank::execute(&args),
        Command::Campaign(args) => campaign::execute(&args),
        Command::Compare(args) => compare::execute(&args),
        Command::History(args) => history::execute(&args),
        Command::Show(args) => show::execute(&args),
        Command::List(args) => list::execute(&args),
        Command::Doctor(args) => doctor::execute(&args),
        Command::Completions(args) => manual::completions(&args, definition()),
        Command::Man(args) => manual::man(&args, definition()),
    }
}
