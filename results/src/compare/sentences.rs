//! The verdict in plain sentences: who wins, where, by how much, and what is still open.

use bench_defs::size;
use indexmap::IndexMap;
use itertools::Itertools;

use super::names::{Names, factor, launches, same_curve};
use super::outcome::{Comparison, Configuration, MIN_LAUNCHES, PointComparison, Verdict};
use super::tuning::Influence;
use crate::text::{self, count, some_of};
use crate::{group_by, stats};

/// How many places a sentence names.
const MOST: usize = 3;
/// An estimate beyond this is only a way of saying "never".
const HOPELESS: usize = 1000;

pub fn summary(comparison: &Comparison) -> Vec<String> {
    let names = comparison.names();
    let (baseline, candidates) = comparison.configurations.split_first().expect("a baseline");
    let mut sentences = Vec::new();
    for candidate in candidates {
        let points = comparison.points_of(candidate);
        if comparison.leads_with_ranking() {
            // The ranking has said who wins on the whole, but not what the winner gives up.
            let is_choice = comparison.tuning.choice.as_ref() == Some(&candidate.name);
            sentences.extend(places(points, Verdict::Slower, &names).filter(|_| is_choice));
        } else if points.is_empty() {
            sentences.push(format!(
                "{} and {} have no measured point in common, so nothing can be compared.",
                candidate.name, baseline.name
            ));
        } else if points.iter().all(|point| point.ci_low.is_none()) {
            sentences.extend(too_few(points));
        } else {
            sentences.extend(places(points, Verdict::Faster, &names));
            sentences.extend(places(points, Verdict::Slower, &names));
            sentences.extend(undecided(points, comparison.threshold));
            sentences.extend(crossings(points, &names));
            sentences.extend(strays(points));
            sentences.extend(open(points));
            sentences.extend(too_coarse(points));
        }
    }
    sentences.extend(idle(comparison));
    let unranked = comparison.configurations.iter().filter(|_| !comparison.leads_with_ranking());
    sentences.extend(unranked.filter_map(broken));
    let gaps = comparison.configurations.iter().map(|one| (&one.name, gaps(comparison, one)));
    for (parts, alike) in group_by(gaps.filter(|(_, parts)| !parts.is_empty()), |one| one.1.clone())
    {
        let names = some_of(alike.iter().map(|(name, _)| name), MOST);
        let verb = if alike.len() == 1 { "has" } else { "have" };
        sentences.push(format!("{names} {verb}, in some launches or all, {parts}."));
    }
    sentences
}

fn idle(comparison: &Comparison) -> Option<String> {
    let settings = Some(&comparison.idle_settings).filter(|settings| !settings.is_empty())?;
    let effects = comparison.tuning.effects.iter();
    let unsure = effects.filter(|effect| settings.contains(&effect.variable));
    let unsure =
        unsure.flat_map(|effect| &effect.values).filter(|v| v.influence != Influence::None);
    let ends = unsure.flat_map(|value| [value.ci_low.map(f64::recip), value.ci_high]).flatten();
    let doubt = ends
        .reduce(f64::max)
        .map(|most| format!(" They are too noisy to rule out an effect of {}.", factor(most)));
    Some(format!(
        "As far as these launches show, {} changed neither the path nor any figure.{}",
        settings.join(" and "),
        doubt.unwrap_or_default()
    ))
}

fn with(points: &[PointComparison], verdict: Verdict) -> impl Iterator<Item = &PointComparison> {
    points.iter().filter(move |point| point.verdict == verdict)
}

