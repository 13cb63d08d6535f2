//! `linkgauge history`: saved results over time.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use results::compare::DEFAULT_THRESHOLD;
use results::history::Archive;
use results::render::{Format, Options, comparison, history};
use results::{OpenError, secrets, text};

use crate::exit::Exit;
use crate::output::{self, say};
use crate::saved;
use crate::values::one_of;
use crate::verdicts::{self, percent};

const EXAMPLES: &str = "\
Results are ordered by their own start times, whatever the files are called.

Examples:
  linkgauge run --output nightly/$(date +%F).jsonl
  linkgauge history nightly --fail-if-slower
  linkgauge history nightly --format html > history.html";

/// How many unreadable files are named.
const MOST_NAMED: usize = 10;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// Folders with one result a launch, at any depth; or the files themselves
    #[arg(value_name = "DIR", required = true)]
    paths: Vec<PathBuf>,
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true)]
    #[arg(help = format!(
        "A change within this is passed over [default: {}]", text::percent(DEFAULT_THRESHOLD)
    ))]
    threshold: Option<f64>,
    /// Exit 3 while the latest level is worse than the one before it, and 4 if that cannot be told
    #[arg(long)]
    fail_if_slower: bool,
    /// How to print the history
    #[arg(long, default_value = "table", value_parser = one_of(&comparison::FORMATS))]
    format: Format,
    /// Print a row for every point and every change
    #[arg(long)]
    all_rows: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut files = Vec::new();
    for path in &args.paths {
        let is_file = path.metadata().is_ok_and(|metadata| !metadata.is_dir());
        files.extend(if is_file { vec![path.clone()] } else { saved::files(path)? });
    }
    let mut archive = Archive::default();
    let mut unread = Vec::new();
    let mut read = Vec::new();
    saved::read_each(&files, results::open, |file, opened| match opened {
        Ok(reports) => {
            read.push(file);
            let name = secrets::text(&file.display().to_string());
            reports.into_iter().for_each(|report| archive.add(name.clone(), report));
        }
        Err(error) if saved::is_bystander(file, &error) => {}
        Err(error) => unread.push((file, error)),
    });
    let mut found = archive.history(args.threshold.unwrap_or(DEFAULT_THRESHOLD));
    let left_out = |(file, error): &(&Path, OpenError)| {
        secrets::text(&format!("{} is left out: {error}.", file.display()))
    };
    found.warnings.extend(unread.iter().take(MOST_NAMED).map(left_out));
    if unread.len() > MOST_NAMED {
        found.warnings.push(format!("So are {} more files.", unread.len() - MOST_NAMED));
    }
    // A file that cannot be read has no start time, but the file system knows when it was written.
    let written = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let last_read = read.into_iter().filter_map(written).max();
    if let Some((file, _)) = unread.iter().find(|(file, _)| written(file) > last_read) {
        let doubt = format!("{} cannot be read, and may be the latest launch.", file.display());
        found.doubts.push(secrets::text(&doubt));
    }
    if args.format == Format::Csv || found.launches.is_empty() {
        found.warnings.iter().for_each(|text| say(format_args!("warning: {text}")));
    }
    ensure!(
        !found.launches.is_empty(),
        "{} holds no result with a start time",
        args.paths[0].display()
    );
    let options = Options { all_rows: args.all_rows, ..Options::default() };
    let mut text = Vec::new();
    history::render(&found, args.format, &options, &mut text)?;
    output::print(&String::from_utf8(text)?)?;
    let shut = args.fail_if_slower.then(|| verdicts::gate(&found.objections, &found.doubts));
    Ok(shut.flatten().unwrap_or(Exit::Success))
}
