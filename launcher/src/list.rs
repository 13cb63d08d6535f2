//! `linkgauge list`: the catalogue, and what of it can run on this host.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use bench_defs::{Benchmark, Suite, Transport};
use strum::VariantArray;

use crate::exit::Exit;
use crate::output;
use crate::worker::{self, Detail};

/// Loading a driver on a host with many GPUs can take many seconds.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask this worker, not the one beside linkgauge
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let inventory = worker::find(args.worker.as_deref())
        .and_then(|path| worker::describe(Command::new(path), Detail::All, PATIENCE));
    let (no_worker, no_gpu, transports) = match &inventory {
        Ok(found) => (None, found.gpus.as_ref().err().map(String::as_str), &found.transports[..]),
        Err(_) => (Some("no working worker"), Some("no working worker"), &[][..]),
    };

    let mut text = String::from("Benchmarks, for `linkgauge run`:\n");
    for benchmark in Benchmark::VARIANTS {
        let obstacle = if benchmark.is_remote() { no_worker } else { no_gpu };
        text += &row(benchmark.into(), benchmark.entry().summary, obstacle);
    }
    text += "\nTransports, for `--transport`:\n";
    for transport in Transport::VARIANTS {
        let found = transports.iter().find(|(name, _)| name == transport);
        let obstacle = found.map_or(no_worker, |(_, obstacle)| obstacle.as_deref());
        text += &row(transport.into(), transport.summary(), obstacle);
    }
    let order = Transport::AUTO.map(<&str>::from).join(", ");
    text += &row("auto", &format!("the first of {order} that every PE can use"), no_worker);
    text += "\nSuites, for `linkgauge check`:\n";
    for suite in Suite::VARIANTS {
        text += &row(suite.into(), "pass/fail cases on each PE's GPU", no_gpu);
    }
    output::print(&text)?;
    inventory.map(|_| Exit::Success)
}

fn row(name: &str, summary: &str, obstacle: Option<&str>) -> String {
    match obstacle {
        None => format!("  {name:<11} can run     {summary}\n"),
        Some(why) => format!("  {name:<11} cannot run  {summary}\n{:26}({why})\n", ""),
    }
}
