//! `linkgauge compare`: verdicts from saved results.

mod inputs;

use std::path::PathBuf;

use anyhow::Result;

use crate::exit::Exit;
use crate::verdicts::Flags;

const EXAMPLES: &str = "\
A verdict needs at least 6 launches a side. With fewer, there is only the ratio.

Examples:
  linkgauge compare campaign-folder
  linkgauge compare before/ after/ --fail-if-slower     each folder holds one file a launch
  linkgauge compare osu.log result.jsonl
  linkgauge compare campaign-folder --format html > report.html";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// A campaign's folder; or for each configuration a file or a folder, the baseline first
    #[arg(value_name = "RESULTS", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(args: &Args) -> Result<Exit> {
    args.flags.conclude(&args.flags.judge(inputs::gather(&args.inputs)?))
}
