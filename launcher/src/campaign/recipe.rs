//! How to get a configuration outside the campaign, less any secret.

use results::compare::Recipe;
use results::secrets;

use crate::job::Launch;

/// `args` are the configuration's own, which each of its `commands` ends with.
pub fn of(commands: &[Launch], args: &[String]) -> Recipe {
    let Launch { env, launcher, worker, .. } = &commands[0];
    let assignment = |(name, value): (&String, &String)| {
        format!("{}={}", quoted(name), quoted(secrets::value(name, value)))
    };
    let variables = Vec::from_iter(env.iter().map(assignment));
    let launcher = launcher.clone().unwrap_or_default();
    let worker = worker.iter().flat_map(|path| ["--worker".into(), path.display().to_string()]);
    let worker = Vec::from_iter(worker);
    let command = |launch: &Launch| {
        line(&[&launcher, &["linkgauge".into()][..], &launch.arguments, &worker].concat())
    };
    let exports = variables.iter().map(|variable| format!("export {variable}"));
    let paste = exports.chain(commands.iter().map(command)).collect();
    let others = [args, &launcher, &worker].map(line).into_iter().filter(|line| !line.is_empty());
    Recipe { settings: variables.into_iter().chain(others).collect(), paste }
}

fn line(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| quoted(&secrets::text(word)))).join(" ")
}

fn quoted(word: &str) -> String {
    shell_words::quote(word).into_owned()
}
