//! `--fail-if-slower`: the present passes only if nothing is worse than it was, and that would show.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;

use super::archive::{Reading, Readings, Record};
use super::outcome::History;
use super::segments::Track;
use crate::compare::GATE_FACTOR;
use crate::compare::estimate::{Moments, student};
use crate::text::count;
use crate::{Path, Status};

/// With fewer launches even a large step could be chance.
pub const MIN_LAUNCHES: usize = 10;
/// The latest launches that may be the start of a level which cannot be shown yet.
const RECENT: usize = 8;
/// The chance that so many of those look slow by luck, at any point of a steady history.
const BY_CHANCE: f64 = 0.002;

pub fn objections(record: &Record, history: &History) -> Vec<String> {
    let slower = history.changes.iter().filter(|change| change.is_latest && change.speedup < 1.0);
    let slower = slower.count();
    let latest = latest_by_command(record);
    let has_failed = |point: &&Readings| {
        let last = last_reading(point);
        last.status == Status::Failed
            && latest[&*record.launches[last.launch].command] == last.launch
    };
    let failed = record.points.iter().chain(&record.never_measured).filter(has_failed);
    let level =
        format!("The latest level is worse than the one before it at {}.", count(slower, "point"));
    let level = (slower > 0).then_some(level);
    level.into_iter().chain(at_points(record, "The latest launch failed", failed)).collect()
}

pub fn doubts(
    record: &Record,
    tracks: &[Track],
    segments: &[Vec<Range<usize>>],
    threshold: f64,
) -> Vec<String> {
    let latest = latest_by_command(record);
    let is_lacking = |point: &&Readings| {
        let last = last_reading(point);
        last.status == Status::Waived
            || latest[&*record.launches[last.launch].command] > last.launch
    };
    let all = || record.points.iter().zip(tracks).zip(segments);
    let short = all().filter(|((_, track), _)| track.logs.len() < MIN_LAUNCHES);
    let tail = BY_CHANCE / tracks.len() as f64;
    let sagging = all().filter(|((_, track), segments)| {
        segments.last().is_some_and(|level| sags(&track.logs[level.clone()], tail, threshold))
    });
    let few = format!("There are under {MIN_LAUNCHES} launches, too few to show a change,");
    let recent = "The last launches are slower than those before, but too few to be a new level,";
    let mixed = "Launches take turns in their command, transport or path, which can hide a change,";
    let broken = latest.values().sorted().map(|&launch| &record.launches[launch]);
    let broken = broken.filter(|launch| !launch.is_whole).map(|launch| {
        format!("The latest launch, {}, failed, was cut short or is damaged.", launch.outline.file)
    });
    let found = [
        record.points.is_empty().then(|| "No point has a value.".into()),
        at_points(record, &few, short.map(|((point, _), _)| point)),
        at_points(record, recent, sagging.map(|((point, _), _)| point)),
        at_points(
            record,
            "The latest launch lacks a value",
            record.points.iter().filter(is_lacking),
        ),
        at_points(record, mixed, record.points.iter().filter(|point| is_mixed(record, point))),
    ];
    broken.chain(found.into_iter().flatten()).collect()
}

/// A folder may hold several jobs, each with a latest launch of its own.
fn latest_by_command(record: &Record) -> HashMap<&str, usize> {
    record.launches.iter().enumerate().map(|(index, launch)| (&*launch.command, index)).collect()
}

fn last_reading(point: &Readings) -> &Reading {
    point.readings.last().expect("a point is known from a reading")
}

/// Whether the last few launches of a level all lie further below the rest than luck would put them.
fn sags(logs: &[f64], tail: f64, threshold: f64) -> bool {
    (1..=RECENT.min(logs.len().saturating_sub(2))).any(|recent| {
        let (earlier, last) = logs.split_at(logs.len() - recent);
        let earlier = Vec::from_iter(earlier.iter().copied().map(Some));
        let usual = Moments::of(&earlier).expect("two launches are left");
        let drop = usual.mean - last.iter().copied().fold(f64::MIN, f64::max);
        let spread = (usual.variance * (1.0 + 1.0 / usual.count as f64)).sqrt();
        let by_luck = || student(usual.count, tail.powf(1.0 / recent as f64)) * spread;
        drop > GATE_FACTOR.ln() || (drop > threshold.ln_1p() && drop > by_luck())
    })
}

/// Whether the point's last launches go back and forth between ways of measuring it.
fn is_mixed(record: &Record, point: &Readings) -> bool {
    /// One trial of something else, and the way back from it, are two.
    const MOST_TURNS: usize = 2;
    let measured = point.readings.iter().rev().filter(|reading| reading.value.is_some());
    let last = Vec::from_iter(measured.take(2 * MIN_LAUNCHES));
    let manner = |reading: &&Reading| &record.manners[reading.manner];
    let commands = last.iter().map(|reading| &record.launches[reading.launch].command);
    let transports = last.iter().map(|reading| &manner(reading).transport);
    let paths =
        last.iter().map(|reading| manner(reading).path).filter(|&path| path != Path::Unknown);
    let stretches = [commands.dedup().count(), transports.dedup().count(), paths.dedup().count()];
    stretches.into_iter().any(|stretches| stretches > MOST_TURNS + 1)
}

fn at_points<'a>(
    record: &Record,
    what: &str,
    mut points: impl Iterator<Item = &'a Readings>,
) -> Option<String> {
    let first = record.host_names.key(&points.next()?.key);
    Some(match points.count() {
        0 => format!("{what} at {first}."),
        more => format!("{what} at {} points, such as {first}.", more + 1),
    })
}
