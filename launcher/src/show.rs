//! `linkgauge show`: a saved result, or another tool's log, in any format.

use std::path::PathBuf;

use anyhow::{Context, Result};
use results::render::{Format, Options};
use results::{Record, Report};
use strum::VariantArray;

use crate::exit::Exit;
use crate::values::one_of;
use crate::{output, session};

const EXAMPLES: &str = "\
Examples:
  linkgauge show result.jsonl
  linkgauge show result.jsonl --format html > report.html
  linkgauge show slurm-1234.out --format csv      a log of OSU, nccl-tests or another tool
  linkgauge show result.jsonl --format osu        OSU's tables, for a script that parses them

The exit code is that of the run: 1 if a point failed or the result is incomplete, and 2 if
everything was waived. A file that cannot be read gives 1 and prints nothing.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// What --output or --format json wrote, or another tool's log
    file: PathBuf,
    /// How to print it [default: table, or nvshmem if NVSHMEM_MACHINE_READABLE_OUTPUT=1]
    #[arg(long, value_parser = one_of(Format::VARIANTS))]
    format: Option<Format>,
    /// Print a row for every point, in place of grids and summaries
    #[arg(long)]
    all_rows: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut launches = results::open(&args.file)
        .with_context(|| format!("cannot read {}", args.file.display()))?;
    let options = Options { all_rows: args.all_rows, ..Options::from_env() };
    let format = args.format.unwrap_or(options.usual_format());
    let several = launches.len() > 1;
    if several && !format.is_another_tools() && !matches!(format, Format::Table | Format::Markdown)
    {
        launches = vec![merged(launches)];
    }
    let mut exits = Vec::new();
    let count = launches.len();
    for (index, mut report) in launches.into_iter().enumerate() {
        if count > 1 {
            report.run.label = format!("launch {} of {count}", index + 1);
        }
        if index > 0 {
            output::print("\n")?;
        }
        exits.push(session::print(&report, report.status().into(), format, &options)?);
        if !report.complete {
            output::say("warning: the result is incomplete");
        }
    }
    let overall = [Exit::Failed, Exit::Slower, Exit::Undecided, Exit::Success]
        .into_iter()
        .find(|exit| exits.contains(exit));
    Ok(overall.unwrap_or(Exit::Waived))
}

/// One document for a log that repeats its points. Each point's variant says which launch it is from.
fn merged(launches: Vec<Report>) -> Report {
    let mut all = Report { complete: true, run: launches[0].run.clone(), ..Report::default() };
    for (number, launch) in (1..).zip(launches) {
        all.complete &= launch.complete;
        launch.notes.into_iter().for_each(|text| all.apply(Record::Note { text }));
        launch.warnings.into_iter().for_each(|text| all.apply(Record::Warning { text }));
        for mut point in launch.points {
            point.key.add_variant(&format!("launch {number}"));
            all.points.push(point);
        }
    }
    all
}
