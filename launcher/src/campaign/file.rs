//! The campaign file. All of it is checked, with `run`'s own parser, before anything is launched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::Parser;
use encoding_rs_io::DecodeReaderBytes;
use itertools::Itertools;
use results::compare::{MIN_LAUNCHES, Recipe, Variable};
use results::protocol::Inventory;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::matrix::Matrix;
use super::written::{self, Written, WrittenConfig};
use super::{cost, recipe};
use crate::exit::Usage;
use crate::job::Launch;
use crate::launches::MOST as MAX_LAUNCHES;
use crate::{run, values, worker};

const DEFAULT_LAUNCHES: usize = 10;
const MAX_BYTES: usize = 1 << 20;

pub struct Campaign {
    pub launches: usize,
    pub configurations: Vec<Configuration>,
    /// The last configurations are the product of these.
    pub matrix: Vec<Variable>,
    /// Whether a screening chooses the configurations that get `launches`.
    pub screens: bool,
    /// Of the file's text, which is not copied to the results: its variables may hold secrets.
    pub digest: String,
}

pub struct Configuration {
    pub name: String,
    /// One for each line of `run`. Together they make one launch.
    pub commands: Vec<Launch>,
    pub recipe: Recipe,
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
    /// Fills in a launch's inventory.
    ask_worker: &'a dyn Fn(&mut Launch) -> Result<()>,
}

/// Why `run` would refuse some arguments, as yet without the line that has them.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
struct BadArguments(String);

impl Campaign {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let limit = MAX_BYTES as u64 + 1;
        File::open(path)
            .and_then(|file| DecodeReaderBytes::new(file).take(limit).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let refuse = |why: &str| Usage(format!("{} {why}", path.display()));
        if bytes.len() > MAX_BYTES {
            return Err(refuse("is over 1 MiB, so it is no campaign file").into());
        }
        let text =
            str::from_utf8(&bytes).map_err(|_| refuse("is not UTF-8 text, as TOML must be"))?;
        // Each worker is asked once in each environment, however many launches it makes.
        let inventories = RefCell::new(HashMap::<_, Option<Inventory>>::new());
        Self::from_text(path, text, &|launch| {
            let worker = worker::find(launch.worker.as_deref())?;
            let key = (worker, launch.env.clone(), launch.launcher.is_some());
            let mut inventories = inventories.borrow_mut();
            if let Some(known) = inventories.get(&key) {
                launch.inventory = known.clone();
            } else {
                launch.ask_worker()?;
                inventories.insert(key, launch.inventory.clone());
            }
            Ok(())
        })
    }

    fn from_text(
        path: &Path,
        text: &str,
        ask_worker: &dyn Fn(&mut Launch) -> Result<()>,
    ) -> Result<Self> {
        let digest = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
        // Text that is copied from a web page has no-break spaces.
        Source { path, text: &text.replace('\u{a0}', " "), ask_worker }.parse(digest)
    }
}

