//! `linkgauge completions` and `linkgauge man`, both made from the command line's own definition,
//! and the worker's names in them and in `--help`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{self, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use bench_defs::Catalogue;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, Command};

use crate::exit::Exit;
use crate::output;
use crate::worker::{self, Detail};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(linkgauge completions bash)")]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  linkgauge man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write linkgauge.1 and a page for each command
    folder: PathBuf,
}

pub fn completions(args: &Completions, mut definition: Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "linkgauge", &mut script);
    output::print(&String::from_utf8(script)?).map(|()| Exit::Success)
}

pub fn man(args: &Man, definition: Command) -> Result<Exit> {
    std::fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(definition, &args.folder))
        .with_context(|| format!("cannot write manual pages to {}", args.folder.display()))
        .map(|()| Exit::Success)
}

/// Lists the names that the worker beside this program has, or none if it does not answer.
pub fn with_workers_names(definition: Command) -> Command {
    let inventory = worker::find(None).and_then(|path| {
        let mut command = process::Command::new(path);
        command.stderr(Stdio::null());
        worker::describe(command, Detail::Mpi, Duration::from_secs(5))
    });
    match inventory {
        Ok(inventory) => with_names(definition, &inventory.catalogue),
        Err(_) => definition,
    }
}

fn with_names(definition: Command, catalogue: &Catalogue) -> Command {
    let transports = catalogue.transports.iter().map(|spec| spec.name.clone());
    let name = |arg: Arg| {
        let names = match arg.get_id().as_str() {
            "benchmarks" => catalogue.benchmarks.iter().map(|spec| spec.name.clone()).collect(),
            "transport" => ["auto".into()].into_iter().chain(transports.clone()).collect(),
            "suites" => worker::suites(catalogue).collect(),
            _ => return arg,
        };
        arg.value_parser(Suggested(names))
    };
    definition.mut_subcommands(|command| command.mut_args(name))
}

/// Lists some values and takes any, since `--worker` may name a worker that has others.
#[derive(Clone)]
struct Suggested(Vec<String>);

impl TypedValueParser for Suggested {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}

#[cfg(test)]
mod tests {
    use clap::Args;

    use super::*;
    use crate::{check, made_up, run};

    #[test]
    fn help_lists_the_workers_names_and_takes_others() {
        let definition = Command::new("linkgauge")
            .subcommand(run::Args::augment_args(Command::new("run")))
            .subcommand(check::Args::augment_args(Command::new("check")));
        let definition = with_names(definition, &made_up::inventory().catalogue);
        for (arguments, names) in [
            ("linkgauge run another --help", "strided-put, allreduce]"),
            ("linkgauge run --transport another -h", "auto, nvshmem, cuda-ipc"),
            ("linkgauge check --help", "values: prefetch, host-copy]"),
        ] {
            let help = definition.clone().try_get_matches_from(arguments.split(' ')).unwrap_err();
            let help = Vec::from_iter(help.to_string().split_whitespace()).join(" ");
            assert!(help.contains("Usage:") && help.contains(names), "{help}");
        }
    }
}