fn too_few(points: &[PointComparison]) -> [String; 2] {
    let PointComparison { baseline, candidate, .. } = &points[0];
    let speedups = points.iter().map(|point| point.speedup);
    let range = text::range(speedups, |speedup| text::significant(speedup, 3));
    let missing = points.iter().filter_map(|point| point.more_launches).min().unwrap_or(0);
    let have = MIN_LAUNCHES.saturating_sub(missing);
    let why = if have == 1 {
        "one launch cannot show how much the next would differ".into()
    } else {
        format!("{} cannot tell a difference from chance", launches(have))
    };
    [
        format!(
            "{candidate} ran at {range} times the speed of {baseline}, which is inconclusive: {why}."
        ),
        format!(
            "A verdict needs at least {MIN_LAUNCHES} launches a side; `linkgauge campaign` runs them."
        ),
    ]
}

/// The points at which neither side won.
fn undecided(points: &[PointComparison], threshold: f64) -> Option<String> {
    let PointComparison { baseline, candidate, .. } = &points[0];
    let same = format!("the same within {}", text::percent(threshold));
    let kinds = [(Verdict::Same, &*same), (Verdict::Inconclusive, "inconclusive")];
    let counts = kinds.map(|(verdict, words)| (with(points, verdict).count(), words));
    let part = |&(number, words): &(usize, &str)| {
        format!("{} {} {words}", count(number, "point"), if number == 1 { "is" } else { "are" })
    };
    let parts = counts.iter().filter(|(number, _)| *number > 0).map(part).join(" and ");
    match counts.iter().map(|(number, _)| number).sum::<usize>() {
        0 => None,
        all if all == points.len() => {
            Some(format!("No difference between {candidate} and {baseline} was shown: {parts}."))
        }
        _ => Some(format!("Of the rest, {parts}.")),
    }
}

/// Where the candidate has this verdict, and by how much.
fn places(points: &[PointComparison], verdict: Verdict, names: &Names) -> Option<String> {
    let distance = |point: &&PointComparison| point.speedup.ln().abs();
    let mut found: Vec<_> = with(points, verdict).collect();
    found.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let most @ PointComparison { key, baseline, candidate, .. } = found.last()?;
    let lead = match verdict {
        Verdict::Faster => format!("{candidate} beats {baseline}"),
        _ => format!("{baseline} beats {candidate}"),
    };
    let peak =
        format!("{} {} at {}", key.benchmark, names.curve(key), size::format(key.size_bytes));
    if found.len() == 1 {
        return Some(format!("{lead} by {} in {peak}.", factor(most.speedup)));
    }
    let factors = Vec::from_iter(found.iter().map(|point| distance(point).exp()));
    let range = text::range(factors.iter().copied(), factor);
    let amount =
        format!("by {range} (median {}, most in {peak})", factor(stats::median(&factors)?));
    if found.len() == points.len() {
        return Some(format!("{lead} at all {} points, {amount}.", points.len()));
    }
    let mut stretches = Places::default();
    for curve in curves(points) {
        let runs =
            curve.chunk_by(|a, b| a.verdict == b.verdict).filter(|r| r[0].verdict == verdict);
        let sizes = |run: &[PointComparison]| {
            text::range(run.iter().map(|point| point.key.size_bytes), size::format)
        };
        let ranges: Vec<_> = runs.map(sizes).collect();
        let number = with(curve, verdict).count();
        let place = match ranges.len() {
            0 => continue,
            _ if number == curve.len() && number > 1 => "at every size compared".into(),
            1 | 2 => format!("at {}", ranges.join(" and ")),
            _ => "at scattered sizes".into(),
        };
        stretches.add(&curve[0], place, number, names);
    }
    let share = format!("{} of {} points", found.len(), points.len());
    let keys = found.iter().map(|point| &point.key);
    Some(match names.hosts.shared_end(keys, points.iter().map(|point| &point.key)) {
        Some(host) => format!("{lead} at {share}, {amount}. {host}"),
        None => format!("{lead} at {share}, {amount}: {}.", stretches.words()),
    })
}

