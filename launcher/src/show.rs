//! `linkgauge show`: saved results, or other tools' logs, in any format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use results::render::{self, Format, Options};
use results::{Record, Report, secrets};
use strum::VariantArray;

use crate::exit::{Exit, Usage};
use crate::saved::{self, cannot_read};
use crate::values::one_of;
use crate::{output, session};

const EXAMPLES: &str = "\
Examples:
  linkgauge show result.jsonl
  linkgauge show result.jsonl --format html > report.html
  linkgauge show nightly/ --format csv            every result in the folder, oldest first
  linkgauge show slurm-1234.out --format csv      a log of OSU, nccl-tests or another tool
  linkgauge show result.jsonl --format osu        OSU's tables, for a script that parses them

The exit code is that of the run: 1 if a point failed or the result is incomplete, and 2 if
everything was waived. A file that cannot be read gives 1, and the others are shown.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// What --output or --format json wrote, another tool's log, or a folder of these
    #[arg(value_name = "RESULTS", required = true)]
    paths: Vec<PathBuf>,
    /// How to print it [default: table, or nvshmem if NVSHMEM_MACHINE_READABLE_OUTPUT=1]
    #[arg(long, value_parser = one_of(Format::VARIANTS))]
    format: Option<Format>,
    /// Print a row for every point, in place of grids and summaries
    #[arg(long)]
    all_rows: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let options = Options { all_rows: args.all_rows, ..Options::from_env() };
    let format = args.format.unwrap_or(options.usual_format());
    if let [file] = &args.paths[..]
        && !file.is_dir()
    {
        return one_file(file, format, &options);
    }
    suits_several(format)?;
    let mut launches = Vec::new();
    let mut unread = None;
    for path in &args.paths {
        let in_folder = path.is_dir();
        let files = if in_folder { saved::files(path)? } else { vec![path.clone()] };
        for (file, opened) in files.iter().zip(saved::read_all(&files, results::open)) {
            match opened {
                Ok(reports) => launches.extend(reports.into_iter().map(|r| named(r, file))),
                Err(error) if in_folder && saved::is_bystander(file, &error) => {}
                Err(error) => {
                    output::say(format_args!("error: {}: {error}", cannot_read(file)));
                    unread = Some(Exit::Failed);
                }
            }
        }
    }
    ensure!(!launches.is_empty(), "there is no result and no log to show");
    let started = |report: &Report| report.run.started.unwrap_or_default();
    launches.sort_by(|a, b| started(a).total_cmp(&started(b)));
    let exit = several(&launches, format, &options)?;
    Ok(unread.unwrap_or(exit))
}

/// A log has no start time and no label, so only its file's name tells it from the others.
fn named(mut report: Report, file: &Path) -> Report {
    if report.run.started.is_none() && report.run.label.is_empty() {
        report.run.label = secrets::text(&file.display().to_string());
    }
    report
}

fn one_file(file: &Path, format: Format, options: &Options) -> Result<Exit> {
    let mut launches = results::open(file).with_context(|| cannot_read(file))?;
    let count = launches.len();
    if count > 1 && !matches!(format, Format::Csv | Format::Json | Format::Html | Format::Junit) {
        for (number, report) in (1..).zip(&mut launches) {
            report.run.label = format!("launch {number} of {count}");
        }
        return several(&launches, format, options);
    }
    let report = if count > 1 { merged(launches) } else { launches.remove(0) };
    let exit = session::print(&report, Exit::of(&report), format, options)?;
    warn_if_incomplete(&report);
    Ok(exit)
}

pub fn suits_several(format: Format) -> Result<(), Usage> {
    match format {
        Format::Junit => Err(Usage("--format junit holds one result: show one file".into())),
        _ => Ok(()),
    }
}

/// Prints results that are in the order of time, and gives the exit code of the worst.
pub fn several(launches: &[Report], format: Format, options: &Options) -> Result<Exit> {
    let mut text = Vec::new();
    render::several(launches, format, options, &mut text)?;
    output::print(&String::from_utf8(text)?)?;
    let exits = Vec::from_iter(launches.iter().map(Exit::of));
    for (report, &exit) in launches.iter().zip(&exits) {
        session::remark(report, exit, format);
        warn_if_incomplete(report);
    }
    let overall = [Exit::Failed, Exit::Slower, Exit::Undecided, Exit::Success]
        .into_iter()
        .find(|exit| exits.contains(exit));
    Ok(overall.unwrap_or(Exit::Waived))
}

fn warn_if_incomplete(report: &Report) {
    if !report.complete {
        output::say("warning: the result is incomplete");
    }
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
