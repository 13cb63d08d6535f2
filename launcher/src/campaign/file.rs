//! The campaign file. All of it is checked, with `run`'s own parser, before anything is launched.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::Parser;
use encoding_rs_io::DecodeReaderBytes;
use itertools::Itertools;
use results::protocol::Inventory;
use results::secrets;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::{Spanned, Value};

use crate::exit::Usage;
use crate::job::Launch;
use crate::{run, values, worker};

const DEFAULT_LAUNCHES: usize = 10;
const MAX_LAUNCHES: usize = 10_000;
const MAX_BYTES: usize = 1 << 20;

pub struct Campaign {
    pub launches: usize,
    pub configurations: Vec<Configuration>,
    /// Of the file's text, which is not copied to the results: its variables may hold secrets.
    pub digest: String,
}

pub struct Configuration {
    pub name: String,
    /// One for each line of `run`. Together they make one launch.
    pub commands: Vec<Launch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    launches: Option<Spanned<Value>>,
    run: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    config: Vec<WrittenConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenConfig {
    name: Spanned<String>,
    args: Option<Spanned<String>>,
    #[serde(default)]
    env: BTreeMap<String, Spanned<Value>>,
    launcher: Option<Spanned<String>>,
    worker: Option<Spanned<String>>,
}

impl WrittenConfig {
    fn name(&self) -> String {
        secrets::text(self.name.get_ref().trim())
    }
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
        let mut lines = HashMap::new();
        let mut configurations = Vec::new();
        for config in &written.config {
            let name = config.name();
            if name.is_empty() {
                bail!(self.fault(&config.name, "the name is empty"));
            } else if let Some(first) = lines.insert(name.clone(), self.line(config.name.span())) {
                let problem = format!("the name {name:?} is repeated from line {first}");
                bail!(self.fault(&config.name, problem));
            }
            let commands = written.run.get_ref().iter().map(|line| self.command(line, config));
            let commands = commands.collect::<Result<_>>()?;
            configurations.push(Configuration { name, commands });
        }
        if configurations.len() < 2 {
            let path = self.path.display();
            bail!(Usage(format!("{path} needs two [[config]] tables or more to compare")));
        }
        Ok(Campaign { launches, configurations, digest })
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
            let value = match written.get_ref() {
                Value::String(text) => text.clone(),
                Value::Integer(number) => number.to_string(),
                _ => return Err(self.fault(written, format!("put the value of {name} in quotes"))),
            };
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
    const OURS: [&str; 6] = ["--output", "--force", "--format", "--label", "--help", "-h"];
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
mod tests {
    use super::*;

    const FILE: &str = r#"run = [
    "put-bw -e 1K --window 4",
    "atomic-lat",
]
[[config]]
name = "a"
[[config]]
name = "b"
args = "--window 8"
env = { N = 3, TEXT = "$(id) *" }
launcher = "mpirun -x 'A=$HOME b'"
"#;

    fn parsed(text: &str) -> Result<Campaign, Usage> {
        let campaign = Campaign::from_text(Path::new("c.toml"), text, &|launch| {
            launch.inventory = Some(crate::made_up::inventory());
            Ok(())
        });
        campaign.map_err(|error| error.downcast().unwrap())
    }

    #[test]
    fn a_configuration_overrides_the_run_line_and_nothing_is_expanded() {
        let Campaign { launches: 10, configurations, .. } = parsed(FILE).unwrap() else { panic!() };
        let [a, b] = [0, 1].map(|index| &configurations[index].commands[0]);
        assert_eq!((a.request.window, b.request.window), (Some(4), Some(8)));
        assert!(a.env.is_empty() && a.launcher.is_none());
        assert_eq!(Vec::from_iter(b.env.values()), ["3", "$(id) *"]);
        assert_eq!(b.launcher.as_deref().unwrap(), ["mpirun", "-x", "A=$HOME b"]);
    }

    #[test]
    fn a_configurations_param_overrides_the_run_lines() {
        let file = "run = ['strided-put --param stride=64']
            config = [{ name = 'a' }, { name = 'b', args = '--param stride=4K' }]";
        let configurations = parsed(file).unwrap().configurations;
        let strides = configurations.iter().map(|c| &c.commands[0].request.params["stride"]);
        assert_eq!(Vec::from_iter(strides), ["64", "4K"]);
    }

    #[test]
    fn no_break_spaces_are_spaces() {
        let campaign = parsed(&FILE.replace(' ', "\u{a0}")).unwrap();
        assert_eq!(campaign.configurations[1].commands[0].request.window, Some(8));
    }

    #[test]
    fn each_fault_is_refused_with_its_line() {
        for (good, bad, line, words) in [
            ("args =", "arguments =", 9, "unknown field `arguments`"),
            ("run =", "lunches = 3\nrun =", 1, "unknown field `lunches`"),
            ("run =", "launches = 0\nrun =", 1, "launches must be"),
            ("run =", "launches = '3'\nrun =", 1, "without quotes"),
            ("run =", "```toml\nrun =", 1, "Markdown fence"),
            ("\"b\"", "“b”", 8, "curly quotes"),
            ("\"b\"", "\"a \"", 8, "repeated from line 6"),
            ("\"b\"", "\"\"", 8, "empty"),
            ("atomic-lat", "atomic-late", 3, "no benchmark \"atomic-late\""),
            ("--window 8", "--param stride=64", 9, "no --param"),
            ("--window 4", "--param stride", 2, "KEY=VALUE"),
            ("-e 1K", "-e 1X", 2, "1X"),
            ("--window 8", "-b 2K", 9, "with the run on line 2"),
            ("--window 8", "--output=x", 9, "--output has no place"),
            ("b'\"", "b\"", 11, "quote"),
            ("N = 3", "N = true", 10, "in quotes"),
            ("N = 3", "'N=' = 3", 10, "cannot be set"),
            ("launcher =", "worker =", 11, "no worker at"),
        ] {
            let Err(Usage(message)) = parsed(&FILE.replace(good, bad)) else { panic!("{bad}") };
            let at = format!("line {line}");
            assert!(message[..45.min(message.len())].contains(&at), "{bad}: {message}");
            assert!(message.contains(words), "{bad}: {message}");
        }
    }

    #[test]
    fn the_shipped_examples_are_valid() {
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/examples");
        for name in ["ucx-shared-memory-vs-tcp", "openmpi-vs-mpich", "nvshmem-vs-cuda-ipc"] {
            let text = std::fs::read_to_string(examples.join(name).with_extension("toml")).unwrap();
            // The workers for two MPIs are for the reader to build.
            let campaign = parsed(&text.replace("\nworker =", "\n# worker ="));
            assert_eq!(campaign.unwrap().configurations.len(), 2, "{name}");
        }
    }
}
