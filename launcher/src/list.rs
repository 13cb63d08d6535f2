//! `linkgauge list`: the worker's catalogue, and what of it can run on this host.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use bench_defs::Scope;
use bench_defs::catalogue::{Param, ParamKind};
use results::protocol::Inventory;
use results::text::{self, terminal};

use crate::exit::Exit;
use crate::output;
use crate::worker::{self, Detail, PATIENCE};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask this worker, not the one beside linkgauge
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let worker = Command::new(worker::find(args.worker.as_deref())?);
    output::print(&listing(&worker::describe(worker, Detail::All, PATIENCE)?))?;
    Ok(Exit::Success)
}

fn listing(Inventory { catalogue, gpus, transports, .. }: &Inventory) -> String {
    let no_gpu = gpus.as_ref().err();
    let mut text = String::from("Benchmarks, for `linkgauge run`:\n");
    for spec in &catalogue.benchmarks {
        let unsupported_reason = no_gpu.filter(|_| spec.scope == Scope::Pe);
        text += &entry(&spec.name, &spec.summary, unsupported_reason, &spec.params);
    }
    text += "\nTransports, for `--transport`:\n";
    for spec in &catalogue.transports {
        let found = transports.iter().find(|(name, _)| *name == spec.name);
        let unsupported_reason = found.and_then(|(_, why)| why.as_ref());
        text += &entry(&spec.name, &spec.summary, unsupported_reason, &spec.params);
    }
    let order = text::words(catalogue.transports.iter().map(|spec| spec.name.clone()));
    text += &entry("auto", &format!("the first of {order} that every PE can use"), None, &[]);
    text += "\nSuites, for `linkgauge check`:\n";
    for suite in worker::suites(catalogue) {
        text += &entry(&suite, "pass/fail cases on each PE's GPU", no_gpu, &[]);
    }
    text
}

fn entry(
    name: &str,
    summary: &str,
    unsupported_reason: Option<&String>,
    params: &[Param],
) -> String {
    let verdict = if unsupported_reason.is_some() { "cannot run" } else { "can run" };
    let details = unsupported_reason
        .map(|why| format!("({why})"))
        .into_iter()
        .chain(params.iter().map(usage));
    let details: String = details.map(|line| format!("{:29}{}\n", "", terminal(&line))).collect();
    format!("  {:<14} {verdict:<11} {}\n{details}", terminal(name), terminal(summary))
}

fn usage(Param { name, help, kind, default }: &Param) -> String {
    let value = match kind {
        ParamKind::Size(..) => "SIZE",
        ParamKind::Count(..) => "N",
        ParamKind::Text => "TEXT",
    };
    format!(
        "--param {name}={value}: {help} [default: {}]",
        default.as_deref().unwrap_or("automatic")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_workers_own_entries_are_listed_with_their_params() {
        let text = super::listing(&crate::made_up::inventory());
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for line in [
            "strided-put can run about strided-put --param stride=SIZE: the gap [default: 64]",
            "prefetch cannot run about prefetch (no GPU)",
            "nvshmem cannot run about nvshmem (no NVSHMEM)",
            "about ucx --param rails=N: devices at once [default: automatic]",
            "auto can run the first of nvshmem, cuda-ipc, shm, ucx, mpi that",
            "`linkgauge check`: prefetch cannot run",
        ] {
            assert!(text.contains(line), "{line:?} is not in {text}");
        }
    }
}
