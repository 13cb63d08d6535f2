//! What changed in the set-up when a point changed its level.

use indexmap::IndexSet;
use itertools::Itertools;

use super::archive::{Readings, Record};
use crate::compare::Difference;
use crate::compare::facts::{self, Facts};
use crate::text::some_of;

/// The launches that are looked at on each side.
const NEAR: usize = 4;
const MOST_ITEMS: usize = 8;

/// The facts that held still on one side of the change, and never had that value on the other. What
/// differs in every launch, such as a job's number, explains nothing.
pub fn find(record: &Record, point: &Readings, [before, after]: [&[usize]; 2]) -> Vec<Difference> {
    let facts_of = |launch: &usize| {
        let reading = point.readings.partition_point(|reading| reading.launch < *launch);
        let mut facts = record.manners[point.readings[reading].manner].facts();
        facts.extend(record.launches[*launch].facts.clone());
        facts
    };
    // The change may be placed one launch out, so the two beside it are passed over.
    let before = Vec::from_iter(before.iter().rev().skip(1).take(NEAR).map(facts_of));
    let after = Vec::from_iter(after.iter().skip(1).take(NEAR).map(facts_of));
    let names: IndexSet<&String> = before.iter().chain(&after).flat_map(Facts::keys).collect();
    let difference = |name: &String| {
        let [old, new] = [&before, &after].map(|launches| values(launches, name));
        let is_unrecorded =
            facts::may_be_lacking(name) && old.iter().chain(&new).any(|v| v.is_empty());
        let is_steady = old.len() == 1 || new.len() == 1;
        let is_new = !old.iter().any(|value| new.contains(value));
        (is_steady && is_new && !is_unrecorded).then(|| Difference {
            what: name.clone(),
            values: vec![words(&old, &new), words(&new, &old)],
        })
    };
    names.into_iter().filter_map(difference).collect()
}

/// The distinct values of a fact. An empty one means unset.
fn values<'a>(launches: &'a [Facts], name: &str) -> Vec<&'a [String]> {
    launches.iter().map(|facts| facts.get(name).map_or(&[][..], Vec::as_slice)).unique().collect()
}

/// Of a long list, only what the `other` side lacks.
fn words(own: &[&[String]], other: &[&[String]]) -> String {
    let [items] = own else { return "various".into() };
    let unshared = Vec::from_iter(items.iter().filter(|item| !other[0].contains(item)));
    match items.len() {
        0 => "unset".into(),
        all if all > MOST_ITEMS && !unshared.is_empty() => {
            format!("{} among {all}", some_of(unshared, MOST_ITEMS))
        }
        _ => some_of(*items, MOST_ITEMS),
    }
}
