//! The launches of each configuration, and what their order in time allows.

use std::collections::HashSet;
use std::mem::take;

use itertools::Itertools;

use crate::text::count;
use crate::{Point, Report, Run, Status};

/// One configuration's launches.
#[derive(Clone, Debug, Default)]
pub struct Side {
    pub name: String,
    pub launches: Vec<Report>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A campaign: the sides' n-th launches made up its n-th block.
    Blocks,
    /// Only the launches' start times can tell.
    Unknown,
}

/// Makes one launch of the reports of its several commands.
pub fn join(parts: impl IntoIterator<Item = Report>) -> Report {
    let mut whole = Report { complete: true, ..Report::default() };
    for mut part in parts {
        whole.run.arguments.append(&mut part.run.arguments);
        if whole.run.pes.is_empty() {
            whole.run = Run { arguments: take(&mut whole.run.arguments), ..part.run };
        } else {
            part.run.libraries.retain(|library| !whole.run.libraries.contains(library));
            whole.run.libraries.append(&mut part.run.libraries);
            whole.run.summaries.append(&mut part.run.summaries);
            for (name, value) in part.run.params {
                let values = whole.run.params.entry(name).or_insert_with(|| value.clone());
                if !values.split(", ").any(|known| known == value) {
                    *values += &format!(", {value}");
                }
            }
        }
        whole.complete &= part.complete;
        whole.points.append(&mut part.points);
        whole.cases.append(&mut part.cases);
        whole.warnings.append(&mut part.warnings);
        whole.notes.append(&mut part.notes);
        whole.errors.append(&mut part.errors);
    }
    whole
}

pub(super) fn is_broken(launch: &Report) -> bool {
    !launch.complete
        || !launch.errors.is_empty()
        || launch.cases.iter().any(|case| case.status == Status::Failed)
}

pub(super) fn has_failed(launch: &Report) -> bool {
    is_broken(launch) || launch.has(Status::Failed)
}

/// Drops copies, and puts loose launches in the order of time. Returns whether they form blocks.
pub(super) fn arrange(sides: &mut [Side], order: Order, warnings: &mut Vec<String>) -> bool {
    let mut in_blocks = order == Order::Blocks;
    for side in sides.iter_mut() {
        let copies = drop_copies(&mut side.launches, order);
        if copies > 0 {
            in_blocks = false;
            let files = count(copies, "file");
            let name = &side.name;
            warnings.push(format!("{name}: {files} repeated another launch and did not count."));
        }
    }
    if in_blocks {
        return true;
    }
    if sides.iter().all(|side| side.launches.len() < 2) {
        return false;
    }
    let times: Option<Vec<Vec<f64>>> = sides.iter_mut().map(sort_by_time).collect();
    let cause = match &times {
        Some(times) if times[1..].iter().all(|other| alternate(&times[0], other)) => {
            return form_blocks(times);
        }
        Some(_) => "The launches were not interleaved",
        None => "The files do not say when they ran, so the launches may not have been interleaved",
    };
    warnings.push(format!(
        "{cause}: a change in the machine over time looks like a difference between the \
         configurations. `linkgauge campaign` rules that out."
    ));
    false
}

/// A copy of a launch would pass for perfect repeatability.
fn drop_copies(launches: &mut Vec<Report>, order: Order) -> usize {
    let identity = |launch: &Report| {
        let values = launch.points.iter().map(|point| point.value.map(f64::to_bits));
        (launch.run.started.map(f64::to_bits), Vec::from_iter(values))
    };
    let measured = launches.iter().filter(|launch| !launch.points.is_empty());
    let all_alike = HashSet::<_>::from_iter(measured.map(identity)).len() == 1;
    let before = launches.len();
    let mut seen = HashSet::new();
    launches.retain(|launch| {
        let may_be_its_own = launch.run.started.is_none()
            && (order == Order::Blocks
                || launch.points.is_empty()
                || (!all_alike && could_repeat_by_chance(launch)));
        seen.insert(identity(launch)) || may_be_its_own
    });
    before - launches.len()
}

/// Whether a log has so few digits that another launch could well have printed the same values.
fn could_repeat_by_chance(launch: &Report) -> bool {
    /// How much the launches of a quiet machine differ.
    const NOISE: f64 = 0.01;
    const LEAST_CHANCE: f64 = 0.01;
    let chance =
        |point: &Point| Some((point.resolution.unwrap_or(0.0) / point.value? / NOISE).min(1.0));
    launch.points.iter().filter_map(chance).product::<f64>() >= LEAST_CHANCE
}

/// Gives the start times, if every launch has one.
fn sort_by_time(side: &mut Side) -> Option<Vec<f64>> {
    let time = |launch: &Report| launch.run.started.unwrap_or_default();
    side.launches.sort_by(|a, b| time(a).total_cmp(&time(b)));
    side.launches.iter().map(|launch| launch.run.started).collect()
}

/// Whether the turn changes at least once for each launch of the smaller side, as in any blocks.
/// Both are in the order of time.
fn alternate(first: &[f64], second: &[f64]) -> bool {
    let turns = first.iter().merge_join_by(second, |a, b| a <= b);
    let changes = turns.map(|turn| turn.is_left()).dedup().count().saturating_sub(1);
    changes >= first.len().min(second.len()).max(2)
}

fn form_blocks(times: &[Vec<f64>]) -> bool {
    let blocks = times[0].len();
    let block = |block: usize| times.iter().map(move |side| side[block]);
    times.iter().all(|side| side.len() == blocks)
        && (1..blocks).all(|next| block(next - 1).all(|a| block(next).all(|b| a < b)))
}
