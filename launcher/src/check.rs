//! `linkgauge check`: pass/fail cases on each PE's GPU.

use anyhow::Result;
use bench_defs::Request;
use results::render::Format;

use crate::exit::Exit;
use crate::values::{each_once, one_of};
use crate::{session, worker};

const EXAMPLES: &str = "\
Examples:
  linkgauge check
  linkgauge check memset --filter pitched --np 1
  srun --ntasks-per-node=8 linkgauge check --format junit > gpus.xml";

const FORMATS: [Format; 6] =
    [Format::Table, Format::Junit, Format::Json, Format::Csv, Format::Markdown, Format::Html];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true, allow_negative_numbers = true)]
pub struct Args {
    /// What to check [default: every suite]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Run only the cases whose suite/name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    session: session::Flags,
    /// How to print the result
    #[arg(long, default_value = "table", value_parser = one_of(&FORMATS))]
    #[arg(help_heading = session::RESULT)]
    format: Format,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let request = Request {
        benchmarks: Vec::new(),
        suites: each_once(&args.suites, &[]),
        filter: args.filter.clone(),
        ..Request::default()
    };
    let mut launch = args.session.launch(request)?;
    if args.suites.is_empty() {
        // Every rank asks its worker, since all must make the same request.
        let inventory = launch.describe_worker()?;
        launch.request.suites = worker::suites(&inventory.catalogue).collect();
        launch.inventory = Some(inventory);
    } else {
        launch.ask_worker()?;
    }
    launch.validate()?;
    args.session.conduct(&launch, Some(args.format))
}