/// Sizes between which a verdict turns into its opposite.
fn crossings(points: &[PointComparison], names: &Names) -> Option<String> {
    let mut crossings = Places::default();
    for curve in curves(points) {
        let decided = |p: &&PointComparison| matches!(p.verdict, Verdict::Faster | Verdict::Slower);
        let steps = curve.iter().filter(decided).tuple_windows();
        for (small, large) in steps.filter(|(small, large)| small.verdict != large.verdict) {
            let [below, above] = [small, large].map(|point| size::format(point.key.size_bytes));
            let winner = if large.speedup > 1.0 { &large.candidate } else { &large.baseline };
            let place = format!("between {below} and {above}, where {winner} takes the lead");
            crossings.add(small, place, 1, names);
        }
    }
    (!crossings.0.is_empty()).then(|| format!("The curves cross: {}.", crossings.words()))
}

fn open(points: &[PointComparison]) -> Option<String> {
    let more = points.iter().filter_map(|point| point.more_launches).sorted().collect_vec();
    let about = |number: usize| match number {
        0..=HOPELESS => format!("about {number}"),
        _ => format!("over {HOPELESS}"),
    };
    let all = about(*more.last()?);
    let half = about(more[(more.len() - 1) / 2]);
    let whose = format!("{} of {}", count(more.len(), "open point"), points[0].candidate);
    let settled = if all == half {
        format!("the {whose} would need {all} more launches a side")
    } else {
        format!("half of the {whose} would need {half} more launches a side, and all {all}")
    };
    Some(format!("If speedups and noise stay as seen, {settled}."))
}

fn strays(points: &[PointComparison]) -> Option<String> {
    let PointComparison { baseline, candidate, .. } = &points[0];
    let most = points.iter().map(|point| point.stray_launches).max().filter(|&most| most > 0)?;
    let affected = count(points.iter().filter(|point| point.stray_launches > 0).count(), "point");
    let number = if most == 1 { "one launch".into() } else { format!("up to {most} launches") };
    Some(format!("At {affected}, {number} of {candidate} or {baseline} lay far from the rest."))
}

fn too_coarse(points: &[PointComparison]) -> Option<String> {
    let stuck = with(points, Verdict::Inconclusive).filter(|point| point.more_launches.is_none());
    let stuck = count(Some(stuck.count()).filter(|&number| number > 0)?, "point");
    let candidate = &points[0].candidate;
    Some(format!("At {stuck} of {candidate}, the values were printed with too few digits to tell."))
}

pub fn broken(configuration: &Configuration) -> Option<String> {
    let Configuration { name, broken_launches: broken, .. } = configuration;
    let all = launches(configuration.launches);
    (*broken > 0).then(|| format!("{name} failed or was cut short in {broken} of {all}."))
}

/// `2 points failed, 1 point missing`.
fn gaps(comparison: &Comparison, configuration: &Configuration) -> String {
    let counts = comparison.gaps_of(configuration).counts_by(|gap| gap.status).into_iter().sorted();
    counts.map(|(kind, number)| format!("{} {kind}", count(number, "point"))).join(", ")
}

fn curves(points: &[PointComparison]) -> impl Iterator<Item = &[PointComparison]> {
    points.chunk_by(|a, b| a.unit == b.unit && same_curve(&a.key, &b.key))
}

/// For each benchmark and stretch of sizes, its curves and their number of points.
#[derive(Default)]
struct Places(IndexMap<(String, String), (Vec<String>, usize)>);

impl Places {
    fn add(&mut self, curve: &PointComparison, place: String, points: usize, names: &Names) {
        let entry = self.0.entry((curve.key.benchmark.clone(), place)).or_default();
        entry.0.push(names.curve(&curve.key));
        entry.1 += points;
    }

    /// The largest first.
    fn words(mut self) -> String {
        self.0.sort_by(|_, a, _, b| b.1.cmp(&a.1));
        let named = self.0.iter().take(MOST).map(|((benchmark, place), (curves, _))| {
            format!("{benchmark} {} {place}", some_of(curves, MOST))
        });
        let rest = (self.0.len() > MOST).then(|| "and elsewhere".into());
        named.chain(rest).join("; ")
    }
}
