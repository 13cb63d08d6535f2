//! `linkgauge completions` and `linkgauge man`, both made from the command line's own definition.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;

use crate::exit::Exit;
use crate::output;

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
