//! A history in plain sentences: what changed, when, and together with what.

use itertools::Itertools;

use super::gate::MIN_LAUNCHES;
use super::outcome::{Event, History};
use crate::compare::names::{factor, launches};
use crate::text::{self, count};

/// How many events get a sentence, and how many differences one names.
const MOST_EVENTS: usize = 6;
const MOST_DIFFERENCES: usize = 5;

pub fn summary(history: &History) -> Vec<String> {
    let events = history.events();
    if events.is_empty() {
        let all = launches(history.launches.len());
        return vec![match history.launches.len() {
            ..MIN_LAUNCHES => {
                format!("With {all} it is too early to tell whether anything changes.")
            }
            _ => format!(
                "No change of level was found in {all} of {}.",
                count(history.series.len(), "point")
            ),
        }];
    }
    let sentences = events.iter().map(|event| sentence(event, history));
    let earlier = events.len().saturating_sub(MOST_EVENTS);
    let rest =
        (earlier > 0).then(|| format!("Levels also changed {} before.", count(earlier, "time")));
    sentences.take(MOST_EVENTS).chain(rest).collect()
}

fn sentence(event: &Event, history: &History) -> String {
    let History { series, host_names, .. } = history;
    let Event { launch, changes } = event;
    let size = |speedup: f64| speedup.max(speedup.recip());
    let most = changes.iter().max_by(|a, b| size(a.speedup).total_cmp(&size(b.speedup)));
    let most = most.expect("an event has a change");
    let way = if most.speedup < 1.0 { "slower" } else { "faster" };
    let by = text::range(changes.iter().map(|change| size(change.speedup)), factor);
    let point = host_names.key(&most.key);
    let what = match changes.len() {
        1 => format!("{point} became {by} {way}"),
        some => format!("{some} of {} points became {by} {way}, most in {point}", series.len()),
    };
    let changed = changes.iter().map(|change| &change.key);
    let host = host_names.shared_end(changed, series.iter().map(|one| &one.key));
    let host = host.map(|sentence| sentence + " ").unwrap_or_default();
    let differences = changes.iter().flat_map(|change| &change.differences);
    let differences = differences.unique_by(|difference| &difference.what);
    let phrases =
        differences.map(|one| format!("{} from {} to {}", one.what, one.values[0], one.values[1]));
    let phrases = text::some_lines(phrases, MOST_DIFFERENCES, "--format json");
    let why = match phrases.is_empty() {
        true => "Nothing that was recorded of the set-up changed then".into(),
        false => format!("The set-up changed then: {}", phrases.join("; ")),
    };
    format!("On {} ({}), {what}. {host}{why}.", text::date(launch.started), launch.file)
}