impl Source<'_> {
    fn line(&self, span: Range<usize>) -> usize {
        self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1
    }

    fn fault<T>(&self, at: &Spanned<T>, problem: impl Display) -> Usage {
        Usage(format!("{}, line {}: {problem}", self.path.display(), self.line(at.span())))
    }

    /// The error's own display quotes the line, which may hold a secret.
    fn malformed(&self, error: &toml::de::Error) -> Usage {
        let number = self.line(error.span().unwrap_or_default());
        let line = self.text.lines().nth(number - 1).unwrap_or_default();
        let cause = if line.starts_with("```") {
            " (the line is a Markdown fence: remove it)"
        } else if line.contains(['“', '”', '‘', '’']) {
            " (the line has curly quotes: type straight ones)"
        } else {
            ""
        };
        Usage(format!("{}, line {number}: {}{cause}", self.path.display(), error.message()))
    }

    fn parse(&self, digest: String) -> Result<Campaign> {
        let written: Written = toml::from_str(self.text).map_err(|error| self.malformed(&error))?;
        let launches = match &written.launches {
            None => DEFAULT_LAUNCHES,
            Some(launches) => {
                let number = launches.get_ref().as_integer().and_then(|n| usize::try_from(n).ok());
                let problem = format!("launches must be 1 to {MAX_LAUNCHES}, without quotes");
                let allowed = number.filter(|number| (1..=MAX_LAUNCHES).contains(number));
                allowed.ok_or_else(|| self.fault(launches, problem))?
            }
        };
        if written.run.get_ref().is_empty() {
            bail!(self.fault(&written.run, "run names nothing to measure"));
        }
        let matrix = written.matrix.as_ref().map(Matrix::new).transpose();
        let matrix = matrix.map_err(|fault| self.fault(&fault, fault.get_ref()))?;
        let count = written.config.len() as f64 + matrix.as_ref().map_or(0.0, Matrix::size);
        // Two configurations are both finalists, and a campaign without verdicts has nothing to bias.
        let screens =
            written.screen.unwrap_or(matrix.is_some()) && count > 2.0 && launches >= MIN_LAUNCHES;
        if let Some(matrix) = &matrix {
            self.admit(&written, matrix, launches, screens)?;
        }
        let generated = Vec::from_iter(matrix.iter().flat_map(Matrix::configurations));
        let mut lines = HashMap::new();
        let mut configurations = Vec::new();
        for config in written.config.iter().chain(&generated) {
            let name = config.name();
            if name.is_empty() {
                bail!(self.fault(&config.name, "the name is empty"));
            } else if let Some(first) = lines.insert(name.clone(), self.line(config.name.span())) {
                let problem = format!("the name {name:?} is repeated from line {first}");
                bail!(self.fault(&config.name, problem));
            }
            let commands = self.commands(&written, config)?;
            let args = config.args.as_ref().map(|args| self.words(args)).transpose()?;
            let recipe = recipe::of(&commands, &args.unwrap_or_default());
            configurations.push(Configuration { name, commands, recipe });
        }
        if configurations.len() < 2 {
            let path = self.path.display();
            bail!(Usage(format!(
                "{path} needs two [[config]] tables or more to compare, or a [matrix] with two values"
            )));
        }
        let matrix = matrix.iter().flat_map(Matrix::variables).collect();
        Ok(Campaign { launches, configurations, matrix, screens, digest })
    }

    /// Refuses a matrix that is too large, before its configurations are made.
    fn admit(
        &self,
        written: &Written,
        matrix: &Matrix,
        launches: usize,
        screens: bool,
    ) -> Result<()> {
        let max_hours = match &written.max_hours {
            Some(hours) if *hours.get_ref() > 0.0 => *hours.get_ref(),
            Some(hours) => bail!(self.fault(hours, "max_hours must be above 0")),
            None => cost::DEFAULT_MAX_HOURS,
        };
        let Some(first) = matrix.configurations().next() else { return Ok(()) };
        let commands = self.commands(written, &first)?;
        let admitted = cost::admit(matrix.size(), launches, screens, &commands, max_hours);
        Ok(admitted.map_err(|why| Usage(format!("{} {why}", self.path.display())))?)
    }

    fn commands(&self, written: &Written, config: &WrittenConfig) -> Result<Vec<Launch>> {
        written.run.get_ref().iter().map(|line| self.command(line, config)).collect()
    }

    /// Splits as a shell would, and expands nothing.
    fn words(&self, text: &Spanned<String>) -> Result<Vec<String>, Usage> {
        if text.get_ref().contains('\0') {
            return Err(self.fault(text, "no argument can hold a NUL character"));
        }
        shell_words::split(text.get_ref()).map_err(|error| self.fault(text, error))
    }

    fn command(&self, line: &Spanned<String>, config: &WrittenConfig) -> Result<Launch> {
        let own = self.words(line)?;
        let args = config.args.as_ref().map(|args| self.words(args)).transpose()?;
        let words = [own.clone(), args.unwrap_or_default()].concat();
        let problem: BadArguments = match self.launch(&words, config) {
            Ok(launch) => return Ok(launch),
            Err(error) => error.downcast()?,
        };
        // The line to blame is the configuration's, unless the run line has this fault alone.
        let alone = self.launch(&own, config).err().and_then(|error| error.downcast().ok());
        bail!(match config.args.as_ref().filter(|_| alone.as_ref() != Some(&problem)) {
            Some(args) => {
                let with = self.line(line.span());
                self.fault(args, format!("{problem} (with the run on line {with})"))
            }
            None => self.fault(line, problem),
        })
    }

    fn launch(&self, words: &[String], config: &WrittenConfig) -> Result<Launch> {
        let arguments = [&["run".to_owned()], words].concat();
        let args = parse(&arguments)?;
        let mut launch = Launch { arguments, ..args.launch().map_err(bad_arguments)? };
        self.configure(&mut launch, config)?;
        (self.ask_worker)(&mut launch)?;
        args.review(&mut launch).map_err(bad_arguments)?;
        Ok(launch)
    }

    fn configure(&self, launch: &mut Launch, config: &WrittenConfig) -> Result<(), Usage> {
        launch.label = config.name();
        launch.progress = false;
        if let Some(named) = &config.worker {
            let path = self.path.parent().unwrap_or(self.path).join(named.get_ref());
            launch.worker = Some(worker::find(Some(&path)).map_err(|e| self.fault(named, e))?);
        }
        for (name, written) in &config.env {
            let unquoted = || self.fault(written, format!("put the value of {name} in quotes"));
            let value = written::text(written.get_ref()).ok_or_else(unquoted)?;
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return Err(self.fault(written, format!("{name:?} cannot be set to that")));
            }
            launch.env.insert(name.clone(), value);
        }
        if let Some(launcher) = &config.launcher {
            let words = self.words(launcher)?;
            let variables = Vec::from_iter(words.iter().map_while(|word| assignment(word)));
            let command = &words[variables.len()..];
            if command.is_empty() {
                return Err(self.fault(launcher, "launcher names no command"));
            }
            launch.launcher = Some(command.to_vec());
            launch.env.extend(variables);
        }
        Ok(())
    }
}

/// The name and value of a word that a shell would take for a variable, in front of a command.
fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = values::assignment(word).ok()?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, value))
}

fn parse(words: &[String]) -> Result<run::Args, BadArguments> {
    const OURS: [&str; 7] =
        ["--output", "--launches", "--force", "--format", "--label", "--help", "-h"];
    let name =
        |word: &String| word.split('=').next().and_then(|w| OURS.into_iter().find(|f| *f == w));
    if let Some(flag) = words.iter().find_map(name) {
        return Err(BadArguments(format!(
            "{flag} has no place here: a campaign names and saves its launches"
        )));
    }
    run::Args::try_parse_from(words).map_err(bad_arguments)
}

fn bad_arguments(error: impl Display) -> BadArguments {
    // clap goes on to the usage of `run`, which is not what the user typed.
    let text = error.to_string();
    let parts =
        text.split("\n\n").filter(|p| !p.starts_with("Usage:") && !p.starts_with("For more"));
    let mut words = parts.flat_map(str::split_whitespace).skip_while(|&word| word == "error:");
    BadArguments(words.join(" "))
}

#[cfg(test)]
mod tests;
