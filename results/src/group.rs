//! Grouping that keeps the order of measuring.

use std::hash::Hash;

use indexmap::IndexMap;

use crate::point::{Point, Unit};

/// Groups in the order of their first members.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: IndexMap<K, Vec<T>> = IndexMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_iter().collect()
}

/// The same without their keys.
pub fn groups<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    group_by(items, key).into_iter().map(|(_, members)| members).collect()
}

/// The items that have the size at which pairs or PEs are compared: one that the most of them
/// reached, and of those the largest for a rate or the smallest for a time.
pub fn at_telling_size<T>(items: impl IntoIterator<Item = T>, point: fn(&T) -> &Point) -> Vec<T> {
    let sizes = group_by(items, |item| point(item).key.size_bytes);
    let merit = |(size, items): &(u64, Vec<T>)| match point(&items[0]).unit {
        Unit::GigabytesPerSecond => (items.len(), *size),
        Unit::Microseconds => (items.len(), u64::MAX - size),
    };
    sizes.into_iter().max_by_key(merit).map(|(_, items)| items).unwrap_or_default()
}
