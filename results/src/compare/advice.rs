//! The ranking in plain sentences: what to use, and what did nothing.

use super::outcome::{Comparison, MIN_LAUNCHES};
use super::tuning::Rank;
use crate::group_by;
use crate::text::{self, count, some_of};

/// How many configurations a sentence names.
const MOST: usize = 3;

pub fn summary(comparison: &Comparison) -> Vec<String> {
    let ranking = &comparison.tuning.ranking;
    if !comparison.leads_with_ranking() {
        let unranked = ranking.is_empty() && comparison.configurations.len() > 2;
        let why = "There is no ranking, since no point was measured without fault by all.";
        return Vec::from_iter(unranked.then(|| why.into()));
    }
    let choice =
        ranking.iter().find(|r| Some(&r.configuration) == comparison.tuning.choice.as_ref());
    let mut sentences = match choice {
        Some(choice) => verdict(comparison, choice),
        None => vec!["No configuration can be recommended.".into()],
    };
    let faulty =
        ranking.iter().filter_map(|rank| Some((rank.fault.as_ref()?, &rank.configuration)));
    for (fault, ranks) in group_by(faulty, |&(fault, _)| fault) {
        let names = some_of(ranks.iter().map(|(_, name)| name), MOST);
        sentences.push(format!("{names} {fault}, and cannot be recommended."));
    }
    sentences
}

fn verdict(comparison: &Comparison, choice: &Rank) -> Vec<String> {
    let ranking = &comparison.tuning.ranking;
    let name = &choice.configuration;
    let baseline = &comparison.configurations[0].name;
    let all = count(ranking.len(), "configuration");
    let others = ranking.iter().filter(|rank| rank.best && rank.configuration != *name);
    let others = Vec::from_iter(others.map(|rank| &rank.configuration));
    if !others.is_empty() && choice.launches < MIN_LAUNCHES {
        return vec![format!(
            "{} leads, which is inconclusive: a verdict needs at least {MIN_LAUNCHES} launches of \
             each configuration.",
            ranking[0].configuration
        )];
    }
    let place = if others.is_empty() { "the best" } else { "among the best" };
    let lead = match choice.speedup {
        _ if name == baseline && others.is_empty() => {
            format!("{name}, the baseline, is the best of {all}.")
        }
        _ if name == baseline => format!("Of {all}, none is shown to beat the baseline, {name}."),
        Some(speedup) => format!(
            "{name} is {place} of {all}, at {} times the speed of {baseline}.",
            text::significant(speedup, 3)
        ),
        None => format!("{name} is {place} of {all}."),
    };
    let tied = match others[..] {
        [] => None,
        [other] => Some(format!("{other} cannot be told from it.")),
        _ => Some(format!("{} others cannot be told from it.", others.len())),
    };
    [lead].into_iter().chain(tied).collect()
}
